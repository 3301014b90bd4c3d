"""The best shape for one frame, by particle swarm optimisation on the best poses (algorithm 2)."""

from collections.abc import Callable

import numpy as np

from handfit.compiled import Array
from handfit.depth.particle.hierarchy import Particles
from handfit.depth.particle.judge import Judge
from handfit.depth.particle.settings import ParticleSettings

_CONSTRICTION, _OWN_PULL, _SWARM_PULL = 0.7298, 2.8, 1.3  # Clerc and Kennedy's rule, for pulls that sum to 4.1
_SIZE_SD, _PARAMETER_SD = 0.07, 0.03  # of the first generation, in logarithms


def optimise_shape(
    rng: np.random.Generator,
    judge: Judge,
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
    poses = particles.poses.picked(chosen)
    places = shape * np.exp(
        rng.normal(0, _SIZE_SD, (*members, 1)) + rng.normal(0, _PARAMETER_SD, (*members, len(shape)))
    )
    places[:, 0] = shape
    velocities, bests, least = np.zeros_like(places), places, np.full(members, np.inf)
    for own, social in rng.random((settings.generations, 2, *places.shape)):
        places = bounded(places + velocities)
        distances = judge(poses, places.reshape(-1, len(shape))).reshape(members)
        bests = np.where((distances < least)[..., None], places, bests)
        least = np.minimum(distances, least)
        leaders = bests[np.arange(swarms), least.argmin(axis=1), None]
        velocities = _CONSTRICTION * (
            velocities + _OWN_PULL * own * (bests - places) + _SWARM_PULL * social * (leaders - places)
        )
    return np.asarray(bests.reshape(-1, len(shape))[least.argmin()])
