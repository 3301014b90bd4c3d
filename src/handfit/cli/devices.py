"""`handfit record`, `handfit probe` and `handfit doctor`."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import handfit
from handfit.cli import options


def record(
    source: Annotated[str, typer.Argument(help="realsense:, serial:PORT, udp://HOST:PORT, or a recording to convert.")],
    output: options.NewFolder,
    signals: Annotated[str | None, typer.Option("--with", help="A controller to record too, with prompts.")] = None,
    seconds: Annotated[float | None, typer.Option(help="By default until Ctrl-C, or to the last prompt.")] = None,
    controller: options.ControllerFile = None,
    camera: options.CameraFile = None,
    depth_scale: options.DepthScale = None,
    fps: options.Fps = None,
    color: Annotated[bool, typer.Option(help="Keep the camera's colour images too.")] = True,
) -> None:
    """Store a camera's images or a controller's signals, or both."""
    from handfit.cli.console import progress_bar, say, stopping_on_interrupt
    from handfit.io.depth.reader import Overrides
    from handfit.io.devices.live import LiveSource
    from handfit.io.opening import is_controller, open_depth, open_signals
    from handfit.pipeline.record import PairedRecorder, Recorder
    from handfit.tracking.capacitive.layout import Controller

    def opened(name: str) -> Any:
        if is_controller(name):
            return open_signals(name, Controller.load(controller))
        return open_depth(name, Overrides(camera, depth_scale, fps))

    if signals is not None and (is_controller(source) or not is_controller(signals)):
        raise typer.BadParameter("name the camera first, and the controller here", param_hint="--with")
    first = opened(source)
    recorder = (
        Recorder(first, output, seconds, color)
        if signals is None
        else PairedRecorder(first, opened(signals), output, seconds, say, color)
    )
    is_live = isinstance(first, LiveSource)
    with stopping_on_interrupt(recorder.stop, is_usual=is_live):
        with progress_bar(first if is_live else None) as show:
            recorder.run(show)
        for part in recorder.parts if isinstance(recorder, PairedRecorder) else [recorder]:
            link = f" Link: {part.source}" if isinstance(part.source, LiveSource) else ""
            say(f"Stored {part.stored} frames in {part.folder}.{link}")
            for remark in part.source.remarks + part.remarks:
                say(remark)


def probe(
    source: Annotated[str, typer.Argument(help="serial:PORT, udp://HOST:PORT, or a recording of signals.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The controller file to write (.toml).")],
    controller: options.ControllerFile = None,
) -> None:
    """Measure a controller's idle counts, polarity, gain, noise, hum and rate into its file."""
    from handfit.cli.console import say

    result = handfit.probe(source, output, controller=controller, prompt=say)
    for sentence in (*result.findings, *(f"FAULT: {fault}" for fault in result.faults), f"Wrote {output}."):
        say(sentence)
    raise typer.Exit(bool(result.faults))


def locate(
    source: Annotated[str, typer.Argument(help="A depth source that shows the table.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The world file to write (.json).")],
    up: Annotated[Literal["y", "z"], typer.Option(case_sensitive=False, help="The axis that leaves the table.")] = "y",
    camera: options.CameraFile = None,
    depth_scale: options.DepthScale = None,
    fps: options.Fps = None,
    topic: options.Topic = None,
    mirrored: options.Mirrored = False,
) -> None:
    """Find the table in a depth source, and write a file for --world."""
    from handfit.cli.console import say

    rotation, position = handfit.locate(**options.taken_by(handfit.locate, locals()))
    height, tilt = position["xyz".index(up)], math.degrees(math.asin(min(-rotation["xyz".index(up), 2], 1)))
    say(f"The camera is {height:.3f} m above the table, and looks down by {tilt:.0f} degrees. Wrote {output}.")


def fetch_models(
    file: Annotated[
        Path | None, typer.Argument(help="A mediapipe 0.10.14 wheel, or a folder with its networks.")
    ] = None,
) -> None:
    """Put MediaPipe's hand networks in your cache, for tracking with colour. Without FILE, pip downloads them."""
    print(f"The colour networks are in {handfit.fetch_models(file)}.")


def doctor(
    source: Annotated[str | None, typer.Argument(help="A source to try.")] = None,
    send: options.Send = None,
    seconds: Annotated[float, typer.Option(min=0.1, max=3600, help="How long to try it.")] = 3.0,
    controller: options.ControllerFile = None,
    model: options.ModelFile = None,
    camera: options.CameraFile = None,
    depth_scale: options.DepthScale = None,
) -> None:
    """Show the extras, devices and GPU that are found, and the rate and health of each link."""
    from handfit.cli import console  # noqa: F401  (it announces compiling)
    from handfit.diagnostics import check_links, survey

    for finding in survey():
        print(f"{finding.subject:<18}{finding.text}", flush=True)
    run = None
    if source is not None:
        run = handfit.track(**options.taken_by(handfit.track, locals()), single_pass=True)
    findings = list(check_links(run, send or [], seconds))
    for finding in findings:
        print(f"{finding.subject:<18}{'FAULT: ' * finding.is_fault}{options.with_flags(finding.text)}")
    raise typer.Exit(any(finding.is_fault for finding in findings))
