"""A smoother for recordings, which has no lag because it uses the frames after each one as well as those before.

It minimises the sum of each frame's own cost and of the squared accelerations. So a frame counts only for what it
measured, and a hidden finger is filled in from either side. The acceleration that is allowed follows the one that is
found, which keeps a quick tap whole and a still hand still. See docs/derivations.md.
"""

from collections import deque
from collections.abc import Generator, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.linalg import solveh_banded
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from handfit.core.compiled import Array
from handfit.hand.pose import ANGLE_COUNT, LOWER_LIMITS, MIDDLE_MCP, POSE_SIZE, SIDES, UPPER_LIMITS, Pose
from handfit.hand.state import Frame, HandState
from handfit.hand.uncertainty import Information

# The spectral density of the acceleration at rest, in m²/s³ for the place and in rad²/s³ for the others.
_LEAST_DENSITIES = np.repeat([0.002, 0.2, 0.2], [3, 3, ANGLE_COUNT])
_FIRST_DENSITY, _DENSITY_GAIN, _DENSITY_SECONDS, _ROUNDS = 500.0, 0.8, 0.08, 3
_SHARED = 0.3  # the fraction of the mean density of a digit, the place or the turn that each of its unknowns gets
_GROUPS = np.repeat(np.arange(7), [3, 3, 4, 4, 4, 4, 4])
_SHARING = (_GROUPS[:, None] == _GROUPS) / np.bincount(_GROUPS)[_GROUPS]
_LONGEST_GAP, _SHORTEST_STEP = 0.25, 0.0005  # seconds
# A frame has no effect on those that are over a margin away, so a long recording is solved in overlapping windows.
_WINDOW_SECONDS, _MARGIN_SECONDS, _MOST_BYTES = 6.0, 1.2, 300_000_000
_ROWS, _COLUMNS = np.tril_indices(POSE_SIZE)


def _own_costs(informations: Sequence[Information], bases: Array) -> tuple[Array, Array]:
    """The gradients and Hessians, along the axes that the poses are now given in."""
    gradients, hessians, old_bases = map(np.array, zip(*informations, strict=True))
    turns, change = bases @ old_bases.mT, np.tile(np.eye(POSE_SIZE), (len(bases), 1, 1))
    change[:, :3, :3], change[:, 3:6, 3:6] = turns, turns * np.linalg.det(turns)[:, None, None]
    return np.matvec(change, gradients), change @ hessians @ change.mT


def _corrections(times: Array, values: Array, gradients: Array, hessians: Array) -> Array:
    """(frame, 26) to add to `values`."""
    steps = np.diff(times).clip(min=_SHORTEST_STEP)
    # A change of velocity is these three times the values before, at and after a frame.
    stencil = np.array([1 / steps[:-1], -1 / steps[:-1] - 1 / steps[1:], 1 / steps[1:]])[..., None]
    spans, inner = (steps[:-1] + steps[1:])[:, None] / 2, len(times) - 2

    def changes(of: Array) -> Array:
        return np.asarray(sum(stencil[at] * of[at : at + inner] for at in range(3)))

    own = np.zeros((2 * POSE_SIZE + 1, len(times), POSE_SIZE))
    own[_ROWS - _COLUMNS, :, _COLUMNS] = hessians[:, _ROWS, _COLUMNS].T
    own[0] += 1e-6
    densities, tracked = _FIRST_DENSITY * _LEAST_DENSITIES, changes(values)
    for _ in range(_ROUNDS):
        bands, descent, weights = own.copy(), -gradients, 1 / (densities * spans)
        for first in range(3):
            descent[first : first + inner] -= weights * stencil[first] * tracked
            for second in range(first, 3):
                bands[POSE_SIZE * (second - first), first : first + inner] += weights * stencil[first] * stencil[second]
        solved = solveh_banded(bands.reshape(len(bands), -1), descent.ravel(), lower=True, check_finite=False)
        corrections: Array = solved.reshape(values.shape)
        # The density is that of the accelerations over a thirtieth of a second, whatever the rate.
        found = (changes(values + corrections) / spans) ** 2 / 30
        found = gaussian_filter1d(found, min(_DENSITY_SECONDS / np.median(steps), inner), axis=0)
        densities = _LEAST_DENSITIES + _DENSITY_GAIN * (found + _SHARED * (found @ _SHARING - found))
    return corrections


def _smoothed_stretch(times: Array, hands: list[HandState]) -> list[HandState]:
    """One hand, with no gap."""
    informations = [hand.uncertainty.information for hand in hands if hand.uncertainty and hand.uncertainty.information]
    if len(informations) < max(len(hands), 3):
        return hands
    bases, wrists, angles = map(np.array, zip(*(hand.pose for hand in hands), strict=True))
    knuckles = np.nan_to_num([hand.joints[MIDDLE_MCP] for hand in hands])
    turns = Rotation.from_matrix(bases[1:] @ bases[:-1].mT).as_rotvec().cumsum(axis=0)
    values = np.c_[knuckles, np.r_[np.zeros((1, 3)), turns], angles]
    corrections = _corrections(times, values, *_own_costs(informations, bases))
    rotations = Rotation.from_rotvec(corrections[:, 3:6]).as_matrix()
    wrists = knuckles + corrections[:, :3] + np.matvec(rotations, wrists - knuckles)
    limits = np.minimum(LOWER_LIMITS, angles.min(axis=0)), np.maximum(UPPER_LIMITS, angles.max(axis=0))
    poses = Pose(rotations @ bases, wrists, (angles + corrections[:, 6:]).clip(*limits))
    return [replace(hand, pose=poses.at(index)) for index, hand in enumerate(hands)]


def _smoothed_window(frames: Sequence[Frame]) -> list[Frame]:
    new: dict[HandState, HandState] = {}
    for side in SIDES:
        own = [(frame.time_s, hand) for frame in frames for hand in frame.hands if hand.side == side]
        times, hands = np.array([time_s for time_s, _ in own]), [hand for _, hand in own]
        is_break = (np.diff(times) > _LONGEST_GAP) | np.diff([hand.is_placed for hand in hands]).astype(bool)
        for start, end in pairwise([0, *np.flatnonzero(is_break) + 1, len(hands)]):
            new.update(zip(hands[start:end], _smoothed_stretch(times[start:end], hands[start:end]), strict=True))
    return [replace(frame, hands=tuple(new[hand] for hand in frame.hands)) for frame in frames]


def smoothed(frames: Iterable[Frame]) -> Generator[Frame]:
    """The same frames with smoothed poses, some seconds later."""
    before, waiting, ready = list[Frame](), list[Frame](), deque[Frame]()
    try:
        for frame in frames:
            waiting.append(frame.detached())
            span, size = frame.time_s - waiting[0].time_s, len(waiting) * frame.nbytes
            if span > _WINDOW_SECONDS or size > _MOST_BYTES:
                until = frame.time_s - min(_MARGIN_SECONDS, span / 2)
                done = [replace(each, depth=None, picture=None) for each in waiting if each.time_s <= until]
                ready.extend(_smoothed_window(before + waiting)[len(before) :][: len(done)])
                before = [each for each in before + done if each.time_s > until - _MARGIN_SECONDS]
                waiting = waiting[len(done) :]
            # One out for each one in, so that a recording that is being played does not pause.
            if ready:
                yield ready.popleft()
    except Exception:
        yield from [*ready, *_smoothed_window(before + waiting)[len(before) :]]  # they belong in the outputs
        raise
    yield from [*ready, *_smoothed_window(before + waiting)[len(before) :]]
