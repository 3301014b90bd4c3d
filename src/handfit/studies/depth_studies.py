"""The experiments of Makris and Argyros (2015), on their synthetic test.

A trial is one run of one method from the true pose, with no recovery and no bound on size.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from handfit.analysis.evaluation import MISSED_FRAME_MM
from handfit.core.compiled import Array
from handfit.geometry.camera import Camera
from handfit.geometry.cones import MISS, draw_cones
from handfit.hand.kinematics import forward_kinematics, joints_of
from handfit.hand.pose import JOINT_COUNT, Pose, center_of, heading_of
from handfit.hand.profile import Profile
from handfit.hand.shape import Shape, sample_shape, shape_covariance
from handfit.hand.surface import CONES, rig_of
from handfit.simulate.depth.augmentations import NoiseDisks
from handfit.simulate.motion.free_hand import finger_motion, turning, wandering
from handfit.studies.study import Budget, Claim, Job, Measures, Plot, Study
from handfit.tracking.depth.crop import crop_around, cut
from handfit.tracking.depth.depth_tracker import DepthTracker, Method
from handfit.tracking.depth.particle.adaptation import Adaptation
from handfit.tracking.depth.particle.hypotheses import PoseBatch, parameters_of
from handfit.tracking.depth.particle.likelihood import TILE
from handfit.tracking.depth.particle.options import ParticleSettings

SEQUENCE_FRAMES = 1400
STARTS = range(0, SEQUENCE_FRAMES, 100)
CAMERA = Camera(fx=285, fy=285, cx=111.5, cy=111.5, width=224, height=224, fps=30)
_DISTANCE = 0.6
_SPEED = 0.6  # against the depth simulator's usual motion
_TILE_MARGIN = 0.045  # metres around the model, so that a model that is too small still sees the whole hand


@dataclass(frozen=True)
class Trial:
    method: Method
    start: int = 0
    frames: int = SEQUENCE_FRAMES
    start_ratio: float = 1.0  # of the starting shape to the true one
    noise_ratio: float = 0.0
    settings: ParticleSettings = field(default_factory=ParticleSettings)
    person: int = 0  # the seed of the true shape


class Errors(NamedTuple):
    pose_mm: Array  # (frame,) Ep: the mean distance between the ends of corresponding bones
    shape_mm: Array  # (frame,) Es: the distance between the 11 parameters and the true ones
    change_mm: float  # the mean distance between one frame's parameters and the next's
    seconds: float  # in the tracker, without rendering
    evaluations: int


@cache
def true_shape(person: int) -> Shape:
    """An adult's. The average would be the default method's own prior."""
    return sample_shape(np.random.default_rng([2015, person]))


@lru_cache(4)
def true_poses(shape: Shape) -> list[Pose]:
    """700 frames of free motion, and the same backward, which closes the loop."""
    rng = np.random.default_rng(2015)
    times = _SPEED * np.arange(SEQUENCE_FRAMES // 2) / 30
    rig = rig_of(shape)
    facing = Rotation.from_euler("xy", [-90, 180], degrees=True)
    bases = (facing * turning(rng, times, np.radians([20, 20, 35]))).as_matrix()
    knuckles = wandering(rng, times, np.array([0.06, 0.05, 0.08])) + np.array([0, 0, _DISTANCE])
    stacked = PoseBatch(bases, knuckles, finger_motion(rng, rig, times))
    poses = [stacked.take(np.array([frame])).first(rig) for frame in range(len(times))]
    return poses + poses[::-1]


def rendered(shape: Shape, pose: Pose) -> tuple[Array, Array]:
    """The hand alone in metres, zero elsewhere, and its joints."""
    depth = np.full((CAMERA.height, CAMERA.width), MISS)
    spheres = forward_kinematics(rig_of(shape), pose).spheres
    draw_cones(depth, CAMERA.intrinsics, spheres, CONES)
    return (depth * (depth < MISS)).astype(np.float32), spheres[:JOINT_COUNT, :3]


Step = Callable[[Array], tuple[Array | None, Array]]  # from an image to the joints, if any, and the 11 parameters


def _paper_method(tracker: Adaptation, pose: Pose) -> Step:
    tracker.start_at(pose)
    joints = joints_of(tracker.shape, pose)

    def step(depth: Array) -> tuple[Array, Array]:
        nonlocal joints
        crop = crop_around(center_of(joints), heading_of(joints), 0.5 * tracker.shape.hand_length + _TILE_MARGIN)
        pose = tracker.update(crop, cut(CAMERA.image(depth), crop, TILE).depth, 1 / 30)[0]
        joints = joints_of(tracker.shape, pose)
        return joints, tracker.parameters

    return step


def _default_method(shape: Shape, pose: Pose) -> Step:
    start = Profile(shape, shape_covariance(shape.hand_length, 0.1 * shape.hand_length))
    tracker = DepthTracker(CAMERA, hand="right", profile=start)
    tracker.expect(joints_of(shape, pose))

    def step(depth: Array) -> tuple[Array | None, Array]:
        nonlocal shape
        hand = tracker.update(depth)
        shape = hand.shape if hand else shape
        return hand.joints if hand else None, parameters_of(shape)

    return step


def run_trial(trial: Trial) -> Errors:
    shape = true_shape(trial.person)
    poses, start, tracker = true_poses(shape), shape.resized(trial.start_ratio * shape.hand_length), None
    pose = PoseBatch.of(poses[trial.start], rig_of(shape)).first(rig_of(start))
    rng = np.random.default_rng([trial.settings.seed, trial.start])
    disks = NoiseDisks(rng, trial.noise_ratio, (CAMERA.width, CAMERA.height), CAMERA.fx / _DISTANCE)
    if trial.method != "fit":
        tracker = Adaptation(trial.method, start, trial.settings, bounds_size=False)
    step = _paper_method(tracker, pose) if tracker else _default_method(start, pose)
    misses, shapes, seconds = [], [parameters_of(start)], 0.0
    for frame in range(trial.start, trial.start + trial.frames):
        depth, true_joints = rendered(shape, poses[frame % SEQUENCE_FRAMES])
        disks.spoil(depth, depth[depth > 0].mean())
        began = time.perf_counter()
        joints, parameters = step(depth)
        seconds += time.perf_counter() - began
        miss = MISSED_FRAME_MM if joints is None else 1000 * np.linalg.norm(joints - true_joints, axis=1).mean()
        misses.append(miss)
        shapes.append(parameters.copy())
    shape_mm = 1000 * np.linalg.norm(shapes[1:] - parameters_of(shape), axis=1)
    change_mm = 1000 * np.linalg.norm(np.diff(shapes, axis=0), axis=1).mean()
    return Errors(np.array(misses), shape_mm, change_mm, seconds, tracker.scorer.evaluations if tracker else 0)


_METHODS = "hmf", "sop", "sft", "fit"
_CURVE_POINTS = 70
_SHARED = (
    " Each run is of another hand, and of another start in one loop of motion. Every method is given the same first"
    " pose and shape. The paper's methods have no recovery and no bound on size. fit keeps its recovery, and gives up"
    " a shape that does not fit; a frame in which it reports no hand costs 100 mm."
)
_ONLY_PLOTS = "The paper gives them only as plots, in its figure {}."


def measure_trial(trial: Trial) -> Measures:
    errors, step = run_trial(trial), trial.frames // _CURVE_POINTS + 1
    curves = {"Ep_mm_by_frame": errors.pose_mm, "Es_mm_by_frame": errors.shape_mm}
    means: Measures = {
        "Ep_mm": errors.pose_mm.mean(),
        "Es_mm": errors.shape_mm.mean(),
        "Es_change_mm": errors.change_mm,
    }
    return means | {
        name: {str(at): curve[at : at + step].mean() for at in range(0, len(curve), step)}
        for name, curve in curves.items()
    }


def _jobs(
    budget: Budget, condition: str, history: int = 50, methods: tuple[Any, ...] = _METHODS, **trial: float
) -> Iterator[Job]:
    for method in methods:
        for run in range(budget.runs):
            start = STARTS[run * len(STARTS) // min(budget.runs, len(STARTS)) % len(STARTS)]
            backend: Any = budget.device if method != "fit" else "cpu"
            kept = history if method == "sft" else 50
            settings = ParticleSettings(backend, budget.seed + run, history_frames=kept, threads=1)
            ratios = trial.get("start_ratio", 1.0), trial.get("noise_ratio", 0.0)
            argument = Trial(method, start, budget.frames, *ratios, settings, settings.seed)
            yield Job(method, condition, f"run {run}", measure_trial, argument)


def _both_errors(kind: Any, suffix: str, across: str) -> list[Plot]:
    return [Plot(kind, f"{error}_mm{suffix}", across) for error in ("Ep", "Es")]


def _sft_beats(other: str, condition: str, where: str) -> list[Claim]:
    return [
        Claim(f"sft's {error} is below {other}'s{where}", f"{error}_mm", ("sft", condition), (other, condition))
        for error in ("Ep", "Es")
    ]


def convergence(budget: Budget) -> Study:
    jobs = [*_jobs(budget, "", start_ratio=1.25, noise_ratio=0.2)]
    method = "Both errors over time, from a shape 1.25 times the true one and at a noise ratio of 0.2." + _SHARED
    claims = [*_sft_beats("hmf", "", ""), *_sft_beats("sop", "", "")]
    claims.append(Claim("sft's shape is steadier than sop's", "Es_change_mm", ("sft", ""), ("sop", "")))
    plots = _both_errors("curve", "_by_frame", "frame")
    return Study("Convergence of the shape", method, jobs, plots, _ONLY_PLOTS.format("3"), claims=claims)


def history(budget: Budget) -> Study:
    lengths = 1, 5, 10, 25, 50, 100
    jobs = [job for n in lengths for job in _jobs(budget, str(n), n, ("sft", "fit"), start_ratio=1.25, noise_ratio=0.3)]
    method = "sft with histories of several lengths, from a shape 1.25 times the true one, at a noise ratio of 0.3."
    claims = [
        Claim(f"{error} is lower with 50 frames than with {n}", f"{error}_mm", ("sft", "50"), ("sft", str(n)))
        for n in (1, 10)
        for error in ("Ep", "Es")
    ]
    plots, found = _both_errors("lines", "", "frames of history"), _ONLY_PLOTS.format("4 (a, b)")
    return Study("Length of the history", method + _SHARED, jobs, plots, found, claims=claims)


def start_ratio(budget: Budget) -> Study:
    ratios = 0.5, 0.75, 1, 1.5, 2
    jobs = [job for ratio in ratios for job in _jobs(budget, str(ratio), start_ratio=ratio)]
    claims = [Claim("sft's Ep matches hmf's at a ratio of 1", "Ep_mm", ("sft", "1"), ("hmf", "1"), 1.2)]
    pairs = [(other, ratio) for ratio in ratios for other in ("hmf", "sop") if (other, ratio) != ("hmf", 1)]
    claims += [claim for other, n in pairs for claim in _sft_beats(other, str(n), f" at a ratio of {n}")]
    method, plots = "The starting shape is the true one times a ratio.", _both_errors("lines", "", "starting ratio")
    return Study("A wrong starting shape", method + _SHARED, jobs, plots, _ONLY_PLOTS.format("4 (c, d)"), claims=claims)


def noise(budget: Budget) -> Study:
    ratios = 0, 0.1, 0.2, 0.4
    jobs = [job for n in ratios for job in _jobs(budget, str(n), start_ratio=1.25, noise_ratio=n)]
    method = "Wandering disks cover a fraction of the image. The starting shape is 1.25 times the true one." + _SHARED
    pairs = [(other, ratio) for ratio in ratios for other in ("hmf", "sop")]
    claims = [claim for other, n in pairs for claim in _sft_beats(other, str(n), f" at a noise ratio of {n}")]
    claims.append(Claim("noise raises sop's Ep", "Ep_mm", ("sop", "0"), ("sop", "0.4")))
    plots = _both_errors("lines", "", "noise ratio")
    return Study("Noise", method, jobs, plots, _ONLY_PLOTS.format("4 (e, f)"), claims=claims)
