"""Whether a study's results bear out a paper's finding."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import stdtrit

from handfit.studies.study import Claim, Value

CONFIDENCE = 0.9  # of the interval, so that each side is a test at 5%


class Verdict(NamedTuple):
    word: Literal["holds", "does not hold", "cannot be told"]
    ratio: float  # of the first mean to the second: the geometric mean over the folds or runs
    interval: tuple[float, float]


def judge(claim: Claim, values: Sequence[Value]) -> Verdict:
    """By Student's t on the logarithms, in pairs of one fold or run. A run that loses the hand then counts once."""
    first, second = (
        {
            v.repeat: v.value
            for v in values
            if (v.method, v.measure) == (method, claim.measure) and at in ("", v.condition)
        }
        for method, at in (claim.lower, claim.higher)
    )
    logs = np.array([math.log((first[each] + 1e-9) / (second[each] + 1e-9)) for each in first if each in second])
    if len(logs) < 2:
        return Verdict("cannot be told", math.exp(logs[0]) if len(logs) else math.nan, (0.0, math.inf))
    reach = stdtrit(len(logs) - 1, (1 + CONFIDENCE) / 2) * logs.std(ddof=1) / math.sqrt(len(logs))
    low, ratio, high = np.exp(logs.mean() + np.array([-reach, 0, reach])).tolist()
    if low < claim.factor <= high:
        return Verdict("cannot be told", ratio, (low, high))
    return Verdict("holds" if high < claim.factor else "does not hold", ratio, (low, high))
