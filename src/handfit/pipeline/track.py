"""`handfit.track`: from a source and the options to a run."""

import re
from collections.abc import Iterable, Sized
from pathlib import Path
from typing import Any, Literal

from handfit.core.errors import HandfitError
from handfit.core.validation import Name, check_range, checked, loaded
from handfit.geometry.camera import Camera
from handfit.geometry.transform import RigidTransform
from handfit.hand.pose import HandChoice
from handfit.hand.profile import Profile, load_profile
from handfit.io.depth.reader import Overrides
from handfit.io.devices.live import LiveSource
from handfit.io.devices.pairs import PairedPorts, PairedTables
from handfit.io.iterables import IterableSource
from handfit.io.opening import is_controller, open_depth, open_signals
from handfit.io.source import Source
from handfit.io.storage.signals_table import controller_beside
from handfit.io.storage.world_file import as_world
from handfit.pipeline.color import ColorChoice
from handfit.pipeline.pipelines import ControllerPipeline, DepthPipeline, Pipeline
from handfit.pipeline.run import Run, Smoothing
from handfit.tracking.capacitive.controller_tracker import ControllerTracker
from handfit.tracking.capacitive.layout import Controller
from handfit.tracking.capacitive.model import ControllerModel
from handfit.tracking.depth.depth_tracker import DepthTracker, Method
from handfit.tracking.depth.particle.options import ParticleSettings

_TAKE = re.compile(r"(?i)camera\.json|controller\.toml|depth\.txt|(times|signals|(depth-)?labels|.*_metadata)\.csv")
Given = Name | Iterable[Any]  # a source as the caller gives it


def _refuse(sensor: str, **options: Any) -> None:
    for name, value in options.items():
        if value is not None and value is not False:
            shown = repr(value) if name in ("hand", "method", "backend") else ""
            raise HandfitError(f"`{name}={shown}` does not apply to {sensor}. Leave it out.")


def _gives_depth(source: Given, overrides: Overrides) -> bool:
    if isinstance(source, Name):
        return not is_controller(str(source))
    return hasattr(source, "camera") or overrides.camera is not None or getattr(source, "ndim", 0) > 2


def controller_of(source: Given) -> Controller | Path | None:
    """The one that a recording was made with, if it says."""
    return controller_beside(source) if isinstance(source, Name) else getattr(source, "controller", None)


def depth_source(source: Given, overrides: Overrides) -> Any:
    if isinstance(source, Name):
        return open_depth(str(source), overrides)
    _refuse("an array or an iterable", topic=overrides.topic)
    return source if isinstance(source, LiveSource) else IterableSource.of_depth(source, overrides)


def signals_source(source: Given, controller: Controller) -> Source:
    if isinstance(source, Name):
        return open_signals(str(source), controller)
    return source if isinstance(source, LiveSource) else IterableSource(source, controller.converter.rate_hz)


def _paired(sources: list[Source], electrodes: int) -> Source:
    match sources:
        case [only]:
            return only
        case [LiveSource() as left, LiveSource() as right]:
            return PairedPorts(left, right, electrodes)
        case [left, right] if not isinstance(left, LiveSource) and not isinstance(right, LiveSource):
            return PairedTables(left, right, electrodes)
    raise HandfitError("Two controllers must both be recordings, or both be live.")


def files_behind(sources: list[object], settings: list[object]) -> list[Path]:
    """The files that were named, and those that belong to the same take."""
    paths = [Path(name) for name in sources if isinstance(name, Name) and Path(name).exists()]
    folders = [path if path.is_dir() else path.parent for path in paths]
    folders += [path.resolve().parent for path in paths if path.is_dir() and path.resolve().name == "depth"]
    named = [Path(name) for name in settings if isinstance(name, Name)]
    return paths + named + [file for folder in folders for file in folder.glob("*") if _TAKE.fullmatch(file.name)]


@checked
def track(
    source: Name | Iterable[Any],
    right_controller: Name | Iterable[Any] | None = None,
    *,
    hand: HandChoice | Literal["both"] = "auto",
    profile: Profile | Name | None = None,
    lock_shape: bool = False,
    single_pass: bool = False,
    smooth: bool = False,
    world: RigidTransform | Name | None = None,
    camera: Camera | Name | None = None,
    depth_scale: float | None = None,
    fps: float | None = None,
    topic: str | None = None,
    mirrored: bool = False,
    color: bool | None = None,
    method: Method = "fit",
    particles: ParticleSettings | None = None,
    controller: Controller | Name | None = None,
    model: ControllerModel | Name | None = None,
    signals: Name | Iterable[Any] | None = None,
    clock_offset: float | None = None,
) -> Run:
    """Track a recording or a live source.

    In a recording the hand is measured first, so that every frame has the same bones. A hand in depth is also
    tracked backward from where it is found, so frames without one are given late.

    Args:
        source: A path or a device's address, as on the command line. Or a (frame, height, width) array, or any iterable
            of depth images, of `(time_s, depth)` or of `(time_s, depth, color)`, with `camera`. Without a camera, the
            samples of an array or an iterable are a controller's counts. Depth is integers in the camera's unit, or
            float metres.
        right_controller: With `hand="both"`, the right controller's signals. `source` is then the left one's.
        hand: The side to follow. `auto` is the first hand that is found, or the controller's own side.
        profile: A shape to start from, or the path of one.
        lock_shape: Keep the profile's shape, or the average one, unchanged.
        single_pass: Give each frame at once, on the shape so far, as a live run does.
        smooth: Smooth a recording with no lag, from the frames on both sides. A live run or a single pass gets the
            1-euro filter that receivers get.
        world: The transform from the sensor's frame to your own, or the path of a world file.
        camera: The camera, or the path of its file. It overrides the source's own.
        depth_scale: Metres for each unit of depth, integer or float. It overrides the camera's.
        fps: Frames a second. It overrides a recording's own times, or is asked of a live camera.
        topic: The depth topic in a bag, series in a folder or array in a `.npz` file, where there are several.
        mirrored: The images are flipped left to right.
        color: Use the colour images too. By default they are used if `handfit fetch-models` has been run.
        method: `fit`, or one of the 2015 paper's particle methods.
        particles: The settings of those methods.
        controller: The controller, or the path of its file. With a depth source, the hand holds it.
        model: The controller's model, or the path of one. The shipped one by default.
        signals: A controller's signals to fuse with the depth, in any form that `source` takes.
        clock_offset: Seconds to add to the camera's times to get the signals'. By default it is found from the motion.
            For live sources it is the camera's latency, negated.

    Returns:
        The run. Nothing is tracked until it is iterated over or collected.
    """
    given = [source] if right_controller is None else [source, right_controller]
    hands: list[HandChoice] = ["left", "right"] if hand == "both" else [hand]
    options: dict[str, Any] = {"profile": loaded(profile, load_profile), "lock_shape": lock_shape}
    world_from_sensor = None if world is None else as_world(world)
    overrides = Overrides(camera, depth_scale, fps, topic)
    depth_only = {"method": method != "fit" and method, "backend": particles and particles.backend == "cuda" and "cuda"}
    check_range("clock_offset", clock_offset, -(10**11), 10**11)
    _refuse("a run without `signals=`", clock_offset=clock_offset if signals is None else None)
    pipeline: Pipeline[Any]
    looks_back = not single_pass and signals is None and _gives_depth(source, overrides)
    if not _gives_depth(source, overrides):
        _refuse("a controller", **overrides._asdict(), **depth_only, mirrored=mirrored, signals=signals, color=color)
        if len(given) != len(hands):
            raise HandfitError("Two controllers go with `hand='both'`: name the left one, and then the right one.")
        trackers = [
            ControllerTracker(controller or controller_of(each), model=model, hand=side, **options)
            for each, side in zip(given, hands, strict=True)
        ]
        sources = [signals_source(each, tracker.controller) for each, tracker in zip(given, trackers, strict=True)]
        pipeline = ControllerPipeline(_paired(sources, len(trackers[0].controller.electrodes)), trackers)
    else:
        if right_controller is not None:
            raise HandfitError("Name one depth source. Only controllers come in pairs.")
        if signals is not None or controller is not None:
            _refuse("a hand that holds a controller before a camera", **depth_only, hand=hand == "both" and hand)
        else:
            _refuse("a depth source", model=model)
            single_pass = single_pass or lock_shape or method == "hmf"
            looks_back &= not single_pass or isinstance(source, Name | Sized)  # a generator may be a live camera
        sources, options["mirrored"] = [depth := depth_source(source, overrides)], mirrored
        choice = ColorChoice(depth, color)  # first, since it completes the camera
        if signals is None:
            options |= {"method": method, "particles": particles, "controller": controller}
            pipeline = DepthPipeline(
                depth, [DepthTracker(depth.camera, hand=side, **options) for side in hands], choice
            )
        else:
            from handfit.pipeline.fused import FusedPipeline, known_latency
            from handfit.tracking.fusion.fused_tracker import FusedTracker

            layout, options["latency"] = controller or controller_of(signals), known_latency(depth, clock_offset)
            fused = FusedTracker(depth.camera, layout, model=model, hand=hands[0], **options)
            sources.append(signals_source(signals, fused.controller))
            pipeline = FusedPipeline(depth, sources[1], fused, clock_offset, choice)
    inputs = files_behind([*given, signals], [camera, controller, model, world])
    smoothing: Smoothing = "offline" if looks_back or not single_pass else "live"
    return Run(pipeline, sources, inputs, single_pass, looks_back, smoothing if smooth else None, world_from_sensor)
