"""Options that several commands share."""

import inspect
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

SideName = Literal["left", "right"]
HandName = Literal["auto", "left", "right", "both"]
BackendName = Literal["cpu", "cuda"]
ControllerFile = Annotated[Path | None, typer.Option(help="A controller file (.toml). The built-in one by default.")]
NewFolder = Annotated[Path, typer.Option("--output", "-o", help="A new or empty folder.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
HandLength = Annotated[float | None, typer.Option(help="110 to 280. A random adult's by default.")]
ModelFile = Annotated[Path | None, typer.Option(help="A controller's model, from `handfit train`.")]
CameraFile = Annotated[Path | None, typer.Option(help="Intrinsics: handfit or Open3D JSON, or ROS or OpenCV YAML.")]
DepthScale = Annotated[float | None, typer.Option(metavar="METERS", help="Metres per unit of depth.")]
Fps = Annotated[float | None, typer.Option(help="Replaces a recording's times, or is asked of a camera.")]
Topic = Annotated[str | None, typer.Option(help="The bag's topic or the folder's series of depth.")]
ClockOffset = Annotated[float | None, typer.Option(help="How far the camera's clock is ahead. Found by default.")]
Send = Annotated[
    list[str] | None,
    typer.Option(
        metavar="URL", help="vmc://HOST:PORT, udp://HOST:PORT, opengloves:PORT or opengloves:pipe. Repeatable."
    ),
]
Mirrored = Annotated[bool, typer.Option("--mirrored", help="The images are flipped left to right.")]
Color = Annotated[
    bool | None,
    typer.Option("--color/--no-color", help="Use the colour images too. By default, if fetch-models has been run."),
]
HandOption = Annotated[HandName, typer.Option(case_sensitive=False, help="Which hand to follow.")]
RightController = Annotated[str | None, typer.Argument(help="With --hand both, after the left controller.")]
WithSignals = Annotated[str | None, typer.Option("--with", help="A controller's signals, to fuse with the depth.")]
ProfileFile = Annotated[Path | None, typer.Option(help="Start from a saved hand shape.")]
WorldFile = Annotated[Path | None, typer.Option(help="JSON: where the sensor stands in your own frame.")]
Cluster = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run the jobs on.")]
View = Annotated[bool, typer.Option("--view", help="Show it in the browser too.")]
Host = Annotated[str, typer.Option(help="Where the page is served. Any other address opens it to the network.")]
Port = Annotated[int, typer.Option(min=1, max=65535, help="Of the page; if it is taken, the next free one.")]


_FLAGS = {"signals": "with", "start": "from", "clock_offset": "clock_offset_ms", "hand_length": "hand_length_mm"}


def with_flags(message: str) -> str:
    """A message of the API, with each `keyword=value` as the flag that gives it."""

    def flag(match: re.Match[str]) -> str:
        return f"--{_FLAGS.get(match[1], match[1]).replace('_', '-')} {match[2]}".rstrip()

    return re.sub(r"`([a-z_]+)='?([^`']*)'?`", flag, message)


def taken_by(function: Callable[..., Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a command's options that `function` takes. An option has the name of the API's keyword."""
    return {name: given[name] for name in inspect.signature(function).parameters if name in given}
