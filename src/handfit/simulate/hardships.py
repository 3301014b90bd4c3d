"""What makes real depth harder than a plain render: soft flesh, things that touch the hand, and motion."""

import numpy as np
from scipy.ndimage import gaussian_filter, grey_opening

from handfit.compiled import Array
from handfit.depth.raycast import MISS
from handfit.hand.kinematics import Placed
from handfit.hand.surface import CONES, DIGIT_CONE_COUNT
from handfit.simulate.scene import Limb, body
from handfit.simulate.solids import Solid

_DEEPEST_CREASE = 0.012
_SMEAR_STEP = 0.02  # a pixel whose depth changes by more during the exposure is spoiled


def padded(hand: Limb, placed: Placed, plumpness: float) -> Limb:
    """With a pad of flesh under each bone of the digits. The pads close the hollow of a fist."""
    ends = placed.spheres[CONES[:DIGIT_CONE_COUNT]]
    pads = np.einsum("pe,cex->cpx", [[0.65, 0.35], [0.3, 0.7]], ends)
    pads[..., :3] -= plumpness * pads[..., 3:] * placed.frames[1:, None, :, 1]
    pairs = len(hand.spheres) + np.arange(2 * DIGIT_CONE_COUNT).reshape(-1, 2)
    return Limb(np.vstack([hand.spheres, *pads]), np.vstack([hand.cones, pairs]))


def softened(depth: Array, pixels: float) -> Array:
    """Skin bridges the creases between the model's cones, up to about `pixels` wide."""
    fill = depth - grey_opening(depth, 2 * round(pixels / 2) + 1)
    return depth - gaussian_filter(np.where(fill < _DEEPEST_CREASE, fill, 0), 0.6)


def smeared(rng: np.random.Generator, first: Array, last: Array) -> Array:
    """One image from the two ends of an exposure. Where an edge swept by, a pixel has either depth, a mix or none."""
    nearer, farther, chance = np.minimum(first, last), np.maximum(first, last), rng.random(first.shape)
    mixed = nearer + np.minimum(farther - nearer, 0.08) * chance
    swept = np.select([chance < 0.3, chance < 0.55, chance < 0.7], [nearer, mixed, farther], MISS)
    return np.where(farther - nearer > _SMEAR_STEP, swept, (first + last) / 2)


def lowest_along(spheres: Array, normal: Array) -> float:
    return float((spheres[:, :3] @ normal - spheres[:, 3]).min())


def face_at(rng: np.random.Generator, nose: Array, up: Array) -> list[Solid]:
    """A body that faces the camera, with the tip of its nose at `nose`."""
    parts = body(rng, np.zeros(3), up)
    tip = parts[-1].centre - [0, 0, parts[-1].half_sizes[2]]
    return [part._replace(centre=part.centre + nose - tip) for part in parts]
