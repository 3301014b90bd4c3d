"""What is known of one person's hand, and its JSON file."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pydantic

from handfit.core.compiled import Array
from handfit.core.errors import HandfitError
from handfit.core.files import atomic_file
from handfit.core.validation import Name, checked, read_json
from handfit.hand.pose import Digit, Side
from handfit.hand.shape import (
    AVERAGE_LENGTH,
    BONES,
    MEASUREMENTS,
    RADII,
    SHAPE_NAMES,
    SHAPE_SIZE,
    Shape,
    is_plausible_length,
    shape_covariance,
)

# In hand lengths. Skeletons and rulers put the wrist anywhere from the skin's crease to the end of the radius, which
# is some 20 mm, and a knuckle anywhere within a few millimetres. No image of the skin can settle that.
_CONVENTION_SDS, _KNUCKLE_SD = {"hand_length": 0.045}, 0.012


@checked
@dataclass(frozen=True, eq=False)
class Profile:
    """One person's shape, with its uncertainty.

    Attributes:
        shape: The estimate.
        covariance: (60, 60), of `shape.values`.
        left: The left hand's profile, if both were measured. `shape` is then the right hand's.
        missing_digits: The names of the digits that the hand lacks. Their values in `shape` are only typical.
    """

    shape: Shape
    covariance: Array
    left: Profile | None = None
    missing_digits: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.covariance.shape != (SHAPE_SIZE, SHAPE_SIZE) or not (self.covariance.diagonal() > 0).all():
            raise HandfitError(f"`covariance=` must be a positive definite {SHAPE_SIZE}x{SHAPE_SIZE} matrix.")

    @classmethod
    def average(cls, hand_length: float = AVERAGE_LENGTH) -> Profile:
        """A hand of which nothing is known but a rough `hand_length` in metres."""
        return cls(Shape.average(hand_length), shape_covariance(hand_length, 0.1 * hand_length))

    @classmethod
    def rough(cls, shape: Shape, errors: Array) -> Profile:
        """`shape` with the standard deviations `errors` (60,), correlated as the values are between people."""
        covariance = shape_covariance(shape.hand_length, 0.03 * shape.hand_length)
        fractions = errors / np.sqrt(np.diag(covariance))
        return cls(shape, covariance * np.outer(fractions, fractions))

    def combined_with(self, other: Profile) -> Profile:
        """The shape that best fits both this measurement of one hand and the independent measurement `other`."""
        gain = np.linalg.solve(self.covariance + other.covariance, self.covariance).T
        covariance = gain @ other.covariance
        values = self.shape.values + gain @ (other.shape.values - self.shape.values)
        return Profile(Shape(values), (covariance + covariance.T) / 2)

    def of(self, side: Side) -> Profile:
        """The profile of the hand on `side` alone. A profile of one hand serves both sides."""
        return self.left if side == "left" and self.left else replace(self, left=None)

    @property
    def length_sd(self) -> float:
        """Metres by which `shape.hand_length` may differ from another measurement with this same skeleton."""
        return float(np.sqrt(MEASUREMENTS["hand_length"] @ self.covariance @ MEASUREMENTS["hand_length"]))

    @property
    def measurements(self) -> dict[str, float]:
        """`shape.measurements`, in metres, without the lengths of the missing digits."""
        lengths = self.shape.measurements.items()
        return {name: meters for name, meters in lengths if name.partition("_")[0] not in self.missing_digits}

    @property
    def uncertainties(self) -> dict[str, float]:
        """The standard deviation of each of `shape.measurements`, in metres, against a ruler or another skeleton.

        It is NaN for a missing digit.
        """
        sds = dict.fromkeys(MEASUREMENTS, math.nan)
        for name in self.measurements:
            convention = _CONVENTION_SDS.get(name, _KNUCKLE_SD) * self.shape.hand_length
            sds[name] = math.sqrt(MEASUREMENTS[name] @ self.covariance @ MEASUREMENTS[name] + convention**2)
        return sds


class _ProfileFile(pydantic.BaseModel, allow_inf_nan=False):
    format: Literal["handfit-profile"]
    format_version: Literal[1]
    shape: dict[str, float]
    covariance: list[list[float]]  # in the order of SHAPE_NAMES
    left: _ProfileFile | None = None  # 0.1.0 passes over this key and the next
    missing_digits: tuple[Digit, ...] | None = None

    @property
    def values(self) -> Shape:
        return Shape(np.array([self.shape[name] for name in SHAPE_NAMES]))

    @property
    def profile(self) -> Profile:
        left = self.left.profile if self.left else None
        return Profile(self.values, np.array(self.covariance), left, self.missing_digits or ())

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


@checked
def load_profile(path: Name) -> Profile:
    """Read the profile at `path`, which `save_profile` or the command line wrote."""
    return read_json(Path(path), _ProfileFile, "a hand profile that this version of handfit reads").profile


def _stored(profile: Profile) -> _ProfileFile:
    shape = dict(zip(SHAPE_NAMES, profile.shape.values.tolist(), strict=True))
    left, covariance = _stored(profile.left) if profile.left else None, profile.covariance.tolist()
    optional: dict[str, Any] = {"left": left, "missing_digits": profile.missing_digits or None}
    return _ProfileFile(format="handfit-profile", format_version=1, shape=shape, covariance=covariance, **optional)


def profile_text(profile: Profile) -> str:
    return _stored(profile).model_dump_json(indent=1, exclude_none=True) + "\n"


@checked
def save_profile(profile: Profile, path: Name) -> None:
    """Write `profile` to `path` as JSON. The file replaces an older one only when it is whole."""
    with atomic_file(Path(path)) as draft:
        draft.write_text(profile_text(profile), encoding="utf-8")
