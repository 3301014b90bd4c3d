"""The pages, in real headless Chromium. Set HANDFIT_SCREENSHOTS to a folder to keep what was seen."""

import io
import os
import re
import shutil
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path
from threading import Event
from urllib.parse import urlsplit

import numpy as np
import pytest
from containers import write_realsense
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from scipy.spatial.transform import Rotation
from support import HANDFIT, ROOT, random_hand, wait_until

import handfit
from handfit import Controller, Frame, Poses, RigidTransform, Uncertainty, load_poses, load_profile
from handfit.io.depth.folders import DepthFolder
from handfit.io.devices.live import LiveSource
from handfit.physics.scenes import UPDATE_RATE
from handfit.physics.scripted_motion import pinching
from handfit.simulate.recording import SimulatedRecording, Staging
from handfit.simulate.take import Motion
from handfit.viewer.playground_page import PlaygroundPage
from handfit.viewer.server import Server

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")
expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--enable-unsafe-swiftshader"])


def _heed_ctrl_c():
    """A test run in the background ignores it, and so would its children."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@contextmanager
def opened(browser, *arguments):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen(
        [*HANDFIT, *map(str, arguments), "--port", str(port)],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=_heed_ctrl_c,
    ) as process:
        page, errors, hosts = browser.new_page(viewport={"width": 1100, "height": 720}), [], set()
        try:
            url = next(line for line in process.stderr if line.startswith("Open ")).split()[1]
            assert url.startswith("http://127.0.0.1:")
            page.set_default_timeout(120_000)
            page.on("console", lambda message: errors.append(message.text) if message.type == "error" else None)
            page.on("pageerror", errors.append)
            for event in ("request", "websocket"):
                page.on(event, lambda request: hosts.add(urlsplit(request.url).hostname))
            page.goto(url)
            yield page
            page.close()
            process.send_signal(signal.SIGINT)
            assert "Traceback" not in process.communicate(timeout=15)[1]
            assert errors == []
            assert hosts <= {"127.0.0.1", None}
        finally:
            page.close()
            process.kill()


def scene(page):
    return np.array(
        Image.open(io.BytesIO(page.screenshot(clip={"x": 0, "y": 0, "width": 700, "height": 720}))).convert("RGB"), int
    )


def skin(page):
    red, green, blue = scene(page).transpose(2, 0, 1)
    return (red > green + 12) & (green > blue + 5) & (blue > 90)


def keep(page, name):
    if folder := os.environ.get("HANDFIT_SCREENSHOTS"):
        page.add_style_tag(content=".mantine-Notification-root { display: none }")  # that WebGL runs in software
        page.screenshot(path=Path(folder, f"{name}.png"))


def field(page, label):
    return page.locator(
        f"xpath=//label[normalize-space()='{label}']/ancestor::div[.//input][1]//input[not(@type='hidden')]"
    ).last


def changes_after_typing(page, label, value):
    wait_until(lambda: skin(page).sum() > 2000)
    before = skin(page)
    field(page, label).fill(str(value))
    field(page, label).press("Enter")
    wait_until(lambda: (skin(page) != before).sum() > 1000)


def test_a_depth_recording_scrubs_shows_its_name_as_text_and_saves_a_profile(browser, depth_folder, tmp_path):
    source = shutil.copytree(depth_folder, tmp_path / "<img src=x onerror=alert(1)> **b**")
    with opened(browser, "view", source) as page:
        expect(field(page, "Source")).to_have_value(str(source))
        expect(field(page, "State")).to_have_value("tracking a right hand")
        field(page, "Play").uncheck()
        field(page, "Frame").fill("1")
        changes_after_typing(page, "Frame", 19)
        keep(page, "depth")
        with page.expect_download() as download:
            page.get_by_role("button", name="Save the profile").click()
        assert 0.15 < load_profile(download.value.path()).shape.hand_length < 0.22


def test_two_controllers_and_a_pose_table(browser, take_folder):
    signals = take_folder / "signals.csv"
    for name, arguments in (
        ("controllers", [signals, signals, "--hand", "both"]),
        ("table", [take_folder / "labels.csv"]),
    ):
        with opened(browser, "view", *arguments) as page:
            wait_until(lambda: skin(page).sum() > 2000)
            before = skin(page)
            wait_until(lambda before=before: (skin(page) != before).sum() > 1000)
            keep(page, name)


def test_a_live_controller_redoes_its_baseline(browser):
    command = [*HANDFIT, "simulate", "controller", "--play", "pty"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as player:
        try:
            with opened(browser, "view", player.stdout.readline().strip()) as page:
                page.get_by_role("button", name="Redo the baseline").click()
                expect(field(page, "State")).to_have_value(re.compile(r"\d+ a second, tracking a right hand"))
                expect(page.locator("svg rect[width='.94']")).to_have_count(62)
        finally:
            player.kill()


def test_a_table_is_reviewed_by_its_gaps_steps_and_angles_and_saved(browser, tmp_path):
    start, hands = random_hand(2).at_origin, []
    for n in range(400):
        right = replace(
            start, pose=start.pose._replace(angles=start.pose.angles + n / 1000), confidence=0.3 + 0.6 * (n < 300)
        )
        right = right.transformed(RigidTransform(np.eye(3), np.array([n / 400, 0, 0.5])))
        right = replace(right, uncertainty=Uncertainty(np.full(21, 0.004), np.radians(np.full(20, 3.5))))
        hands.append((random_hand(3, "left"),) * (n == 0) + (right,) * (n > 20 and not 103 <= n <= 135))
    Poses.from_frames((Frame(1000 + n, n / 30, each) for n, each in enumerate(hands)), both=True).save(
        tmp_path / "p.csv"
    )
    with opened(browser, "view", tmp_path / "p.csv") as page:
        slider, frame = page.get_by_role("slider"), field(page, "Frame")
        expect(slider).to_have_attribute("aria-valuemax", "1399")
        track = page.locator(".mantine-Slider-track").bounding_box()
        page.mouse.click(track["x"] + track["width"] / 5, track["y"] + track["height"] / 2)
        expect(field(page, "Play")).not_to_be_checked()
        page.wait_for_timeout(1500)
        clicked = int(frame.input_value())
        assert abs(clicked - 1080) < 12
        expect(page.locator("svg polyline[stroke='#286ec8']")).to_have_count(2)
        wait_until(lambda: skin(page).sum() > 2000)
        before = skin(page)
        slider.focus()
        page.keyboard.press("ArrowRight", delay=800)
        expect(frame).to_have_value(str(clicked + 1))
        degrees = np.degrees(hands[clicked - 999][0].angles["index_pip_flexion"])
        expect(field(page, "Reading")).to_have_value(f"{degrees:.1f} ± 3.5°, seen")
        assert (skin(page) != before).sum() < 0.3 * before.sum()  # the camera has not swung
        for expected, confidence in (("1103", "no right hand"), ("1300", "0.30")):
            page.get_by_role("button", name="Problem »").click()
            expect(frame).to_have_value(expected)
            expect(field(page, "Confidence")).to_have_value(confidence)
        wait_until(lambda: skin(page).sum() > 2000)  # half a metre from where it began
        keep(page, "review")
        field(page, "Hand").click()
        page.get_by_role("option", name="left").click()
        expect(field(page, "Confidence")).to_have_value("no left hand")
        with page.expect_download() as download:
            page.get_by_role("button", name="Save the poses").click()
        saved, given = (load_poses(path)["right"] for path in (download.value.path(), tmp_path / "p.csv"))
        assert saved.angles == pytest.approx(given.angles, nan_ok=True)
        assert saved.joints == pytest.approx(given.joints, abs=1e-4, nan_ok=True)


def test_a_layout_follows_its_sliders_and_edits_of_its_file(browser, tmp_path):
    text = (ROOT / "examples/cylinder.toml").read_text()
    (path := tmp_path / "c.toml").write_text((ROOT / "src/handfit/tracking/capacitive/built_in.toml").read_text())
    with opened(browser, "view", path) as page:
        changes_after_typing(page, "Index", 0.9)
        keep(page, "layout")
        path.write_text(text + "<b>")
        expect(page.get_by_role("alert").filter(has_text="is not a TOML file")).to_be_visible()
        path.write_text(text)
        names = Controller.load(path).names
        expect(page.locator("svg rect title")).to_have_text([re.compile(f"{name}: .* fF") for name in names])
        expect(page.get_by_role("alert").filter(has_text="TOML")).to_have_count(0)
        keep(page, "edited")


def test_the_playground(browser):
    with opened(browser, "playground", "--scene", "stack") as page:
        wait_until(lambda: skin(page).sum() > 2000)

        def is_pressing():
            red, green, _ = scene(page).transpose(2, 0, 1)
            return (red > green + 110).sum() > 200

        field(page, "Scene").click()
        page.get_by_role("option", name="carry").click()
        wait_until(is_pressing)
        field(page, "Run").uncheck()
        keep(page, "playground")


@pytest.mark.slow
def test_a_recording_loops_in_the_playground_and_takes_tracks_options(browser, depth_folder):
    with opened(browser, "playground", depth_folder, "--camera", depth_folder / "camera.json", "--fps", 10) as page:
        for frames in (r"1\d", r"\d", r"1\d"):
            expect(field(page, "Source")).to_have_value(re.compile(f"playing frame {frames} of 20"))
        expect(field(page, "The hand")).to_have_value("holds nothing")
        page.get_by_role("button", name="Bring the hand to a box").click()
        wait_until(lambda: skin(page).sum() > 1000)
        keep(page, "handle")
        field(page, "Run").uncheck()
        page.get_by_role("button", name="Put everything back").click()
        expect(field(page, "The hand")).to_have_value("is not there")


def test_the_playground_says_that_a_live_source_has_ended(browser, depth_folder, tmp_path):
    source = DepthFolder(depth_folder)
    path = write_realsense(tmp_path / "a.db3", source.camera, [(t, depth / 1000) for t, depth in source][:4], 0.001)
    with opened(browser, "playground", f"realsense:{path}") as page:
        expect(field(page, "Source")).to_have_value("it has ended, or was unplugged")


def test_an_error_in_a_pages_thread_is_shown_as_text_once_and_the_thread_goes_on(capsys):
    server = Server("test", "127.0.0.1", 18795)
    for _ in range(2):
        with server.showing_errors():
            raise IndexError("<b>")
    assert "IndexError: &lt;b&gt;" in server._errors.content
    assert capsys.readouterr().err.count("Traceback") == 1
    server.stop()


def test_the_server_cannot_be_shared():
    server = Server("test", "127.0.0.1", 18765)
    assert server.request_share_url() is None
    assert server._share_tunnel is None
    server.stop()


def test_a_page_of_another_site_is_refused():
    server = Server("test", "127.0.0.1", 18775)

    def status(**headers):
        connection = HTTPConnection("127.0.0.1", server.get_port())
        connection.request("GET", "/", headers=headers)
        return connection.getresponse().status

    assert [status(), status(Origin=server.url)] == [200, 200]
    assert [status(Origin="http://other.test"), status(Host="other.test")] == [403, 403]
    server.stop()


def test_the_points_take_the_colour_of_the_image(browser, color_networks, depth_folder, tmp_path):
    (folder := shutil.copytree(depth_folder, tmp_path / "take") / "color").mkdir()
    for depth in depth_folder.glob("*.png"):
        Image.new("RGB", (400, 300), (0, 220, 0)).save(folder / depth.name)
    with opened(browser, "view", folder.parent) as page:
        wait_until(lambda: ((pixels := scene(page))[..., 1] > pixels[..., 0] + 100).sum() > 300)
        keep(page, "color")


class PinchingCamera(LiveSource):
    """A depth camera before a hand that stays in one place, and pinches when it is told to."""

    def __init__(self):
        super().__init__(backlog_limit=1)
        shape = SimulatedRecording(Staging(seed=3, frames=1)).shape
        angles = np.array([pinching([0, 0, 0], gap, shape).pose.angles for gap in (0.045, 0.0)])
        basis = Rotation.from_euler("xy", [-90, 125], degrees=True).as_matrix()
        wrists = RigidTransform(np.array([basis] * 2), np.array([[0, 0.08, 0.45]] * 2))
        recording = SimulatedRecording(Staging(seed=3, frames=9, motion=Motion(np.array([0, 8 / 30]), angles, wrists)))
        self.camera, self._images, self.is_pinching = recording.camera, [depth for _, depth in recording], False

    def samples(self):
        at = 0
        while not self.is_stopped:
            at = min(at + 1, 8) if self.is_pinching else max(at - 1, 0)
            yield time.monotonic(), self._images[at]
            time.sleep(0.05)


@contextmanager
def playing(browser, name):
    """The page in the browser and in the server, the camera, and a way to wait."""
    server, camera, is_over = Server("test", "127.0.0.1", 18805), PinchingCamera(), Event()
    playground = PlaygroundPage(server, name, handfit.track(camera))
    page = browser.new_page(viewport={"width": 1100, "height": 720})
    ticks = []

    def wait(seconds):
        """By the simulation's clock, which a busy machine slows."""
        page.wait_for_timeout(300)
        end = len(ticks) + seconds * UPDATE_RATE
        wait_until(lambda: len(ticks) > end)

    with ThreadPoolExecutor(2) as threads:
        try:
            threads.submit(playground.track, is_over.is_set)
            threads.submit(playground.run, lambda: ticks.append(None) or is_over.is_set())
            page.goto(server.url)
            expect(field(page, "The hand")).to_have_value("holds nothing")
            yield page, playground, camera, wait
            assert page.locator("div[role=alert][style*='#d9403a']").count() == 0
        finally:
            is_over.set()
            page.close()
    server.stop()


def drag_arrow(page, axis, pixels):
    """By the mouse, in two moves. The handle's x arrow is red, and its y arrow green."""

    def find_tip():
        red, green, blue = scene(page).transpose(2, 0, 1)
        is_arrow = (red > green + 120) & (blue > green) if axis == "x" else (green > red + 70) & (green > 205)
        rows, columns = np.nonzero(is_arrow)
        at = np.argsort(-columns if axis == "x" else rows)[: 40 * (len(rows) > 40)]
        return (columns[at].mean(), rows[at].mean()) if len(at) else None

    page.mouse.move(5, 5)
    tips = [None, find_tip()]
    wait_until(lambda: tips.append(find_tip()) or (tips[-1] and tips[-1] == tips[-2]))
    x, y = tips[-1]
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + pixels * (axis == "x"), y - pixels * (axis == "y"), steps=2)
    page.mouse.up()


@pytest.mark.slow
def test_by_the_mouse_a_tracked_hand_lifts_a_box_and_sweeps_others_off_the_table(browser):
    with playing(browser, "stack") as (page, playground, camera, wait):
        page.get_by_role("button", name="Bring the hand to a box").click()
        wait(2)
        drag_arrow(page, "y", -55)
        wait(1)
        camera.is_pinching = True
        expect(field(page, "The hand")).to_have_value("touches a box")
        wait(1)
        drag_arrow(page, "y", 100)
        wait(1)
        expect(field(page, "The hand")).to_have_value("holds a box")
        assert playground._things[0].position[1] > 0.06
        keep(page, "lifted")

        page.get_by_role("button", name="Put everything back").click()
        wait(0.5)
        drag_arrow(page, "y", -200)  # into the table
        wait(1)
        drag_arrow(page, "x", -1000)
        wait(3)
        assert min(box.position[1] for box in playground._things) < -0.5
        expect(field(page, "The hand")).to_have_value("holds nothing")
