"""`handfit simulate`."""

import math
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from handfit.frames import Frame
    from handfit.hand.shape import Shape
    from handfit.simulate.recording import Staging

app = typer.Typer(no_args_is_help=True, help="Make labelled synthetic data.", rich_markup_mode=None)


class Side(StrEnum):
    left = "left"
    right = "right"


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
    output: Annotated[Path, typer.Option("--output", "-o", help="A new or empty folder.")],
    seed: Annotated[int, typer.Option(min=0, help="Picks the hand, its motion and the room.")] = 0,
    frames: int = 300,
    hand: Annotated[Side, typer.Option(case_sensitive=False)] = Side.right,
    hand_length_mm: Annotated[float | None, typer.Option(help="110 to 280. A random adult's by default.")] = None,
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
