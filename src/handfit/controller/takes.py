"""Labelled signals, as training and studies use them."""

from typing import NamedTuple

from handfit.compiled import Array


class Take(NamedTuple):
    """One unbroken grip of one right hand. A left hand's take is mirrored."""

    times: Array  # (sample,)
    counts: Array  # (sample, electrode) float32; NaN where unknown
    joints: Array  # (sample, 21, 3) float32 metres in the controller's frame
    weights: Array  # (sample, 21) float16 from 0 for an unknown joint to 1 for an exact one
    shape: Array  # (60,)
    subject: str
    movement: str
    starts_open: bool
    is_held_out: bool  # for validation

    def part(self, samples: Array | slice) -> "Take":
        return self._replace(
            **{name: getattr(self, name)[samples] for name in ("times", "counts", "joints", "weights")}
        )
