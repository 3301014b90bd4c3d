"""The panel's plot of the hand's measurements as they converge."""

from collections import deque
from typing import Any

import numpy as np
import viser

from handfit.hand.pose import SIDES, Side
from handfit.hand.profile import Profile

_MOST_PROFILES = 600


class ShapePlot:
    def __init__(self, gui: viser.GuiApi) -> None:
        self._table = gui.add_markdown("")
        edges = [{"label": label, "stroke": "#9db8dc", "width": 1} for label in ("+1 SD", "-1 SD")]
        series: Any = {"label": "frames"}, {"label": "hand length, mm", "stroke": "#286ec8", "width": 2}, *edges
        style: dict[str, Any] = {"scales": {"x": {"time": False}}, "legend": {"live": False}, "height": 150}
        self._plot = gui.add_uplot(
            (np.zeros(1),) * 4, series, bands=({"series": (2, 3), "fill": "#286ec822"},), **style
        )
        self._histories = {side: deque[tuple[float, ...]](maxlen=_MOST_PROFILES) for side in SIDES}
        self._profiles: dict[Side, Profile] = {}
        self._shown: object = ()

    def note(self, side: Side, frames: int, profile: Profile) -> None:
        """From the tracker's thread."""
        self._profiles[side] = profile
        self._histories[side].append(
            (frames, 1000 * profile.shape.hand_length, 1000 * profile.uncertainties["hand_length"])
        )

    def show(self, side: Side) -> None:
        history = [*self._histories[side].copy()]
        if (latest := (side, history[-1][0] if history else None)) == self._shown:
            return
        self._shown, self._plot.visible = latest, bool(history)
        if not history:
            self._table.content = f"No {side} hand has been measured yet."
            return
        (frames, lengths, sds), profile = np.array(history).T, self._profiles[side]
        self._plot.data = frames.copy(), lengths.copy(), lengths + sds, lengths - sds
        spreads = profile.uncertainties
        cells = [
            f"{name.replace('_', ' ')} **{1000 * meters:.1f}** ±\N{NO-BREAK SPACE}{1000 * spreads[name]:.1f}"
            for name, meters in profile.measurements.items()
        ]
        cells += [f"{digit} **missing**" for digit in profile.missing_digits]
        self._table.content = f"{side.title()}: {', '.join(cells)} mm"
