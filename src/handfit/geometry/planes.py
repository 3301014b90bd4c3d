"""The large planes in a cloud of points, by RANSAC."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from handfit.core.compiled import Array

_TRIALS = 400


class Plane(NamedTuple):
    center: Array  # (3,) of its points
    normal: Array  # (3,) toward the camera, which is at the origin

    @property
    def distance(self) -> float:
        return float(-self.center @ self.normal)


def planes_in(points: Array, tolerances: Array, least_fraction: float) -> Iterator[Plane]:
    """The largest first. A point (n, 3) belongs to a plane within its own one of `tolerances` (n,)."""
    rng, total = np.random.default_rng(0), len(points)
    while len(points) > max(least_fraction * total, 3):
        first, second, third = points[rng.integers(len(points), size=(3, _TRIALS))]
        normals = np.cross(second - first, third - first)
        with np.errstate(invalid="ignore"):  # three points in a line span no plane, and get no votes
            normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        is_near = np.abs(normals @ points.T - np.vecdot(normals, first)[:, None]) < tolerances
        inliers = is_near[is_near.sum(axis=1).argmax()]
        for _ in range(3):
            if inliers.sum() < max(least_fraction * total, 3):
                return
            center = points[inliers].mean(axis=0)
            normal = np.linalg.eigh(np.cov(points[inliers].T)).eigenvectors[:, 0]
            inliers = np.abs((points - center) @ normal) < tolerances
        yield Plane(center, -np.sign(center @ normal) * normal)
        points, tolerances = points[~inliers], tolerances[~inliers]
