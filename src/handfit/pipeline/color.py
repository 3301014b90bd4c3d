"""Whether a run uses its source's colour, and what its summary says of that."""

from functools import cached_property
from typing import Any

from handfit.core.compiled import Array
from handfit.core.errors import HandfitError
from handfit.core.pictures import Picture, Rgbd, split
from handfit.tracking.color.networks import load_networks
from handfit.tracking.depth.color_guide import ColorUse

_FEW = 0.25  # the fraction of looks with a match, below which the summary asks why


class ColorChoice:
    """`wanted` is the user's word. With None, colour is used if it can be, and the summary says why if it cannot."""

    def __init__(self, source: Any, wanted: bool | None) -> None:
        self._wanted, self._obstacle = wanted, ""
        self._has_color = getattr(source, "has_color", False)  # an iterable shows it only as it is read
        if (wanted or self._has_color) and self.is_on and self._has_color:
            try:
                source.use_color()
            except HandfitError as error:
                self._give_up(error)
                self.is_on = False

    def _give_up(self, error: HandfitError) -> None:
        if self._wanted:
            raise error
        self._obstacle = str(error)

    @cached_property
    def is_on(self) -> bool:
        if self._wanted is None or self._wanted:
            try:
                load_networks()
                return True
            except HandfitError as error:
                self._give_up(error)
        return False

    def split(self, sample: Array | Rgbd) -> tuple[Array, Picture | None]:
        depth, picture = split(sample)
        self._has_color |= picture is not None
        return depth, picture if picture is not None and self.is_on else None

    def remarks(self, uses: list[ColorUse], frames: int) -> list[str]:
        if not self._has_color:
            return ["Colour was not used: the source has none."] * bool(self._wanted)
        if not self.is_on:
            return [f"The source's colour was not used. {self._obstacle}".strip()]
        given, looks, matches = uses[0].frames, sum(use.looks for use in uses), sum(use.matches for use in uses)
        if not given:
            return ["Colour was not used: no colour image has the time of a depth frame."] * bool(frames)
        agreement = (
            f": it agreed with the depth in {matches} of {looks} looks at the hand" if looks else " in the search"
        )
        remarks = [f"Colour was used{agreement}."]
        if matches < _FEW * looks:
            remarks.append(
                "Colour added little. The cause may be darkness, a glove, or a wrong registration or timing."
            )
        if given < frames:
            remarks.append(f"{frames - given} frames had no colour image.")
        if damaged := max(use.damaged for use in uses):
            remarks.append(f"{damaged} colour images could not be decoded, and were left out.")
        return remarks + [use.fault for use in uses if use.fault][:1]
