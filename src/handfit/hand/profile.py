"""What is known of one person's hand."""

from dataclasses import dataclass

import numpy as np

from handfit.compiled import Array
from handfit.hand.shape import AVERAGE_LENGTH, MEASUREMENTS, Shape, shape_covariance


@dataclass(frozen=True, eq=False)
class Profile:
    shape: Shape
    covariance: Array  # of `shape.values`

    @classmethod
    def average(cls, hand_length: float = AVERAGE_LENGTH) -> "Profile":
        """A hand of which nothing is known but a rough length."""
        return cls(Shape.average(hand_length), shape_covariance(hand_length, 0.1 * hand_length))

    @classmethod
    def rough(cls, shape: Shape, errors: Array) -> "Profile":
        """An estimate whose values have these standard deviations, and err together as they vary between people."""
        covariance = shape_covariance(shape.hand_length, 0.03 * shape.hand_length)
        shares = errors / np.sqrt(np.diag(covariance))
        return cls(shape, covariance * np.outer(shares, shares))

    @property
    def uncertainties(self) -> dict[str, float]:
        """The standard deviation of each of `shape.measurements`, in metres."""
        return {name: float(np.sqrt(weights @ self.covariance @ weights)) for name, weights in MEASUREMENTS.items()}
