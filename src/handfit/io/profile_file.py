"""A hand profile as JSON."""

from pathlib import Path
from typing import Literal, Self

import numpy as np
import pydantic

from handfit.hand.profile import Profile
from handfit.hand.shape import BONES, RADII, SHAPE_NAMES, SHAPE_SIZE, Shape, is_plausible_length
from handfit.io.atomic import replacing
from handfit.validation import read_json


class _Stored(pydantic.BaseModel, allow_inf_nan=False):
    format: Literal["handfit-profile"]
    format_version: Literal[1]
    shape: dict[str, float]
    covariance: list[list[float]]  # in the order of SHAPE_NAMES

    @property
    def values(self) -> Shape:
        return Shape(np.array([self.shape[name] for name in SHAPE_NAMES]))

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if odd := sorted(set(SHAPE_NAMES) ^ set(self.shape)):
            raise ValueError(f"the shape lacks or should not have {', '.join(odd[:5])}")
        shape = self.values
        if not is_plausible_length(shape.hand_length):
            raise ValueError(f"its hand is {1000 * shape.hand_length:.0f} mm long; the values must be in metres")
        for index in np.r_[BONES, RADII]:
            if not 0 < shape.values[index] < shape.hand_length / 2:
                raise ValueError(f"{SHAPE_NAMES[index]} is {shape.values[index]:g} m, which no such hand has")
        is_square = [len(line) for line in self.covariance] == [SHAPE_SIZE] * SHAPE_SIZE
        if not is_square or np.linalg.eigvalsh(self.covariance)[0] <= 0:
            raise ValueError(f"the covariance is not a positive definite {SHAPE_SIZE}x{SHAPE_SIZE} matrix")
        return self


def load_profile(path: str | Path) -> Profile:
    stored = read_json(Path(path), _Stored, "a hand profile that this version of handfit reads")
    return Profile(stored.values, np.array(stored.covariance))


def profile_text(profile: Profile) -> str:
    shape = dict(zip(SHAPE_NAMES, profile.shape.values.tolist(), strict=True))
    stored = _Stored(format="handfit-profile", format_version=1, shape=shape, covariance=profile.covariance.tolist())
    return stored.model_dump_json(indent=1) + "\n"


def save_profile(profile: Profile, path: str | Path) -> None:
    with replacing(Path(path)) as draft:
        draft.write_text(profile_text(profile), encoding="utf-8")
