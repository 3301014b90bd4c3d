"""`handfit simulate`."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from handfit.cli import options
from handfit.core.progress import Progress

if TYPE_CHECKING:
    from handfit.hand.shape import Shape
    from handfit.hand.state import Frame
    from handfit.simulate.recording import Staging
    from handfit.simulate.take import Script
    from handfit.tracking.capacitive.layout import Controller

app = typer.Typer(no_args_is_help=True, help="Make labelled synthetic data.", rich_markup_mode=None)


SensorKind = Literal["typical", "time-of-flight", "stereo", "structured-light", "registered", "random", "perfect"]
PoseKind = Literal["natural", "gestures", "fists", "impaired"]
PersonKind = Literal["capsules", "skinned"]
Digit = Literal["thumb", "index", "middle", "ring", "little"]
Surface = Literal["desk", "face"]
HoldingSide = Annotated[
    options.SideName | None, typer.Option(case_sensitive=False, help="The controller's own by default.")
]
Movement = Annotated[str, typer.Option(help="free, one of the paper's 11 such as open-close, or all of those in turn.")]
MotionTable = Annotated[Path | None, typer.Option(help="Take the fingers' motion from a pose table instead.")]


def _shown(frames: Iterator[Frame], count: int, show: Progress) -> Iterator[Frame]:
    for frame in frames:
        show("Simulating", frame.index + 1, count)
        yield frame


def simulate_depth(folder: Path, staging: Staging) -> Shape:
    from handfit.cli.console import progress_bar
    from handfit.simulate.recording import SimulatedRecording
    from handfit.simulate.writers import write_labeled_depth

    with progress_bar() as show:
        recording = SimulatedRecording(staging)
        write_labeled_depth(folder, recording.camera, _shown(recording.frames(), len(recording), show))
    return recording.shape


@app.command()
def depth(
    output: options.NewFolder,
    seed: options.Seed = 0,
    frames: int = 300,
    hand: Annotated[options.SideName, typer.Option(case_sensitive=False)] = "right",
    hand_length_mm: options.HandLength = None,
    camera: Annotated[Path | None, typer.Option(help="A camera.json to render through.")] = None,
    sensor: Annotated[SensorKind, typer.Option(case_sensitive=False, help="The sensor's faults.")] = "typical",
    first_person: Annotated[bool, typer.Option("--first-person", help="The back of the hand, over a desk.")] = False,
    roll_deg: Annotated[float, typer.Option(help="Turn the camera about its axis.")] = 0.0,
    speed: Annotated[float, typer.Option(help="Of all motion, from 0 for a still hand to 10.")] = 1.0,
    objects: Annotated[int, typer.Option(min=0, max=100, help="Pieces of clutter.")] = 3,
    second_hand: Annotated[bool, typer.Option("--second-hand", help="The other hand comes into view.")] = False,
    leaves: Annotated[bool, typer.Option("--leaves", help="The hand leaves the view and returns.")] = False,
    poses: Annotated[PoseKind, typer.Option(case_sensitive=False, help="What the fingers do.")] = "natural",
    touches: Annotated[Surface | None, typer.Option(case_sensitive=False, help="What the hand lies against.")] = None,
    exposure: Annotated[float, typer.Option(help="The fraction of a frame over which motion smears, up to 1.")] = 0.0,
    person: Annotated[PersonKind, typer.Option(case_sensitive=False, help="What they are made of.")] = "capsules",
    holds: Annotated[bool, typer.Option("--holds", help="The hand grasps a random object.")] = False,
    distance: Annotated[float | None, typer.Option(help="Of the hand from the camera, in metres.")] = None,
    crosses: Annotated[bool, typer.Option("--crosses", help="The other hand passes in front.")] = False,
    props: Annotated[int, typer.Option(help="Machines, plants and furniture around the hand.")] = 0,
    empty: Annotated[bool, typer.Option("--empty", help="Nobody is there.")] = False,
    missing_digit: Annotated[Digit | None, typer.Option(case_sensitive=False, help="The hand lacks it.")] = None,
    motion: Annotated[Path | None, typer.Option(help="Take the hand's motion from a pose table.")] = None,
    color: Annotated[bool, typer.Option("--color", help="Render colour images too.")] = False,
) -> None:
    """Render a depth folder, with the true poses in labels.csv."""
    import numpy as np

    from handfit.cli.console import say
    from handfit.geometry.camera import Camera
    from handfit.simulate.depth.sensor import SENSORS, Sensor
    from handfit.simulate.recording import DEFAULT_CAMERA, PERFECT_SENSOR, Staging
    from handfit.simulate.writers import motion_from_table

    sensors = SENSORS | {"random": Sensor.random(np.random.default_rng(seed)), "perfect": PERFECT_SENSOR}
    converted = {
        "side": hand,
        "hand_length": None if hand_length_mm is None else hand_length_mm / 1000,
        "camera": DEFAULT_CAMERA if camera is None else Camera.load(camera),
        "sensor": sensors[sensor],
        "roll": math.radians(roll_deg),
        "motion": motion and motion_from_table(motion),
    }
    staging = Staging(**options.taken_by(Staging, locals() | converted))
    shape = simulate_depth(output, staging)
    shown = "an empty room" if empty else f"a {hand} hand, {1000 * shape.hand_length:.1f} mm long,"
    say(f"Wrote {frames} simulated frames of {shown} to {output}.")


def _scripted(
    controller: Path | None,
    hand: options.SideName | None,
    hand_length_mm: float | None,
    movement: str,
    motion: Path | None,
    **script: Any,
) -> tuple[Controller, Script]:
    from handfit.simulate.take import Script
    from handfit.simulate.writers import motion_from_table
    from handfit.tracking.capacitive.layout import Controller

    layout = Controller.load(controller)
    length = None if hand_length_mm is None else hand_length_mm / 1000
    moves = motion_from_table(motion) if motion else movement.lower()
    return layout.for_hand(hand) if hand else layout, Script(hand_length=length, movement=moves, **script)


@app.command("controller")
def signals(
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A new or empty folder.")] = None,
    seed: options.Seed = 0,
    frames: int = 600,
    controller: options.ControllerFile = None,
    hand: HoldingSide = None,
    hand_length_mm: options.HandLength = None,
    movement: Movement = "free",
    motion: MotionTable = None,
    rate_hz: Annotated[float | None, typer.Option(help="The controller's own by default.")] = None,
    solver: Annotated[bool, typer.Option("--solver", help="Use the field solver: about a second a frame.")] = False,
    leaves: Annotated[bool, typer.Option("--leaves", help="The hand lets go for a while.")] = False,
    play: Annotated[
        str | None, typer.Option(metavar="PORT", help="Play into a serial port, or pty for a new one.")
    ] = None,
    text: Annotated[bool, typer.Option("--text", help="Play text lines, and not binary frames.")] = False,
) -> None:
    """Simulate one hand on a controller: signals.csv, and the true poses in labels.csv."""
    import numpy as np

    from handfit.cli.console import say
    from handfit.io.devices import serial_player
    from handfit.simulate.take import SimulatedTake
    from handfit.simulate.writers import write_labeled_signals

    if output is None and play is None:
        raise typer.BadParameter("name a folder, or give --play pty", param_hint="--output")
    script = {"seed": seed, "frames": frames, "rate_hz": rate_hz, "uses_solver": solver, "leaves": leaves}
    take = SimulatedTake(*_scripted(controller, hand, hand_length_mm, movement, motion, **script))
    if output is not None:
        write_labeled_signals(output, take)
        say(
            f"Wrote {frames} simulated frames of a hand {1000 * take.person.shape.hand_length:.1f} mm long to {output}."
        )
    if play is not None:
        counts = np.c_[take.counts, np.tile([each.rest for each in take.controller.inputs], (len(take), 1))]
        with serial_player.opened_line(play) as (port, write), suppress(KeyboardInterrupt):
            print(f"serial:{port}", flush=True)
            say("Playing simulated signals into that port until Ctrl-C.")
            serial_player.play(write, counts, rate_hz or take.controller.converter.rate_hz, text)


@app.command()
def paired(
    output: options.NewFolder,
    seed: options.Seed = 0,
    frames: int = 1200,
    controller: options.ControllerFile = None,
    hand: HoldingSide = None,
    hand_length_mm: options.HandLength = None,
    movement: Movement = "free",
    motion: MotionTable = None,
    clock_offset_ms: Annotated[float, typer.Option(help="How far the camera's clock is ahead.")] = 0.0,
) -> None:
    """Simulate a hand on a controller, with a depth camera that watches it."""
    from handfit.cli.console import progress_bar, say
    from handfit.simulate.paired import CameraSetup, PairedTake
    from handfit.simulate.writers import write_paired

    take = PairedTake(
        *_scripted(controller, hand, hand_length_mm, movement, motion, seed=seed, frames=frames),
        CameraSetup(clock_offset_ms / 1000),
    )
    with progress_bar() as show:
        write_paired(output, take, _shown(take.frames(), len(take), show))
    say(f"Wrote {frames} simulated samples and {len(take)} depth frames to {output}.")


@app.command()
def dataset(
    output: options.NewFolder,
    seed: options.Seed = 0,
    controller: options.ControllerFile = None,
    hands: Annotated[int | None, typer.Option(help="12,000 by default, or 12 with --paper.")] = None,
    paper: Annotated[bool, typer.Option("--paper", help="Each hand does the paper's 11 movements four times.")] = False,
) -> None:
    """Simulate many hands on a controller, as a data set for `handfit train`."""
    from handfit.cli.console import progress_bar, say
    from handfit.simulate.writers import write_simulated_dataset
    from handfit.tracking.capacitive.layout import Controller

    with progress_bar() as show:
        hands = write_simulated_dataset(output, Controller.load(controller), hands, paper, seed, show)
    say(f"Wrote {hands:,} simulated hands to {output}. Next: handfit train {output} -o model.onnx")
