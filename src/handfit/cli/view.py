"""`handfit view` and `handfit playground`."""

from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated, Literal

import typer

import handfit
from handfit.cli import options
from handfit.cli.running import Page, run_and_report, serving, tracked, wait_for_interrupt

SceneName = Literal["pinch", "carry", "stack"]


def view(
    source: Annotated[str, typer.Argument(help="Anything that `track` takes, a pose table, or a controller file.")],
    right_controller: options.RightController = None,
    hand: options.HandOption = "auto",
    signals: options.WithSignals = None,
    clock_offset_ms: options.ClockOffset = None,
    controller: options.ControllerFile = None,
    model: options.ModelFile = None,
    profile: options.ProfileFile = None,
    world: options.WorldFile = None,
    camera: options.CameraFile = None,
    depth_scale: options.DepthScale = None,
    fps: options.Fps = None,
    topic: options.Topic = None,
    mirrored: options.Mirrored = False,
    color: options.Color = None,
    host: options.Host = "127.0.0.1",
    port: options.Port = 8080,
) -> None:
    """Look at a hand, or at a controller's layout, in the browser."""
    from handfit.analysis.poses import load_playable
    from handfit.io.storage.pose_table import is_pose_table
    from handfit.viewer.layout_page import LayoutPage
    from handfit.viewer.run_page import RunPage

    if source.lower().endswith(".toml"):
        handfit.Controller.load(source)  # a faulty file is refused before a page is served
        with serving(host, port) as server:
            wait_for_interrupt(LayoutPage(server, Path(source)).refresh)
    elif source.lower().endswith((".csv", ".tsv", ".txt")) and is_pose_table(Path(source)):
        poses = load_playable(Path(source))
        with serving(host, port) as server, closing(RunPage(server, source, poses.space or "camera")) as page:
            for frame in poses.frames():
                page.add(frame)
            page.finish()
            wait_for_interrupt()
    else:
        run = tracked(locals())
        run_and_report(run, [], page=Page(source, host, port))


def playground(
    source: Annotated[str | None, typer.Argument(help="As for `track`. Built-in motion by default.")] = None,
    right_controller: options.RightController = None,
    scene: Annotated[SceneName, typer.Option(case_sensitive=False)] = "pinch",
    tracker: Annotated[str | None, typer.Option(help="vmc://127.0.0.1:PORT, for a controller's pose.")] = None,
    hand: options.HandOption = "auto",
    signals: options.WithSignals = None,
    clock_offset_ms: options.ClockOffset = None,
    controller: options.ControllerFile = None,
    model: options.ModelFile = None,
    profile: options.ProfileFile = None,
    world: options.WorldFile = None,
    camera: options.CameraFile = None,
    depth_scale: options.DepthScale = None,
    fps: options.Fps = None,
    topic: options.Topic = None,
    mirrored: options.Mirrored = False,
    color: options.Color = None,
    host: options.Host = "127.0.0.1",
    port: options.Port = 8080,
) -> None:
    """Pick things up with a tracked hand, in the browser."""
    from threading import Event, Thread

    from handfit.core.errors import require

    require("physics", "mujoco")
    from handfit.io.streaming.vmc import VmcTrackers
    from handfit.viewer.playground_page import PlaygroundPage

    run = None
    if source is not None:
        run = tracked(locals())
    if tracker is not None and (run is None or run.pipeline.space != "controller"):
        raise typer.BadParameter("it places a controller, so name one as the source", param_hint="--tracker")
    trackers = VmcTrackers(tracker) if tracker else None
    with serving(host, port) as server, suppress(KeyboardInterrupt):
        page, is_over = PlaygroundPage(server, scene, run, trackers), Event()
        (tracking := Thread(target=page.track, args=[is_over.is_set], daemon=True)).start()
        try:
            page.run(is_over.is_set)
        finally:
            is_over.set()
            if run is not None:
                run.stop()
            tracking.join(timeout=2)  # it may be compiling, which nothing interrupts
