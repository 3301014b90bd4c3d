"""`handfit simulate`."""

import math
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from handfit.cli.options import ControllerFile, HandLength, NewFolder, Seed, Side

if TYPE_CHECKING:
    from handfit.frames import Frame
    from handfit.hand.shape import Shape
    from handfit.simulate.recording import Staging

app = typer.Typer(no_args_is_help=True, help="Make labelled synthetic data.", rich_markup_mode=None)


class SensorKind(StrEnum):
    typical = "typical"
    random = "random"
    perfect = "perfect"


def simulate_depth(folder: Path, staging: "Staging") -> "Shape":
    from handfit.cli.console import progress_bar
    from handfit.pipeline.simulation import write_labelled_depth
    from handfit.simulate.recording import SimulatedRecording

    with progress_bar() as show:
        recording = SimulatedRecording(staging)

        def frames() -> Iterator["Frame"]:
            for frame in recording.frames():
                show("Simulating", frame.index + 1, len(recording))
                yield frame

        write_labelled_depth(folder, recording.camera, frames())
    return recording.shape


@app.command()
def depth(
    output: NewFolder,
    seed: Seed = 0,
    frames: int = 300,
    hand: Annotated[Side, typer.Option(case_sensitive=False)] = Side.right,
    hand_length_mm: HandLength = None,
    camera: Annotated[Path | None, typer.Option(help="A camera.json to render through.")] = None,
    sensor: Annotated[SensorKind, typer.Option(case_sensitive=False, help="The sensor's faults.")] = SensorKind.typical,
    first_person: Annotated[bool, typer.Option("--first-person", help="The back of the hand, over a desk.")] = False,
    roll_deg: Annotated[float, typer.Option(help="Turn the camera about its axis.")] = 0.0,
    speed: Annotated[float, typer.Option(help="Of all motion, from 0 for a still hand to 10.")] = 1.0,
    objects: Annotated[int, typer.Option(min=0, max=100, help="Pieces of clutter.")] = 3,
    second_hand: Annotated[bool, typer.Option("--second-hand", help="The other hand comes into view.")] = False,
    leaves: Annotated[bool, typer.Option("--leaves", help="The hand leaves the view and returns.")] = False,
) -> None:
    """Render a depth folder, with the true poses in labels.csv."""
    import numpy as np

    from handfit.cli.console import say
    from handfit.depth.camera import Camera
    from handfit.simulate.recording import DEFAULT_CAMERA, PERFECT_SENSOR, Staging
    from handfit.simulate.sensor import Sensor

    sensors = {"typical": Sensor(), "random": Sensor.random(np.random.default_rng(seed)), "perfect": PERFECT_SENSOR}
    staging = Staging(
        seed=seed,
        frames=frames,
        side=hand.value,
        hand_length=None if hand_length_mm is None else hand_length_mm / 1000,
        camera=DEFAULT_CAMERA if camera is None else Camera.load(camera),
        sensor=sensors[sensor],
        first_person=first_person,
        roll=math.radians(roll_deg),
        speed=speed,
        objects=objects,
        second_hand=second_hand,
        leaves=leaves,
    )
    shape = simulate_depth(output, staging)
    say(f"Wrote {frames} simulated frames of a {hand} hand, {1000 * shape.hand_length:.1f} mm long, to {output}.")


@app.command("controller")
def signals(
    output: NewFolder,
    seed: Seed = 0,
    frames: int = 600,
    controller: ControllerFile = None,
    hand: Annotated[Side | None, typer.Option(case_sensitive=False, help="The controller's own by default.")] = None,
    hand_length_mm: HandLength = None,
    movement: Annotated[str, typer.Option(help="free, or one of the paper's 11, such as open-close or peace.")] = "free",
    motion: Annotated[Path | None, typer.Option(help="Take the fingers' motion from a pose table.")] = None,
    rate_hz: Annotated[float | None, typer.Option(help="The controller's own by default.")] = None,
    solver: Annotated[bool, typer.Option("--solver", help="Use the field solver: about a second a frame.")] = False,
    leaves: Annotated[bool, typer.Option("--leaves", help="The hand lets go for a while.")] = False,
) -> None:
    """Simulate one hand on a controller: signals.csv, and the true poses in labels.csv."""
    from handfit.cli.console import say
    from handfit.controller.layout import BUILT_IN, Controller
    from handfit.pipeline.simulation import motion_from_table, write_labelled_signals
    from handfit.simulate.take import Script, SimulatedTake

    if motion is not None and movement != "free":
        raise typer.BadParameter("give a movement or a motion table, not both", param_hint="--motion")
    layout = Controller.load(controller or BUILT_IN)
    length = None if hand_length_mm is None else hand_length_mm / 1000
    script = Script(seed, frames, length, motion_from_table(motion) if motion else movement.lower(), rate_hz, solver, leaves)
    take = SimulatedTake(layout.for_hand(hand.value) if hand else layout, script)
    write_labelled_signals(output, take)
    say(f"Wrote {frames} simulated frames of a hand {1000 * take.person.shape.hand_length:.1f} mm long to {output}.")


@app.command()
def dataset(
    output: NewFolder,
    seed: Seed = 0,
    controller: ControllerFile = None,
    hands: Annotated[int | None, typer.Option(help="12,000 by default, or 12 with --paper.")] = None,
    paper: Annotated[bool, typer.Option("--paper", help="Each hand does the paper's 11 movements four times.")] = False,
) -> None:
    """Simulate many hands on a controller, as a data set for `handfit train`."""
    from handfit.cli.console import progress_bar, say
    from handfit.controller.layout import BUILT_IN, Controller
    from handfit.pipeline.simulation import write_simulated_dataset

    with progress_bar() as show:
        hands = write_simulated_dataset(output, Controller.load(controller or BUILT_IN), hands, paper, seed, show)
    say(f"Wrote {hands:,} simulated hands to {output}. Next: handfit train {output} -o model.onnx")
