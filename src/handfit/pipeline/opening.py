"""`handfit.track`: from a source's name and the options to a run."""

from pathlib import Path
from typing import Any

from handfit.controller.layout import Controller
from handfit.controller.model import Model
from handfit.controller.tracker import ControllerTracker
from handfit.depth.camera import Camera
from handfit.depth.tracker import DepthTracker, Method
from handfit.depth.particle.settings import ParticleSettings
from handfit.errors import HandfitError
from handfit.hand.joints import HandChoice
from handfit.hand.profile import Profile
from handfit.io.depth_folder import DepthFolder
from handfit.io.profile_file import load_profile
from handfit.io.signals_table import SignalsTable
from handfit.pipeline.jobs import ControllerJob, DepthJob, Job, Source
from handfit.pipeline.tracking import Tracking

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


def _refuse(sensor: str, **options: Any) -> None:
    if given := [f"--{name.replace('_', '-')}" for name, value in options.items() if value not in (None, False)]:
        raise HandfitError(f"{given[0]} does not apply to {sensor}, which this source is. Leave it out.")


def _gives_counts(source: str | Path | Source) -> bool:
    if isinstance(source, str | Path):
        return Path(source).suffix.lower() in _TABLE_SUFFIXES and not Path(source).is_dir()
    return not hasattr(source, "camera")


def _controller_job(source: Any, controller: Controller | str | Path | None, **options: Any) -> Job:
    if isinstance(source, str | Path) and controller is None and options["model"] is None:
        beside = Path(source).with_name("controller.toml")
        controller = beside if beside.is_file() else None
    tracker = ControllerTracker(controller or getattr(source, "controller", None), **options)
    return ControllerJob(SignalsTable(Path(source), tracker.controller) if isinstance(source, str | Path) else source, [tracker])


def _depth_job(source: Any, camera: Camera | str | Path | None, depth_scale: float | None, **options: Any) -> Job:
    if isinstance(source, str | Path):
        source = DepthFolder(Path(source), Camera.load(camera) if isinstance(camera, str | Path) else camera, depth_scale)
    return DepthJob(source, [DepthTracker(source.camera, **options)])


def track(
    source: str | Path | Source,
    *,
    hand: HandChoice = "auto",
    profile: Profile | str | Path | None = None,
    lock_shape: bool = False,
    single_pass: bool = False,
    camera: Camera | str | Path | None = None,
    depth_scale: float | None = None,
    mirrored: bool = False,
    method: Method = "fit",
    particles: ParticleSettings | None = None,
    controller: Controller | str | Path | None = None,
    model: Model | str | Path | None = None,
) -> Tracking:
    """Track a depth recording or a signals table, and give a `Frame` for each of its frames.

    The hand is measured first, so that every frame has the same bones. With `single_pass`, frames come at once and
    the shape improves as it does in a live run. `camera` and `depth_scale` override the recording's own.
    """
    profile = load_profile(profile) if isinstance(profile, str | Path) else profile
    shared = {"hand": hand, "profile": profile, "lock_shape": lock_shape}
    if _gives_counts(source):
        _refuse("a controller", camera=camera, depth_scale=depth_scale, mirrored=mirrored, method=method != "fit", backend=particles is not None and particles.backend != "cpu")
        return Tracking(_controller_job(source, controller, model=model, **shared), not single_pass)
    _refuse("a depth recording", controller=controller, model=model)
    job = _depth_job(source, camera, depth_scale, mirrored=mirrored, method=method, particles=particles, **shared)
    return Tracking(job, not (single_pass or lock_shape or method == "hmf"))
