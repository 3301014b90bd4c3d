"""The controls with which a recording is reviewed: where it went wrong, stepping, and each angle."""

import time
from typing import Any

import numpy as np

from handfit.core.compiled import Array
from handfit.hand.pose import SIDES, Side
from handfit.viewer.charts import ANGLE_COLUMNS, angle_chart, angle_table, overview, reading
from handfit.viewer.playback import Playback
from handfit.viewer.server import Server
from handfit.viewer.timeline import Timeline, next_problem

_PLOTTED = 120  # frames on each side of the one that is shown
_SETTLING = 0.5  # seconds after a seek, by when the browser has had every older position
_MOVES = {"« Problem": (-1, True), "‹ Step": (-1, False), "Step ›": (1, False), "Problem »": (1, True)}  # noqa: RUF001


class ReviewPanel:
    def __init__(self, server: Server, timeline: Timeline, playback: Playback) -> None:
        self._timeline, self._playback, gui = timeline, playback, server.gui
        self._play: Any = gui.add_checkbox("Play", True)
        self._slider: Any = gui.add_slider("Frame", 0, 1, 1, 0, hint="Its number in the table. The arrow keys step.")
        self._overview = gui.add_html("")
        self._moves = gui.add_button_group(
            "Go to", tuple(_MOVES), hint="A problem is a stretch of lost or unsure frames."
        )
        self._side: Any = gui.add_dropdown("Hand", SIDES)
        self._confidence: Any = gui.add_text("Confidence", "", disabled=True)
        with gui.add_folder("Joint angles"):
            self._angle: Any = gui.add_dropdown("Angle", ANGLE_COLUMNS, initial_value="index_pip_flexion_deg")
            self._reading: Any = gui.add_text("Reading", "", disabled=True)
            self._chart = gui.add_html("")
        with gui.add_folder("Every angle", expand_by_default=False):
            self._table = gui.add_html("")
        self._sought_at: float | None = None
        server.on_input(self._play, lambda is_on: setattr(playback, "is_playing", is_on))
        server.on_input(self._slider, self._on_slide)
        server.on_input(self._moves, self._on_move)

    @property
    def side(self) -> Side:
        """The one that is chosen, or else the only one that has appeared."""
        sides: list[Side] = self._timeline.sides
        return self._side.value if len(sides) != 1 else sides[0]

    def _column(self, name: str) -> tuple[int, Array]:
        start = self._playback.start
        return start, self._timeline.column(name, start, self._playback.end)

    def _on_slide(self, index: float) -> None:
        """A table's numbers may have gaps, so the step is on to the next one in the direction of the move."""
        start, indices = self._column("index")
        number = int(np.searchsorted(indices, index))
        is_back = number < len(indices) and index < indices[number] and start + number <= self._playback.cursor
        self._playback.seek(start + number - is_back)
        self._sought_at = time.monotonic()

    def _on_move(self, label: str) -> None:
        (step, is_to_problem), cursor = _MOVES[label], self._playback.cursor
        start, confidences = self._column("confidence")
        problem = next_problem(confidences[:, SIDES.index(self.side)], cursor - start, step)
        self._playback.seek(cursor + step if not is_to_problem else cursor if problem is None else start + problem)

    def _draw_position(self, indices: Array, index: int) -> None:
        self._play.value = self._playback.is_playing
        self._slider.min, self._slider.max = int(indices[0]), int(max(indices[-1], indices[0] + 1))
        if self._sought_at is not None:
            if time.monotonic() - self._sought_at < _SETTLING:
                return
            # A position that was on its way may have overwritten the user's, and viser sends only a changed value.
            self._sought_at, self._slider.value = None, index + 1
        self._slider.value = index

    def draw(self) -> None:
        line, side, cursor = self._timeline, self.side, self._playback.cursor
        (start, indices), slot, frame = self._column("index"), SIDES.index(side), line[cursor].frame
        cursor, end = max(cursor, start), start + len(indices)
        self._draw_position(indices, frame.index)
        confidences = line.column("confidence", start, end)
        strips = (overview(each, confidences[:, SIDES.index(each)], cursor - start) for each in line.sides or [side])
        self._overview.content = "".join(strips)
        self._side.value, self._side.disabled = side, len(line.sides) < 2
        hand, angle = (
            next((each for each in frame.hands if each.side == side), None),
            ANGLE_COLUMNS.index(self._angle.value),
        )
        self._confidence.value = f"{hand.confidence:.2f}" if hand else f"no {side} hand"
        self._reading.value, self._table.content = reading(hand, angle), angle_table(hand)
        first, last = max(cursor - _PLOTTED, start), min(cursor + _PLOTTED + 1, end)
        degrees, sds = (line.column(name, first, last)[:, slot, angle] for name in ("degrees", "sds"))
        times = line.column("time_s", first, last) - line.column("time_s", start, start + 1)
        self._chart.content = angle_chart(times, degrees, sds, cursor - first)
