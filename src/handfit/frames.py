"""What flows from a source, through a tracker, to the sinks."""

from dataclasses import dataclass, field

from handfit.compiled import Array
from handfit.hand.state import HandState


@dataclass(frozen=True, eq=False)
class Frame:
    index: int
    time_s: float
    hands: tuple[HandState, ...]  # empty when there is no hand
    depth: Array | None = field(default=None, repr=False)  # the image, as the source gave it
    counts: Array | None = field(default=None, repr=False)  # a controller's raw sample
