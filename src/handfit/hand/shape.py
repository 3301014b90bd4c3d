"""A hand's shape, and how shapes vary between people."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from handfit.core.compiled import Array, frozen
from handfit.core.errors import HandfitError
from handfit.core.validation import checked, number_array
from handfit.hand.pose import DIGITS, FINGERS, JOINT_NAMES

SHORTEST_HAND = 0.110
LONGEST_HAND = 0.280

# An adult hand of 187 mm, in the wrist's frame. docs/hand-model.md gives the sources.
_BASES_MM = [(-21, -9, -21), (-22.5, -1, -86), (0, 0, -87), (19, -2.5, -81), (36.5, -7, -73)]
_BONES_MM = [(42, 33, 19), (43, 24.5, 15.5), (47, 28.5, 17), (43.5, 27.5, 16.5), (35, 20, 15)]
_RADII_MM = [
    (15.5, 12.5, 10.2, 8.7),
    (11.3, 9.6, 8.2, 7.3),
    (11.3, 9.8, 8.4, 7.5),
    (10.6, 9.2, 7.9, 7.1),
    (9.9, 8.2, 7.2, 6.5),
]
_PALM_MM = {
    "wrist_radius": 19.0,
    "wrist_half_span": 10.5,
    "palm_radius": 13.0,
    "thenar_radius": 15.0,
    "hypothenar_radius": 14.5,
    "hypothenar_x": 26.0,
    "knuckle_pad": 2.1,  # how much more flesh lies on the palm's side of the knuckles than on the back
    "finger_web": 13.0,  # from a knuckle to the middle of the web
    "thumb_web": 6.5,
}

BONE_NAMES = tuple(
    f"{digit}_{bone}"
    for digit in DIGITS
    for bone in (("metacarpal", "proximal", "distal") if digit == "thumb" else ("proximal", "middle", "distal"))
)
SHAPE_NAMES = (
    *(f"{bone}_length" for bone in BONE_NAMES),
    *(f"{joint}_radius" for joint in JOINT_NAMES[1:]),
    *(f"{digit}_base_{axis}" for digit in DIGITS for axis in "xyz"),
    *_PALM_MM,
    "thumb_roll",
)
SHAPE_SIZE = len(SHAPE_NAMES)
BONES, RADII, BASES, PALM, THUMB_ROLL = slice(0, 15), slice(15, 35), slice(35, 50), slice(50, 59), 59
LENGTHS = slice(0, THUMB_ROLL)  # everything that is measured in metres

_AVERAGE = frozen(np.r_[np.ravel(_BONES_MM), np.ravel(_RADII_MM), np.ravel(_BASES_MM), [*_PALM_MM.values()], 0] / 1000)


def is_plausible_length(hand_length: float) -> bool:
    """With a margin, so that an error of measurement does not lose a hand at either end of the range."""
    return 0.91 * SHORTEST_HAND <= hand_length <= 1.07 * LONGEST_HAND


def check_length(hand_length: float | None) -> None:
    if hand_length is not None and not SHORTEST_HAND <= hand_length <= LONGEST_HAND:
        raise HandfitError(
            f"`hand_length=` is out of range. A hand is {1000 * SHORTEST_HAND:.0f} to {1000 * LONGEST_HAND:.0f} mm "
            f"long, not {1000 * hand_length:g} mm."
        )


def parameter(name: str) -> Array:
    """The row that picks one value out of a shape. Sums of such rows describe anything linear in the shape."""
    return np.eye(SHAPE_SIZE)[SHAPE_NAMES.index(name)]


def _digit_length(digit: str) -> Array:
    bones = sum(parameter(f"{bone}_length") for bone in BONE_NAMES if bone.startswith(digit))
    return np.asarray(bones + parameter(f"{digit}_tip_radius"))


MEASUREMENTS = {
    "hand_length": _digit_length("middle") - parameter("middle_base_z"),
    "hand_breadth": parameter("little_base_x") - parameter("index_base_x") + 1.88 * parameter("palm_radius"),
    **{f"{digit}_length": _digit_length(digit) for digit in DIGITS},
}
AVERAGE_LENGTH = float(MEASUREMENTS["hand_length"] @ _AVERAGE)


@dataclass(frozen=True, eq=False)
class Shape:
    """A hand's bones and flesh. It is the same for either side.

    Attributes:
        values: (60,) metres, but for the last, the thumb's roll in radians. A profile's file gives their names.
    """

    values: Array

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", frozen(number_array("values", self.values)))
        if self.values.shape != (SHAPE_SIZE,) or not np.isfinite(self.values).all():
            raise HandfitError(f"A shape has {SHAPE_SIZE} finite values, and these {self.values.size} are not that.")

    @classmethod
    def average(cls, hand_length: float = AVERAGE_LENGTH) -> Shape:
        """The average hand, scaled to `hand_length` metres."""
        return cls(_AVERAGE).resized(hand_length)

    @checked
    def resized(self, hand_length: float) -> Shape:
        """This shape, scaled to `hand_length` metres."""
        if not 0 < hand_length < np.inf:
            raise HandfitError(f"`hand_length=` must be a length in metres, not {hand_length}.")
        values = self.values.copy()
        values[LENGTHS] *= hand_length / self.hand_length
        return Shape(values)

    @cached_property
    def hand_length(self) -> float:
        """Metres from the wrist to the end of the middle finger's skin, in the flat hand."""
        return float(MEASUREMENTS["hand_length"] @ self.values)

    @property
    def bone_lengths(self) -> Array:
        """(5, 3) metres between joint centres, for each digit from the palm outward."""
        return self.values[BONES].reshape(5, 3)

    @property
    def radii(self) -> Array:
        """(5, 4) metres from each joint's centre to the skin, for each digit from the palm outward."""
        return self.values[RADII].reshape(5, 4)

    @property
    def measurements(self) -> dict[str, float]:
        """The hand's length and breadth and each digit's length, in metres, by name."""
        return {name: float(weights @ self.values) for name, weights in MEASUREMENTS.items()}

    def __repr__(self) -> str:
        return f"Shape(hand_length={self.hand_length:.4f})"


def _modes() -> Array:
    """(mode, value): independent ways in which hands of one length differ, each one standard deviation."""

    def grow(fraction: float, *suffixes: str, of: str | tuple[str, ...] = "") -> Array:
        return fraction * _AVERAGE * [name.endswith(suffixes) and name.startswith(of) for name in SHAPE_NAMES]

    modes = [
        grow(0.045, "_x", "span") + grow(0.045, "radius"),
        grow(0.04, "_x"),
        grow(0.07, "radius", of=DIGITS),
        grow(0.06, "radius", of=("wrist", "palm", "thenar", "hypothenar")),
        grow(0.04, "tip_radius", "dip_radius", "_ip_radius"),
        grow(0.035, "length", of=FINGERS) - grow(0.035, "base_z", of=FINGERS),
        grow(0.3, "base_y", of=FINGERS),
        grow(0.06, "distal_length"),
        grow(0.04, "proximal_length", of=FINGERS),
        grow(0.04, "middle_length"),
        *(grow(0.035, "length", of=digit) for digit in DIGITS),
        *(grow(0.02, "radius", of=digit) for digit in DIGITS),
    ]
    alone = np.zeros(SHAPE_SIZE)
    alone[BONES] = 0.0012
    alone[0] = 0.003
    alone[RADII] = 0.035 * _AVERAGE[RADII]
    # The middle knuckle defines the wrist's frame, so it hardly leaves the z axis.
    alone[BASES] = np.ravel([(2.5, 2.5, 3), (1.2, 1.2, 1.8), (0.1, 0.1, 1.2), (1, 1.2, 1.6), (1.4, 1.6, 2.2)]) / 1000
    alone[PALM] = _AVERAGE[PALM] * [0.06, 0.15, 0.05, 0.08, 0.08, 0.09, 0.5, 0.16, 0.6]
    alone[THUMB_ROLL] = np.radians(11)
    return frozen([*modes, *np.diag(alone)])


_MODES = _modes()


def shape_covariance(hand_length: float, length_sd: float) -> Array:
    """How far a hand may be from `Shape.average(hand_length)`, when its length is known within `length_sd`."""
    modes = np.vstack([_MODES, _AVERAGE * length_sd / hand_length])
    modes[:, LENGTHS] *= hand_length / AVERAGE_LENGTH
    return np.asarray(modes.T @ modes)


def sample_shape(rng: np.random.Generator, hand_length: float | None = None, variety: float = 1.0) -> Shape:
    """A random hand. Unless it is given, the length follows the adults of ANSUR II."""
    if hand_length is None:
        hand_length = rng.normal(*((0.1811, 0.0101) if rng.random() < 0.5 else (0.1933, 0.0099)))
    deviations = rng.standard_normal(len(_MODES)).clip(-2.5, 2.5)
    return Shape(_AVERAGE + variety * deviations @ _MODES).resized(hand_length)
