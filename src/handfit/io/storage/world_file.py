"""Where the sensor stands in the user's own frame."""

import json
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pydantic

from handfit.core.compiled import Array
from handfit.core.errors import HandfitError
from handfit.core.files import atomic_file
from handfit.core.validation import Name, read_json
from handfit.geometry.transform import RigidTransform, quaternions

_Row = tuple[float, float, float, float]
_TOLERANCE = 0.01  # matrices are often typed with two or three decimals
_FARTHEST = 1000.0  # metres


class _WorldFile(pydantic.BaseModel, allow_inf_nan=False, extra="forbid"):
    format_version: Literal[1] = 1
    matrix: tuple[_Row, _Row, _Row, _Row] | None = None
    position: tuple[float, float, float] | None = None
    quaternion: _Row | None = None

    @pydantic.model_validator(mode="before")
    @classmethod
    def _read_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return {"matrix": given}
        return {key.strip().lower(): value for key, value in given.items()}

    @property
    def whole(self) -> Array:
        from scipy.spatial.transform import Rotation

        if self.matrix is not None:
            return np.array(self.matrix)
        rotation = Rotation.from_quat(self.quaternion or (0, 0, 0, 1)).as_matrix()
        return np.vstack([np.c_[rotation, self.position or (0, 0, 0)], (0, 0, 0, 1)])

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if (self.matrix is None) == (self.position is None and self.quaternion is None):
            raise ValueError("give either a 4x4 matrix, or a position and a quaternion")
        if self.quaternion is not None and abs(np.linalg.norm(self.quaternion) - 1) > _TOLERANCE:
            raise ValueError("the quaternion (x, y, z, w) does not have length 1")
        rotation = self.whole[:3, :3]
        if self.whole[3].tolist() != [0, 0, 0, 1]:
            raise ValueError("the matrix's last row is not 0, 0, 0, 1; write it by rows")
        if np.abs(np.linalg.svdvals(rotation) - 1).max() > 2 * _TOLERANCE or np.linalg.det(rotation) < 0:
            raise ValueError("the matrix scales or mirrors; the world must be right-handed and in metres")
        if np.abs(self.whole[:3, 3]).max() > _FARTHEST:
            raise ValueError("the sensor is over a kilometre away; give metres")
        return self


def as_world(world: RigidTransform | Name) -> RigidTransform:
    """From a world file, or from a transform that passes the same checks."""
    if isinstance(world, Name):
        matrix = read_json(Path(world), _WorldFile, "a usable world file").whole
    else:
        try:
            matrix = _WorldFile.model_validate([*np.c_[world].tolist(), (0, 0, 0, 1)]).whole
        except ValueError as error:
            raise HandfitError("`world=` must be a proper rotation (3, 3) and a translation (3,) in metres.") from error
    left, _, right = np.linalg.svd(matrix[:3, :3])
    return RigidTransform(left @ right, matrix[:3, 3].copy())


def save_world(world: RigidTransform, path: Path) -> None:
    position, quaternion = world.translation.round(6).tolist(), quaternions(world.rotation).round(8).tolist()
    with atomic_file(path) as draft:
        keys = {"format_version": 1, "position": position, "quaternion": quaternion}
        draft.write_text(json.dumps(keys) + "\n", encoding="utf-8")
