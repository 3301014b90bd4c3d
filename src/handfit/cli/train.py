"""`handfit dataset` and `handfit train`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from handfit.cli.options import Backend, ControllerFile, NewFolder, Seed


class Network(StrEnum):
    default = "default"
    resnet = "resnet"
    hourglass = "hourglass"
    vgg = "vgg"


class Width(StrEnum):
    half = "half"
    normal = "normal"
    twice = "twice"


def dataset(
    takes: Annotated[list[Path], typer.Argument(help="Folders, or trees of folders, with signals.csv and labels.csv.")],
    output: NewFolder,
    controller: ControllerFile = None,
) -> None:
    """Gather your own labelled recordings into a data set."""
    from handfit.cli.console import say
    from handfit.controller.layout import Controller
    from handfit.pipeline.own_data import collect_dataset

    say(f"Wrote {collect_dataset(takes, output, Controller.load(controller))} takes to {output}.")


def train(
    data: Annotated[list[Path], typer.Argument(help="One or more data sets.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The model (.onnx).")],
    network: Annotated[
        Network, typer.Option(case_sensitive=False, help="Ours, or one of the paper's with the paper's recipe.")
    ] = Network.default,
    width: Annotated[Width, typer.Option(case_sensitive=False, help="Of every layer.")] = Width.normal,
    samples: Annotated[
        int | None, typer.Option(min=1, help="To show in all. By default 3 million, or the paper's 70 epochs.")
    ] = None,
    start: Annotated[Path | None, typer.Option("--from", help="An earlier model to start from.")] = None,
    backend: Annotated[Backend, typer.Option(case_sensitive=False)] = Backend.cpu,
    seed: Seed = 0,
) -> None:
    """Train a controller's model. Run the same command again to resume after a stop."""
    import handfit
    from handfit.cli.console import progress_bar, say

    with progress_bar() as show:
        trained = handfit.train(
            data,
            output,
            network=network.value,
            width={"half": 0.5, "normal": 1.0, "twice": 2.0}[width],
            samples=samples,
            start=start,
            backend=backend.value,
            seed=seed,
            progress=show,
        )
    say("Samples and validation error in mm: " + ", ".join(f"{seen:,} {error:.2f}" for seen, error in trained.history))
    kind = "simulated" if trained.card.is_simulated else "recorded"
    say(f"Joint error on held-out {kind} takes: {trained.card.error_mm:.2f} mm.")
    say(f"A constant mean pose would give {trained.mean_pose_error_mm:.2f} mm. Wrote {output}.")
