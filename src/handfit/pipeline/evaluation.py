"""Scoring a pose table against labels."""

from pathlib import Path

import numpy as np

from handfit.errors import HandfitError
from handfit.hand.joints import Side
from handfit.hand.metrics import compare
from handfit.io.pose_table import read_pose_table


def evaluate(poses: str | Path, labels: str | Path, hand: Side | None = None) -> dict[str, float | None]:
    """Rows are matched by `frame`. A frame without a row of labels is ignored, and one without a pose is missed."""
    estimate, truth = read_pose_table(Path(poses), hand), read_pose_table(Path(labels), hand)
    if estimate.spaces and truth.spaces and estimate.spaces != truth.spaces:
        raise HandfitError(
            f"The poses are in {min(estimate.spaces)} space and the labels in {min(truth.spaces)} space. "
            "Give two tables in the same space."
        )
    _, estimate_rows, truth_rows = np.intersect1d(estimate.frames, truth.frames, return_indices=True)
    if not len(truth_rows):
        raise HandfitError(f"{poses} and {labels} have no frame number in common. Are they of the same recording?")
    matched = np.full_like(truth.joints, np.nan)
    matched[truth_rows] = estimate.joints[estimate_rows]
    return compare(matched, truth.joints)
