"""One frame of the paper's algorithm 1, in its three variants."""

import math

import numpy as np

from handfit.compiled import Array
from handfit.depth.crop import Crop
from handfit.depth.particle import hierarchy
from handfit.depth.particle.hierarchy import Particles
from handfit.depth.particle.hypotheses import Poses, ShapeSpace
from handfit.depth.particle.judge import Judge, new_scorer
from handfit.depth.particle.likelihood import Tile
from handfit.depth.particle.ranking import Ranking
from handfit.depth.particle.settings import ParticleMethod, ParticleSettings
from handfit.depth.particle.swarm import optimise_shape
from handfit.hand.pose import Pose
from handfit.hand.profile import Profile
from handfit.hand.shape import LONGEST_HAND, SHORTEST_HAND, Shape, shape_covariance
from handfit.hand.surface import rig_of

_MOST_OUT_OF_PROPORTION = 0.2  # in the logarithm of one parameter against their mean
_COASTING = 0.7  # the share of its last velocity that the palm is expected to keep
_USUAL_PERIOD = 1 / 30


class Adaptation:
    """`hmf` keeps the starting shape, `sop` takes each frame's best, and `sft` ranks those over recent frames."""

    def __init__(
        self, method: ParticleMethod, start: Shape, settings: ParticleSettings, bounds_size: bool = True
    ) -> None:
        self._method, self._settings, self._bounds_size = method, settings, bounds_size
        self._rng = np.random.default_rng(settings.seed)
        self.judge = Judge(new_scorer(settings), ShapeSpace(start))
        self.parameters, self.shape, self.rig = self.judge.space.base, start, rig_of(start)
        self._ranking = Ranking(settings.history_frames, settings.history_shapes, self.parameters)
        self.frames = 0
        self.start_at(Pose.of())

    @property
    def is_locked(self) -> bool:
        return self._method == "hmf"

    @property
    def experience(self) -> float:
        return self.frames

    @property
    def profile(self) -> Profile:
        """The paper's methods have no measure of their uncertainty, so this is how much hands of one size vary."""
        return Profile(self.shape, shape_covariance(self.shape.hand_length, 0.03 * self.shape.hand_length))

    def start_at(self, pose: Pose) -> None:
        self._estimate, self._velocity = Poses.of(pose, self.rig), np.zeros(3)
        self._particles = Particles(self._estimate, np.ones(1))

    def coasting(self, elapsed: float) -> Array:
        return _COASTING * self._velocity * min(elapsed, 3 * _USUAL_PERIOD)

    def _bounded(self, shapes: Array) -> Array:
        space = self.judge.space
        growth = np.log(np.maximum(shapes / space.base, 1e-3))
        size = growth.mean(axis=-1, keepdims=True)
        shapes = space.base * np.exp(growth.clip(size - _MOST_OUT_OF_PROPORTION, size + _MOST_OUT_OF_PROPORTION))
        if self._bounds_size:
            lengths = (shapes @ space.lengths)[..., None]
            shapes *= lengths.clip(SHORTEST_HAND, LONGEST_HAND) / lengths
        return np.asarray(shapes)

    def update(self, crop: Crop, foreground: Array, elapsed: float) -> tuple[Pose, float]:
        """The pose in the camera's frame, and its distance. `foreground` is the crop's depth, and zero off the hand."""
        settings, judge, (poses, weights) = self._settings, self.judge, self._particles
        judge.look_at(Tile.of(crop, foreground), self._ranking.next_slot)
        poses = poses._replace(knuckles=poses.knuckles + self.coasting(elapsed)).seen_through(crop.crop_from_camera)
        pace = math.sqrt(min(max(elapsed / _USUAL_PERIOD, 0.25), 4))
        particles, distance = hierarchy.update(
            self._rng, judge, Particles(poses, weights), settings.particles, self.parameters, pace
        )
        estimate = particles.estimate
        if not self.is_locked:
            self.parameters = optimise_shape(self._rng, judge, particles, self.parameters, self._bounded, settings)
            if self._method == "sft":
                self.parameters = self._ranking.add(judge, estimate, self.parameters)
            self.shape = judge.space.shape(self.parameters)
            self.rig = rig_of(self.shape)
        before, self._estimate = self._estimate, estimate.seen_through(crop.crop_from_camera.T)
        self._velocity = (self._estimate.knuckles - before.knuckles)[0] / max(elapsed, 0.004)
        self._particles = Particles(particles.poses.seen_through(crop.crop_from_camera.T), particles.weights)
        self.frames += 1
        return self._estimate.first(self.rig), distance
