"""`handfit.track`: from a source's name and the options to a run."""

from pathlib import Path
from typing import Any, Literal

from handfit.controller.layout import Controller
from handfit.controller.model import Model
from handfit.controller.tracker import ControllerTracker
from handfit.depth.camera import Camera
from handfit.depth.particle.settings import ParticleSettings
from handfit.depth.tracker import DepthTracker, Method
from handfit.errors import HandfitError
from handfit.fusion.held import held_tracker
from handfit.hand.joints import HandChoice
from handfit.hand.pose import Placement
from handfit.hand.profile import Profile
from handfit.io.controller_file import controller_beside
from handfit.io.live import LiveSource
from handfit.io.pairs import PairedPorts, PairedTables
from handfit.io.profile_file import load_profile
from handfit.io.recording import Overrides
from handfit.io.signals_table import SignalsTable
from handfit.io.sources import is_controller, open_depth, open_signals
from handfit.io.world_file import load_world
from handfit.pipeline.jobs import ControllerJob, DepthJob, Job, Source
from handfit.pipeline.tracking import Tracking
from handfit.validation import Name


def _refuse(sensor: str, **options: Any) -> None:
    if given := [
        f"--{name.replace('_', '-')}" for name, value in options.items() if value is not None and value is not False
    ]:
        raise HandfitError(f"{given[0]} does not apply to {sensor}. Leave it out.")


def _gives_counts(source: Name | Source) -> bool:
    return is_controller(str(source)) if isinstance(source, Name) else not hasattr(source, "camera")


def _controller_of(source: Any) -> Controller | Path | None:
    """The one that a recording was made with, if it says."""
    return controller_beside(source) if isinstance(source, Name) else getattr(source, "controller", None)


def _controller_job(
    sources: list[Any], hands: list[HandChoice], controller: Controller | Name | None, **options: Any
) -> Job:
    if len(sources) != len(hands):
        raise HandfitError("Two controllers go with --hand both: name the left one, and then the right one.")
    trackers = [
        ControllerTracker(controller or _controller_of(source), hand=hand, **options)
        for source, hand in zip(sources, hands, strict=True)
    ]
    opened = [
        open_signals(str(source), tracker.controller) if isinstance(source, Name) else source
        for source, tracker in zip(sources, trackers, strict=True)
    ]
    match opened:
        case [only]:
            return ControllerJob(only, trackers)
        case [SignalsTable() as left, SignalsTable() as right]:
            return ControllerJob(PairedTables(left, right), trackers)
        case [LiveSource() as left, LiveSource() as right]:
            return ControllerJob(PairedPorts(left, right), trackers)
    raise HandfitError("Two controllers must both be tables, or both be serial ports.")


def _depth_source(sources: list[Any], overrides: Overrides) -> Any:
    if len(sources) != 1:
        raise HandfitError("Name one depth source. Only controllers come in pairs.")
    return open_depth(str(sources[0]), overrides) if isinstance(sources[0], Name) else sources[0]


def _holding_job(
    depth: Any,
    signals: Any,
    hand: HandChoice,
    controller: Controller | Name | None,
    model: Model | Name | None,
    clock_offset: float | None,
    **options: Any,
) -> Job:
    if signals is None:
        assert controller is not None
        layout = Controller.load(controller) if isinstance(controller, Name) else controller
        return DepthJob(
            depth, [held_tracker(depth.camera, layout if hand == "auto" else layout.for_hand(hand), **options)]
        )
    from handfit.fusion.tracker import FusedTracker
    from handfit.pipeline.fused import FusedJob

    tracker = FusedTracker(depth.camera, controller or _controller_of(signals), model=model, hand=hand, **options)
    signals = open_signals(str(signals), tracker.controller) if isinstance(signals, Name) else signals
    return FusedJob(depth, signals, tracker, clock_offset)


def _files_behind(names: list[object]) -> list[Path]:
    paths = [Path(name) for name in names if isinstance(name, Name)]
    folders = [path.parent if path.suffix.lower() == ".npy" else path for path in paths]
    return paths + [folder / name for folder in folders for name in ("camera.json", "times.csv", "labels.csv")]


def track(
    source: Name | Source,
    right_controller: Name | None = None,
    *,
    hand: HandChoice | Literal["both"] = "auto",
    profile: Profile | Name | None = None,
    lock_shape: bool = False,
    single_pass: bool = False,
    smooth: bool = False,
    world: Placement | Name | None = None,
    camera: Camera | Name | None = None,
    depth_scale: float | None = None,
    fps: float | None = None,
    topic: str | None = None,
    mirrored: bool = False,
    method: Method = "fit",
    particles: ParticleSettings | None = None,
    controller: Controller | Name | None = None,
    model: Model | Name | None = None,
    signals: Name | Source | None = None,
    clock_offset: float | None = None,
) -> Tracking:
    """Track a recording or a live source, and give a `Frame` for each of its frames. docs/api.md has the options.

    In a recording the hand is measured first, so that every frame has the same bones. With `single_pass`, frames come
    at once and the shape improves as it does in a live run.
    """
    sources = [source] if right_controller is None else [source, right_controller]
    hands: list[HandChoice] = ["left", "right"] if hand == "both" else [hand]
    shape: dict[str, Any] = {
        "profile": load_profile(profile) if isinstance(profile, Name) else profile,
        "lock_shape": lock_shape,
    }
    placement = load_world(world) if isinstance(world, Name) else world
    overrides = Overrides.of(camera, depth_scale, fps, topic)
    particle_options = {"method": method != "fit", "backend": particles is not None and particles.backend != "cpu"}
    if signals is None:
        _refuse("a run without --with", clock_offset_ms=clock_offset is not None)
    if _gives_counts(source):
        _refuse("a controller", **overrides._asdict(), **particle_options, mirrored=mirrored, **{"with": signals})
        job = _controller_job(sources, hands, controller, model=model, **shape)
    elif signals is not None or controller is not None:
        _refuse("a hand that holds a controller before a camera", **particle_options, hand_both=hand == "both")
        job = _holding_job(
            _depth_source(sources, overrides),
            signals,
            hands[0],
            controller,
            model,
            clock_offset,
            mirrored=mirrored,
            **shape,
        )
    else:
        _refuse("a depth source", model=model)
        depth = _depth_source(sources, overrides)
        job = DepthJob(
            depth,
            [
                DepthTracker(depth.camera, hand=each, mirrored=mirrored, method=method, particles=particles, **shape)
                for each in hands
            ],
        )
        single_pass |= lock_shape or method == "hmf"
    run = Tracking(job, not (single_pass or isinstance(job.source, LiveSource)), smooth, placement)
    run.inputs = _files_behind([*sources, signals, camera, controller, model, world])
    return run
