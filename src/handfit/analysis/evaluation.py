"""How far estimated joints are from true ones."""

import numpy as np

from handfit.analysis.poses import Poses, table_of
from handfit.core.compiled import Array
from handfit.core.errors import HandfitError
from handfit.core.validation import Name, checked
from handfit.hand.pose import DIGIT_JOINTS, TIPS, Side

MISSED_FRAME_MM = 100.0
PCK_THRESHOLDS_MM = (5, 10, 20, 30, 50)


def _bends_deg(joints: Array) -> Array:
    """(frame, digit, 2) unsigned angles at each digit's two outer joints. Unlike the others, they need no axes."""
    bones = np.diff(joints[:, DIGIT_JOINTS], axis=2)
    inner, outer = bones[:, :, :-1], bones[:, :, 1:]
    return np.asarray(np.degrees(np.arctan2(np.linalg.norm(np.cross(inner, outer), axis=-1), np.vecdot(inner, outer))))


def _mean_of_known(values: Array) -> float | None:
    known = values[np.isfinite(values)]
    return float(known.mean()) if known.size else None


def compare(estimates: Array, truth: Array) -> dict[str, float | None]:
    """Both are (frame, 21, 3) metres, NaN where there is no hand; the truth may also lack single joints.

    A frame is missed if it lacks a joint that the truth has.

    Nothing is aligned. The wrist is left out, because data sets disagree on where it is.
    """
    labeled = np.asarray(np.isfinite(truth[:, 1:]).all(axis=2))
    present = np.asarray(labeled.any(axis=1))
    is_given = np.asarray(np.isfinite(estimates[:, 1:]).all(axis=2))
    reported = np.asarray(is_given.any(axis=1) & (is_given | ~labeled).all(axis=1))
    if not present.any():
        raise HandfitError("The labels show no hand in any frame, so there is nothing to measure.")
    errors = 1000 * np.linalg.norm(estimates - truth, axis=-1)
    errors[~reported] = np.nan
    scored = np.where(reported[:, None], errors[:, 1:], np.inf)
    worst = np.where(labeled, scored, 0)[present].max(axis=1)
    return {
        "frames": int(present.sum()),
        "found": float(reported[present].mean()),
        "phantom_frames": int((reported & ~present).sum()),
        "error_mm": float(np.nan_to_num(scored[labeled], posinf=MISSED_FRAME_MM).mean()),
        "joint_error_mm": _mean_of_known(errors[:, 1:]),
        "tip_error_mm": _mean_of_known(errors[:, TIPS]),
        "bend_error_deg": _mean_of_known(np.abs(_bends_deg(estimates) - _bends_deg(truth))),
        **{f"pck_{limit}_mm": float((scored[labeled] <= limit).mean()) for limit in PCK_THRESHOLDS_MM},
        **{f"frame_pck_{limit}_mm": float((worst <= limit).mean()) for limit in PCK_THRESHOLDS_MM},
    }


@checked
def evaluate(poses: Poses | Name, labels: Poses | Name, hand: Side | None = None) -> dict[str, float | None]:
    """Measure poses against labels. Nothing is aligned, and the wrist is left out.

    Rows are matched by frame number. A frame without a row of labels is ignored, and one without a pose is missed.

    Args:
        poses: The estimates, or the path of their table.
        labels: The true joints in the same space, or the path of their table.
        hand: The side to measure, for tables of both hands.

    Returns:
        `frames` with a labelled hand, the fraction `found` of them, and `phantom_frames` with a pose but no hand.
        `error_mm` is the mean joint distance, in which a missed frame costs 100 mm. `joint_error_mm`, `tip_error_mm`
        and `bend_error_deg` are means over the frames that were found, or None. `pck_N_mm` and `frame_pck_N_mm` are
        the fractions of joints and of whole frames within N mm.
    """
    names = [str(poses) if isinstance(poses, Name) else "the poses"]
    names.append(str(labels) if isinstance(labels, Name) else "the labels")
    estimate, truth = table_of(poses).one_hand(names[0], hand), table_of(labels).one_hand(names[1], hand)
    if estimate.space and truth.space and estimate.space != truth.space:
        raise HandfitError(
            f"The poses are in {estimate.space} space and the labels in {truth.space} space. "
            "Give two tables in the same space."
        )
    _, estimate_rows, truth_rows = np.intersect1d(estimate.frames, truth.frames, return_indices=True)
    if not len(truth_rows):
        raise HandfitError(f"No frame number is in both {' and '.join(names)}. Are they of the same recording?")
    matched = np.full_like(truth.joints, np.nan)
    matched[truth_rows] = estimate.joints[estimate_rows]
    return compare(matched, truth.joints)
