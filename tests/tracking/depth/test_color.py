"""Tracking with colour, on simulated RGB-D frames with exact labels, and on the real stills."""

import re
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation
from support import error_mm, handfit_cli, scored_stills

import handfit
from handfit import Camera, ColorCamera, DepthTracker, HandfitError
from handfit.simulate.depth.sensor import SENSORS
from handfit.simulate.recording import SimulatedRecording, Staging
from handfit.simulate.writers import write_labeled_depth
from handfit.tracking.color.frame import ColorFrame
from handfit.tracking.color.registration import Registration
from handfit.tracking.color.settings import ColorSettings, RegistrationSettings, SkinSettings
from handfit.tracking.color.view import color_image
from handfit.tracking.depth.color_mask import NO_COLORS, with_color_mask
from handfit.tracking.depth.detector import Detection
from handfit.tracking.depth.keypoint_network import estimate_keypoints

pytestmark = pytest.mark.usefixtures("color_networks")
TILT = Rotation.from_euler("xy", [4, -2], degrees=True).as_matrix().tolist()
COLOR = ColorCamera(fx=450, fy=450, cx=240, cy=180, width=480, height=360, rotation=TILT, translation=(-0.03, 0, 0))
CAMERA = Camera(fx=420, fy=420, cx=239.5, cy=179.5, width=480, height=360, depth_scale=0.001, fps=30, color=COLOR)
HOLDING = Staging(3040, 40, camera=CAMERA, person="skinned", holds=True, color=True)


@pytest.fixture(scope="module")
def frames():
    return list(SimulatedRecording(HOLDING).frames())


def tracked(frames, change=lambda picture: picture, **options):
    """The error, and the summary's remarks."""
    run = handfit.track(
        [(each.time_s, each.depth, change(each.color)) for each in frames], **{"camera": CAMERA} | options
    )
    truth = [frame.hands[0].joints for frame in frames]
    return error_mm(run.collect().hand.joints, truth), " ".join(run.summary.remarks())


@pytest.fixture(scope="module")
def depth_alone(frames):
    return tracked(frames, color=False)[0]


def test_sound_colour_is_used_and_not_blamed(frames, depth_alone):
    error, remarks = tracked(frames)
    # One sequence alone differs by a tenth either way.
    others = [list(SimulatedRecording(replace(HOLDING, seed=HOLDING.seed + n)).frames()) for n in (1, 2)]
    error += sum(tracked(each)[0] for each in others)
    assert error < 1.05 * (depth_alone + sum(tracked(each, color=False)[0] for each in others))
    assert "Colour was used" in remarks
    assert "registered" not in remarks
    assert "little" not in remarks


def test_a_colour_camera_with_another_focal_length_is_named(frames):
    camera = CAMERA.model_copy(update={"color": COLOR.model_copy(update={"fx": 320, "fy": 320})})
    assert re.search(r"not registered.* 1\.[345]\d times as large", tracked(frames, camera=camera)[1])


def test_colour_takes_a_held_object_out_of_the_hands_mask(frames):
    """The network's mask is spoiled with the part of the object that is next to the hand."""
    frame, camera = frames[0], CAMERA
    image, color = camera.image(frame.depth), color_image(frame.color, camera, False)
    keypoints = estimate_keypoints(image, Detection.of(frame.hands[0].joints), "right")
    options = Registration(RegistrationSettings()), NO_COLORS, True, SkinSettings()
    colors = with_color_mask(keypoints, color, *options)[1]
    near_hand = cv2.dilate((keypoints.mask > 0).astype("u1"), np.ones((5, 5))) > 0
    is_object = near_hand & (keypoints.obstacle_mask > 2)
    is_object[30:] = False  # the arm
    confused = keypoints._replace(mask=np.where(is_object, np.float32(2), keypoints.mask))
    mask = with_color_mask(confused, color, options[0], colors, False, options[3])[0].mask
    assert is_object.sum() > 20
    assert (mask[is_object] > 0).mean() < 0.3
    assert (mask[keypoints.mask > 3] > 0).mean() > 0.9


@pytest.mark.parametrize("fault", ["black", "noise", "shuffled", "out of line", "blue glove"])
def test_faulty_colour_costs_nothing(frames, depth_alone, fault):
    rng = np.random.default_rng(0)
    change = {
        "black": lambda picture: 0 * picture,
        "noise": lambda picture: rng.integers(256, size=picture.shape, dtype=np.uint8),
        "shuffled": lambda _: frames[rng.integers(len(frames))].color,
        "out of line": lambda picture: np.roll(picture, 30, axis=1),
        "blue glove": lambda picture: picture[..., ::-1],
    }[fault]
    error, remarks = tracked(frames, change)
    assert error < 1.05 * depth_alone
    if fault == "out of line":
        assert abs(int(remarks.split("the hand lies ")[1].split(" pixels right")[0]) - 30) < 6
    if fault == "black":
        assert error == depth_alone


def test_colour_finds_a_hand_in_a_frame_in_which_depth_is_unsure():
    staging = replace(HOLDING, frames=1, distance=1.3, sensor=SENSORS["stereo"])
    stills = [SimulatedRecording(replace(staging, seed=seed)).frame(0) for seed in range(8)]

    def found(with_color):
        hands = [DepthTracker(CAMERA).update(each.depth, color=each.color if with_color else None) for each in stills]
        return sum(
            error_mm(hand.joints, each.hands[0].joints) < 35 for hand, each in zip(hands, stills, strict=True) if hand
        )

    assert found(True) >= found(False) + 2


@pytest.mark.parametrize("surface", ["poster", "tilted poster", "noisy poster", "pillar", "screen without depth"])
def test_a_picture_of_a_hand_is_no_hand(frames, surface):
    picture, distance = frames[0].color, frames[0].hands[0].joints[:, 2].mean()
    assert ColorFrame(picture, CAMERA, False).hands(0, ColorSettings())
    across = (np.indices((360, 480))[1] - 239.5) / 420
    meters = {
        "poster": distance + 0 * across,
        "tilted poster": distance / (1 - 0.7 * across),
        "noisy poster": distance + cv2.GaussianBlur(np.random.default_rng(0).normal(0, 0.03, across.shape), (0, 0), 2),
        "pillar": distance + 0.25 - np.sqrt(np.maximum(0.25**2 - (distance * across) ** 2, 0)),
        "screen without depth": 0 * across,
    }[surface]
    tracker = DepthTracker(CAMERA)
    assert not any(tracker.update(meters, color=picture) for _ in range(6))


def test_a_distorted_or_mirrored_or_resized_image_gives_the_same_landmarks(frames):
    """OpenCV bends the image."""
    picture, distortion = frames[0].color, (0.3, -0.2, 0.004, -0.003, 0.05, 0, 0, 0)
    matrix, grid = np.array([[450.0, 0, 240], [0, 450, 180], [0, 0, 1]]), np.indices((360, 480), "f4")[::-1]
    straight = cv2.undistortPoints(grid.reshape(2, -1).T.copy(), matrix, np.array(distortion), P=matrix)
    bent = cv2.remap(picture, straight.reshape(360, 480, 2), None, cv2.INTER_LINEAR)
    flip = np.diag([-1, 1, 1])
    flipped = {"cx": 479 - COLOR.cx, "rotation": (flip @ TILT @ flip).tolist(), "translation": (0.03, 0, 0)}
    truth = frames[0].hands[0].joints

    def miss_mm(picture, keys, mirrored=False):
        camera = CAMERA.model_copy(update={"color": ColorCamera(**COLOR.model_dump() | keys)})
        (found,) = ColorFrame(picture, camera, mirrored).hands(0, ColorSettings())
        return 1000 * (found.places - found.view.project(truth)).mean(axis=0) * truth[:, 2].mean()

    plain = miss_mm(picture, {})
    assert np.abs(plain).max() < 5
    assert miss_mm(bent, {"distortion": distortion}) == pytest.approx(plain, abs=1)
    assert miss_mm(picture[:, ::-1], flipped, mirrored=True) == pytest.approx(plain, abs=1)
    assert miss_mm(cv2.resize(picture, (960, 720)), {}) == pytest.approx(plain, abs=1)


def test_a_generator_that_reuses_its_arrays_gives_the_same_poses_as_a_list(frames):
    def reusing():
        depth, picture = frames[0].depth.copy(), frames[0].color.copy()
        for frame in frames:
            depth[:], picture[:] = frame.depth, frame.color
            yield frame.time_s, depth, picture

    listed = handfit.track([(each.time_s, each.depth, each.color) for each in frames], camera=CAMERA).collect()
    assert np.array_equal(handfit.track(reusing(), camera=CAMERA).collect().hand.joints, listed.hand.joints)


@pytest.mark.parametrize(
    ("picture", "message"),
    [
        (np.zeros((360, 480, 3)), "uint8 RGB"),
        (np.zeros((360, 480), "u1"), "uint8 RGB"),
        (np.zeros((90, 90, 3), "u1"), "90x90"),
    ],
)
def test_a_wrong_picture_is_refused(frames, picture, message):
    with pytest.raises(HandfitError, match=message):
        DepthTracker(CAMERA).update(frames[0].depth, color=picture)


def test_the_command_says_what_it_did_with_colour_and_draws_it(frames, tmp_path, monkeypatch):
    write_labeled_depth(folder := tmp_path / "take", CAMERA, frames[:10])
    (folder / "color" / "000001.jpg").write_bytes(b"damaged")
    (folder / "color" / "000009.jpg").unlink()
    said = handfit_cli("track", folder, "-o", tmp_path / "o.gif").stderr
    assert all(part in said for part in ("Colour was used", "1 frames had no colour", "1 colour images could not"))
    with Image.open(tmp_path / "o.gif") as overlay:
        close_up = np.array(overlay.convert("RGB"), int)[:, -320:]
    assert (np.ptp(close_up, axis=2) > 0).mean() > 0.5
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "empty"))
    assert "handfit fetch-models" in handfit_cli("track", folder).stderr
    assert "handfit fetch-models" in handfit_cli("track", folder, "--color", succeeds=False).stderr


def test_real_hands_in_single_frames(shared_data):
    assert scored_stills(shared_data, "kitchen-table", with_color=True)["found"] >= 12


def test_a_still_thing_that_depth_takes_for_a_hand_gives_way_to_one_that_colour_sees(frames):
    """The thing is a copy of the hand's depth, nearer the camera and off to one side, with no colour."""
    depth, picture = frames[0].depth, frames[0].color
    distance = 1000 * frames[0].hands[0].joints[:, 2].mean()
    decoy = np.roll(np.where((depth > 0) & (depth < distance + 150), depth - 30, 0), -160, axis=1)
    tracker = DepthTracker(CAMERA)
    first = tracker.update(np.where(decoy, decoy, 2000).astype("u2"))
    assert error_mm(first.joints, frames[0].hands[0].joints) > 100
    hands = [tracker.update(np.where(decoy, decoy, depth), color=picture) for _ in range(45)]
    assert error_mm(hands[-1].joints, frames[0].hands[0].joints) < 15
