"""The paper's shape adaptation: a swarm for each frame (algorithm 2), a ranking over frames (3), and the whole (1)."""

import math
from collections.abc import Callable

import numpy as np

from handfit.core.compiled import Array
from handfit.hand.pose import ANGLE_COUNT, Pose
from handfit.hand.profile import Profile
from handfit.hand.shape import LONGEST_HAND, SHORTEST_HAND, Shape, shape_covariance
from handfit.hand.surface import rig_of
from handfit.tracking.depth.crop import Crop
from handfit.tracking.depth.particle.hypotheses import PoseBatch, ShapeSpace
from handfit.tracking.depth.particle.likelihood import Tile
from handfit.tracking.depth.particle.options import ParticleSettings, Variant
from handfit.tracking.depth.particle.particle_filter import Particles, filter_step
from handfit.tracking.depth.particle.scorer import ParticleScorer, new_rasterizer
from handfit.tracking.depth.settings import PARTICLE_FILTER, MotionSettings

# Clerc and Kennedy's rule, for weights that sum to 4.1.
_CONSTRICTION, _COGNITIVE_WEIGHT, _SOCIAL_WEIGHT = 0.7298, 2.8, 1.3


def optimize_shape(
    rng: np.random.Generator,
    scorer: ParticleScorer,
    particles: Particles,
    shape: Array,
    bounded: Callable[[Array], Array],
    settings: ParticleSettings,
) -> Array:
    """(11,) parameters, searched for around `shape`. `bounded` brings shapes (..., 11) within their limits."""
    best_poses = np.argsort(-particles.weights, kind="stable")[: settings.shape_poses]
    swarms = len(best_poses) if settings.swarm_for_each_pose else 1
    members = swarms, settings.swarm_size
    chosen = np.repeat(best_poses, members[1]) if swarms > 1 else np.resize(best_poses, members[1])
    poses = particles.poses.take(chosen)
    sizes = rng.normal(0, PARTICLE_FILTER.swarm_size_sd, (*members, 1))
    places = shape * np.exp(sizes + rng.normal(0, PARTICLE_FILTER.swarm_parameter_sd, (*members, len(shape))))
    places[:, 0] = shape
    velocities, bests, least = np.zeros_like(places), places, np.full(members, np.inf)
    for own, social in rng.random((settings.generations, 2, *places.shape)):
        places = bounded(places + velocities)
        distances = scorer(poses, places.reshape(-1, len(shape))).reshape(members)
        bests = np.where((distances < least)[..., None], places, bests)
        least = np.minimum(distances, least)
        leaders = bests[np.arange(swarms), least.argmin(axis=1), None]
        velocities = _CONSTRICTION * (
            velocities + _COGNITIVE_WEIGHT * own * (bests - places) + _SOCIAL_WEIGHT * social * (leaders - places)
        )
    return np.asarray(bests.reshape(-1, len(shape))[least.argmin()])


def average_ranks(distances: Array) -> Array:
    """(shape,) from (frame, shape). Zero is the best, and equal distances share a rank."""
    gaps = distances[:, :, None] - distances[:, None, :]
    return np.asarray(((gaps > 0) + 0.5 * (gaps == 0)).sum(axis=2).mean(axis=0) - 0.5)


class Ranking:
    """Every pair of a frame and a shape is scored once: a new frame costs a row, and a new shape a column."""

    def __init__(self, frames: int, shapes: int, first_shape: Array) -> None:
        self._poses = PoseBatch(np.zeros((frames, 3, 3)), np.zeros((frames, 3)), np.zeros((frames, ANGLE_COUNT)))
        self._shapes, self._distances = np.tile(first_shape, (shapes, 1)), np.zeros((frames, shapes))
        self._added = 0

    @property
    def next_slot(self) -> int:
        """Where the scorer must keep the tile of the frame that is added next."""
        return self._added % len(self._distances)

    def add(self, scorer: ParticleScorer, pose: PoseBatch, shape: Array) -> Array:
        """Take in a frame with its pose and its own best shape, and return the best shape so far."""
        slot, earlier = self.next_slot, min(self._added, len(self._distances))
        worst = int(average_ranks(self._distances[:earlier]).argmax()) if earlier else 0
        self._added += 1
        frames = np.arange(min(self._added, len(self._distances)))
        kept = np.delete(np.arange(len(self._shapes)), worst)
        self._shapes[worst] = shape
        for stored, new in zip(self._poses, pose, strict=True):
            stored[slot] = new[0]
        slots, columns = np.r_[frames, [slot] * len(kept)], np.r_[[worst] * len(frames), kept]
        self._distances[slots, columns] = scorer(self._poses.take(slots), self._shapes[columns], slots)
        return np.array(self._shapes[average_ranks(self._distances[frames]).argmin()])


_USUAL_PERIOD = 1 / 30


class Adaptation:
    """`hmf` keeps the starting shape, `sop` takes each frame's best, and `sft` ranks those over recent frames."""

    def __init__(
        self,
        method: Variant,
        start: Shape,
        settings: ParticleSettings,
        bounds_size: bool = True,
        is_known: bool = False,
    ) -> None:
        self._method, self._settings, self._bounds_size = method, settings, bounds_size
        self._rng = np.random.default_rng(settings.seed)
        self.scorer = ParticleScorer(new_rasterizer(settings), ShapeSpace(start))
        self.parameters, self.shape, self.rig = self.scorer.space.base, start, rig_of(start)
        self._ranking = Ranking(settings.history_frames, settings.history_shapes, self.parameters)
        self.frames, self.is_known, self.is_locked = 0, is_known, method == "hmf"
        self.start_at(Pose.of())

    @property
    def profile(self) -> Profile:
        """The paper's methods have no measure of their uncertainty, so this is how much hands of one size vary."""
        return Profile(self.shape, shape_covariance(self.shape.hand_length, 0.03 * self.shape.hand_length))

    def locked(self) -> Adaptation:
        return Adaptation("hmf", self.shape, self._settings, is_known=True)

    def start_at(self, pose: Pose) -> None:
        self._estimate, self._velocity = PoseBatch.of(pose, self.rig), np.zeros(3)
        self._particles = Particles(self._estimate, np.ones(1))

    def _bounded(self, shapes: Array) -> Array:
        space = self.scorer.space
        growth = np.log(np.maximum(shapes / space.base, 1e-3))
        size = growth.mean(axis=-1, keepdims=True)
        reach = PARTICLE_FILTER.max_disproportion
        shapes = space.base * np.exp(growth.clip(size - reach, size + reach))
        if self._bounds_size:
            lengths = (shapes @ space.lengths)[..., None]
            shapes *= lengths.clip(SHORTEST_HAND, LONGEST_HAND) / lengths
        return np.asarray(shapes)

    def update(self, crop: Crop, foreground: Array, elapsed: float) -> tuple[Pose, float]:
        """The pose in the camera's frame, and its distance. `foreground` is the crop's depth, and zero off the hand."""
        settings, scorer, (poses, weights) = self._settings, self.scorer, self._particles
        scorer.set_tile(Tile.of(crop, foreground), self._ranking.next_slot)
        seconds = min(elapsed, MotionSettings.max_extrapolation)
        translation = PARTICLE_FILTER.velocity_fraction * self._velocity * seconds
        poses = poses._replace(knuckles=poses.knuckles + translation).rotated(crop.crop_from_camera)
        spread = math.sqrt(np.clip(elapsed / _USUAL_PERIOD, *PARTICLE_FILTER.intervals))
        particles, distance = filter_step(
            self._rng, scorer, Particles(poses, weights), settings.particles, self.parameters, spread
        )
        estimate = particles.estimate
        if not self.is_locked:
            self.parameters = optimize_shape(self._rng, scorer, particles, self.parameters, self._bounded, settings)
            if self._method == "sft":
                self.parameters = self._ranking.add(scorer, estimate, self.parameters)
            self.shape = scorer.space.shape(self.parameters)
            self.rig = rig_of(self.shape)
        before, self._estimate = self._estimate, estimate.rotated(crop.crop_from_camera.T)
        self._velocity = (self._estimate.knuckles - before.knuckles)[0] / elapsed
        self._particles = Particles(particles.poses.rotated(crop.crop_from_camera.T), particles.weights)
        self.frames += 1
        return self._estimate.first(self.rig), distance
