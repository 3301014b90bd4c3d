"""What a run found and, when it found little, why."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from handfit.core.compiled import Array
from handfit.core.errors import HandfitError
from handfit.hand.pose import Side
from handfit.hand.shape import AVERAGE_LENGTH, LONGEST_HAND, SHORTEST_HAND, is_plausible_length
from handfit.hand.state import Frame
from handfit.pipeline.color import ColorChoice
from handfit.tracking.capacitive.controller_tracker import FALLING, RISING, UNLIKE, ControllerTracker
from handfit.tracking.depth.depth_tracker import DepthTracker

_MOST_SAMPLES = 8
_USUAL_LENGTHS = 0.145, 0.225  # about three SDs below women's mean and above men's, in ANSUR II
_UNUSUAL_SIZE = (
    "This size is unusual for an adult. If it is wrong, check the depth unit, and that the intrinsics are those of "
    "this image: depth that was aligned to a colour image needs the colour stream's."
)
_USUAL_DEPTHS = 0.1, 3.0  # metres, between which some part of any scene with a hand lies
_SURE = 0.6  # confidence
# Steps of 2 to 2.5, which the tracker's range of sizes spans, over the usual mix-ups; then metres and millimetres.
_MISTAKES = (1 / 2, 2, 1 / 4, 4, 1 / 9, 9, 1 / 1000, 1000)


class Summary:
    """What a run has found.

    Attributes:
        frames: The number of frames so far.
        tracked: The number of those with a hand.
        sides: The number of frames with a hand of each side.
    """

    def __init__(self, trackers: Sequence[Any]) -> None:
        self._trackers = trackers
        self.sources: Sequence[object] = ()
        self.frames = self.tracked = 0
        self.sides: Counter[Side] = Counter()  # frames with a hand of each side
        self.waited_for: Counter[str] = Counter()  # the tracker's status in the frames without a hand

    def count(self, frame: Frame) -> None:
        """Add `frame` to the counts. The run calls this."""
        for hand in frame.hands:
            self.sides[hand.side] += 1
        if not frame.hands:
            self.waited_for[self._trackers[0].status] += 1
        self.tracked += bool(frame.hands)
        self.frames += 1

    def recount(self, before: Frame, after: Frame) -> None:
        """The frame `before` has gained hands since it was counted, and is now `after`. The run calls this."""
        self.sides.update({hand.side for hand in after.hands} - {hand.side for hand in before.hands})
        self.tracked += not before.hands

    def check(self) -> None:
        """Raise `HandfitError` if the frames so far show that the input is wrong."""
        for tracker in self._depth_trackers:
            if tracker.is_locked and tracker.profile_fault:
                raise HandfitError(tracker.profile_fault)

    def outcome(self) -> str:
        """One sentence on what was tracked, or on why nothing was."""
        if not self.tracked:
            reason = "".join(f" ({status})" for status, _ in self.waited_for.most_common(1))
            return f"No hand found in {self.frames} frames{reason}."
        sides = ", ".join(f"{side} hand in {count}" for side, count in self.sides.most_common())
        return f"Tracked {self.tracked} of {self.frames} frames: {sides}."

    def remarks(self) -> list[str]:
        """Sentences on what was chosen or repaired, and on faults and their likely causes."""
        remarks = [remark for source in self.sources for remark in getattr(source, "remarks", ())]
        for tracker in self._depth_trackers:
            remarks += filter(None, [tracker.profile_fault])
            lengths = [profile.shape.hand_length for profile in tracker.profiles]
            if len(lengths) > 1:
                listed = ", ".join(f"{1000 * length:.0f}" for length in lengths)
                remarks.append(f"Hands of {listed} mm were told apart. The run's profile is the first, seen longest.")
            if self.tracked and any(not _USUAL_LENGTHS[0] < length < _USUAL_LENGTHS[1] for length in lengths):
                remarks.append(_UNUSUAL_SIZE)
        return [*dict.fromkeys(remarks)]

    @property
    def _depth_trackers(self) -> list[DepthTracker]:
        return [tracker for tracker in self._trackers if isinstance(tracker, DepthTracker)]


class ControllerSummary(Summary):
    def __init__(self, trackers: Sequence[ControllerTracker], cameras: Sequence[DepthTracker] = ()) -> None:
        super().__init__([*trackers, *cameras])
        self._controllers = trackers
        self.faults: Counter[tuple[str, str]] = Counter()  # frames by electrode and fault
        self._statuses: Counter[str] = Counter()

    def count(self, frame: Frame) -> None:
        super().count(frame)
        for tracker in self._controllers:
            self.faults.update(tracker.faults.items())
        self._statuses.update({tracker.status for tracker in self._controllers})

    def check(self) -> None:
        super().check()
        for fault in (FALLING, RISING):
            if self._statuses[fault] > self.frames / 4:
                raise HandfitError(
                    f"In {self._statuses[fault]} of {self.frames} samples {fault}. handfit probe measures it."
                )

    def remarks(self) -> list[str]:
        remarks = [f"Electrode {name} was {fault} in {n} frames." for (name, fault), n in self.faults.most_common(8)]
        if len(self.faults) > len(remarks):
            remarks.append(f"So were {len(self.faults) - len(remarks)} more.")
        if self._statuses[UNLIKE] > self.tracked / 10:
            remarks.append(f"In {self._statuses[UNLIKE]} frames {UNLIKE}.")
        if self.tracked:
            remarks += [f"{n} frames are empty: {status}." for status, n in self.waited_for.items()]
        else:
            remarks.append("If a hand was on it, measure the electronics with handfit probe.")
        return super().remarks() + remarks


class DepthSummary(Summary):
    def __init__(self, trackers: Sequence[DepthTracker], color: ColorChoice) -> None:
        super().__init__(trackers)
        self._color = color
        self._camera = trackers[0].camera
        self._sure_frames = self._absurd_frames = 0
        self._absurd_length = 0.0
        self._samples: list[Array] = []  # evenly spread over the frames so far
        self._stride = 1

    def count(self, frame: Frame) -> None:
        self._sure_frames += any(hand.confidence > _SURE for hand in frame.hands)
        if (length := self._trackers[0].refused_length) is not None:
            self._absurd_frames, self._absurd_length = self._absurd_frames + 1, length
        if frame.depth is not None and self.frames % self._stride == 0:
            self._samples.append(frame.depth)
            if len(self._samples) > _MOST_SAMPLES:
                self._samples, self._stride = self._samples[::2], 2 * self._stride
        super().count(frame)

    def remarks(self) -> list[str]:
        color = self._color.remarks([each.color_use for each in self._trackers], self.frames)
        return super().remarks() + self._remarks_on_depth() + color

    def _remarks_on_depth(self) -> list[str]:
        if self.tracked or not self._samples:
            return []
        if (depths := self.depth_range()) is None:
            return ["The images hold no depth."]
        remarks = [f"Depths run from {depths[0]:.3g} to {depths[1]:.3g} m."]
        if depths[1] < _USUAL_DEPTHS[0] or depths[0] > _USUAL_DEPTHS[1]:
            remarks.append("No hand can be tracked there, so check the camera's depth unit, or give `depth_scale=`.")
        return remarks

    def depth_range(self) -> tuple[float, float] | None:
        """In metres, over a sample of the frames, without the odd stray pixel."""
        images = [self._camera.image(depth) for depth in self._samples]
        meters = np.concatenate([image.pixels[::2, ::2].ravel() * image.unit for image in images])
        meters = meters[np.isfinite(meters) & (meters > 0)]
        return (float(np.percentile(meters, 1)), float(np.percentile(meters, 99))) if meters.size else None

    def check(self) -> None:
        """Refuse a recording whose hand has an absurd size, or shows only under another unit."""
        super().check()
        lengths = (tracker.measured_length for tracker in self._trackers)
        length = next((length for length in lengths if length and not is_plausible_length(length)), None)
        length = length or (self._absurd_length if self._absurd_frames > self.tracked else None)
        if length is None and self._sure_frames < self.frames / 4:
            length = self._length_under_other_units()
        if length is not None and not is_plausible_length(length):
            unit = self._camera.image(self._samples[0]).unit
            raise HandfitError(
                f"The hand comes out {1000 * length:,.0f} mm long, but hands are {1000 * SHORTEST_HAND:.0f} to "
                f"{1000 * LONGEST_HAND:.0f} mm. The depth unit, {unit:g} m, is probably wrong: about "
                f"{unit * AVERAGE_LENGTH / length:.2g} would make it an adult's. Correct depth_scale or give "
                "`depth_scale=`. If the unit is right, check that the intrinsics are those of this stream, "
                "and not of the colour stream or the depth stream before alignment."
            )

    def _length_under_other_units(self) -> float | None:
        images = [depth * np.float32(self._camera.image(depth).unit) for depth in self._samples]
        needed = max(math.ceil(len(images) * (0.3 + self._sure_frames / self.frames)), min(2, len(images)))
        for mistake in _MISTAKES:
            hands = [DepthTracker(self._camera).update(image * mistake) for image in images]
            lengths = [hand.shape.hand_length / mistake for hand in hands if hand and hand.confidence > _SURE]
            if len(lengths) >= needed:
                return statistics.median(lengths)
        return None
