"""What a run found and, when it found little, why."""

import math
import statistics
from collections import Counter

import numpy as np

from handfit.compiled import Array
from handfit.depth.camera import Camera
from handfit.depth.tracker import DepthTracker
from handfit.errors import HandfitError
from handfit.frames import Frame
from handfit.hand.joints import Side
from handfit.hand.shape import AVERAGE_LENGTH, LONGEST_HAND, SHORTEST_HAND, is_plausible_length

_MOST_SAMPLES = 8
_SURE = 0.6  # confidence
# Steps of 2 to 2.5, which the tracker's range of sizes spans, over the usual mix-ups; then metres and millimetres.
_MISTAKES = (1 / 2, 2, 1 / 4, 4, 1 / 9, 9, 1 / 1000, 1000)


class Summary:
    def __init__(self) -> None:
        self.frames = 0
        self.sides: Counter[Side] = Counter()  # frames with a hand of each side
        self.waited_for: Counter[str] = Counter()  # the tracker's status in the other frames
        self._sure_frames = 0
        self._absurd_frames, self._absurd_length = 0, 0.0
        self._samples: list[Array] = []  # evenly spread over the frames so far
        self._stride = 1

    @property
    def tracked(self) -> int:
        return self.sides.total()

    def count(self, frame: Frame, tracker: DepthTracker) -> None:
        self.sides.update(hand.side for hand in frame.hands)
        self._sure_frames += any(hand.confidence > _SURE for hand in frame.hands)
        if tracker.absurd_length is not None:
            self._absurd_frames, self._absurd_length = self._absurd_frames + 1, tracker.absurd_length
        elif not frame.hands:
            self.waited_for[tracker.status] += 1
        if frame.depth is not None and self.frames % self._stride == 0:
            self._samples.append(frame.depth)
            if len(self._samples) > _MOST_SAMPLES:
                self._samples, self._stride = self._samples[::2], 2 * self._stride
        self.frames += 1

    def depth_range(self, camera: Camera) -> tuple[float, float] | None:
        """In metres, over a sample of the frames, without the odd stray pixel."""
        images = [camera.image(depth) for depth in self._samples]
        metres = np.concatenate([image.pixels[::2, ::2].ravel() * image.unit for image in images])
        metres = metres[np.isfinite(metres) & (metres > 0)]
        return (float(np.percentile(metres, 1)), float(np.percentile(metres, 99))) if metres.size else None

    def check_unit(self, camera: Camera) -> None:
        """Refuse a recording whose hand has an absurd size, or shows only under another unit."""
        length = self._absurd_length if self._absurd_frames > self.tracked else None
        if length is None and self._sure_frames < self.frames / 4:
            length = self._length_under_other_units(camera)
        if length is not None and not is_plausible_length(length):
            unit = camera.image(self._samples[0]).unit
            raise HandfitError(
                f"The hand comes out {1000 * length:,.0f} mm long, but hands are {1000 * SHORTEST_HAND:.0f} to "
                f"{1000 * LONGEST_HAND:.0f} mm. The depth unit, {unit:g} m, is probably wrong: about "
                f"{unit * AVERAGE_LENGTH / length:.2g} would make it an adult's. Correct depth_scale or give "
                "--depth-scale. If the unit is right, check fx and fy."
            )

    def _length_under_other_units(self, camera: Camera) -> float | None:
        images = [camera.image(depth) for depth in self._samples]
        needed = max(math.ceil(len(images) * (0.3 + self._sure_frames / self.frames)), min(2, len(images)))
        for mistake in _MISTAKES:
            hands = [DepthTracker(camera).update(image.pixels * (image.unit * mistake)) for image in images]
            lengths = [hand.shape.hand_length / mistake for hand in hands if hand and hand.confidence > _SURE]
            if len(lengths) >= needed:
                return statistics.median(lengths)
        return None
