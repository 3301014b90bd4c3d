"""The particle methods inside the tracking loop. The networks find and segment the hand, and do not guide its pose."""

import numpy as np

from handfit.core.compiled import Array
from handfit.geometry.intrinsics import DepthImage
from handfit.hand.profile import Profile
from handfit.tracking.depth.crop import cut
from handfit.tracking.depth.keypoint_network import Keypoints
from handfit.tracking.depth.method import FitMethod, Hypothesis, Prediction, ShapeEstimator
from handfit.tracking.depth.particle.adaptation import Adaptation
from handfit.tracking.depth.particle.likelihood import TILE
from handfit.tracking.depth.particle.options import ParticleSettings, Variant
from handfit.tracking.depth.particle.scorer import new_rasterizer
from handfit.tracking.depth.settings import PARTICLE_FILTER, DepthSettings


class ParticleMethod(FitMethod):
    """A track begins with the default method's fit, and goes on by the particle filter."""

    measures_shape = is_reversible = False

    def __init__(self, settings: DepthSettings, variant: Variant, particles: ParticleSettings) -> None:
        super().__init__(settings)
        self._variant, self._particles = variant, particles
        new_rasterizer(particles)  # without a GPU, refuse before the first frame

    def shape_estimator(self, start: Profile, is_known: bool, is_locked: bool) -> Adaptation:
        return Adaptation("hmf" if is_locked else self._variant, start.shape, self._particles, is_known=is_known)

    def track(
        self, image: DepthImage, keypoints: Keypoints, shapes: ShapeEstimator, prediction: Prediction
    ) -> Hypothesis:
        assert isinstance(shapes, Adaptation)
        if prediction.previous.fit is not None:
            shapes.start_at(prediction.previous.pose)
        pose, distance = shapes.update(keypoints.crop, _foreground(image, keypoints), prediction.elapsed)
        confidence = np.interp(distance, PARTICLE_FILTER.confidence_distances, [keypoints.presence, 0])
        return Hypothesis(keypoints, pose, float(confidence), reference=self.initialize(image, keypoints, shapes).fit)


def _foreground(image: DepthImage, keypoints: Keypoints) -> Array:
    depth, crop, mask = cut(image, keypoints.crop, TILE).depth, keypoints.crop, keypoints.mask
    cells = ((np.arange(TILE) + 0.5) * len(mask) / TILE - 0.25).clip(0, len(mask) - 1)
    blend = np.maximum(1 - np.abs(cells[:, None] - np.arange(len(mask))), 0)
    return depth * ((blend @ mask @ blend.T > 0) & (np.abs(depth - crop.distance) < crop.half_size))
