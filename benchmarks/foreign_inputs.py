"""Simulated inputs in other tools' formats, for `features.py`."""

from pathlib import Path

import common  # noqa: F401

import typer
from containers import write_ros
from marker_simulation import capture, map_text, write_motive

import handfit
from handfit.simulate.recording import SimulatedRecording, Staging
from handfit.simulate.take import Script, SimulatedTake

app = typer.Typer()


@app.command()
def bag(frames: int, path: Path) -> None:
    recording = SimulatedRecording(Staging(frames=frames))
    write_ros(path, recording.camera, ((1 + time_s, depth / 1000) for time_s, depth in recording))


@app.command("capture")
def markers(frames: int, folder: Path) -> None:
    folder.mkdir()
    write_motive(folder / "take.csv", capture(SimulatedTake(handfit.Controller.load(), Script(frames=frames))))
    (folder / "map.toml").write_text(map_text("right"))


if __name__ == "__main__":
    app()
