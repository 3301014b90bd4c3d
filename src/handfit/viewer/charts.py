"""The panel's charts of a hand over time, as HTML. A frame without a hand is a gap, which viser's plots cannot draw."""

import numpy as np

from handfit.core.compiled import Array
from handfit.hand.pose import ANGLE_NAMES, MOVED_JOINTS
from handfit.hand.state import HandState
from handfit.viewer.timeline import severities

ANGLE_COLUMNS = tuple(f"{name}_deg" for name in ANGLE_NAMES)
_WIDTH, _HEIGHT = 300, 110
_KINDS = {"sure": "#6fb98f", "unsure": "#f0a830", "lost": "#d9403a"}


def boxed(html: str) -> str:
    return f'<div style="padding:.2em .8em;font-size:.8em">{html}</div>'


def _stretches(is_in: Array) -> list[slice]:
    edges = np.flatnonzero(np.diff(is_in, prepend=False, append=False)).tolist()
    return [*map(slice, edges[::2], edges[1::2], strict=True)]


def overview(side: str, confidences: Array, cursor: int) -> str:
    """A strip of the whole recording. Each of its columns shows the worst of its frames, so that no loss is hidden."""
    kinds = severities(confidences)
    count = min(len(kinds), _WIDTH)
    worst = np.maximum.reduceat(kinds, np.arange(count) * len(kinds) // count)
    bars = (
        f'<rect class="{name}" x="{each.start}" width="{each.stop - each.start}" height="1" fill="{color}"/>'
        for kind, (name, color) in enumerate(_KINDS.items())
        for each in _stretches(worst == kind)
    )
    x, totals = (cursor + 0.5) * count / len(kinds), np.bincount(kinds, minlength=3)
    legend = (
        f'<span style="color:{color}">■</span> {n} {name}'
        for n, (name, color) in zip(totals, _KINDS.items(), strict=True)
    )
    return boxed(
        f'<b>{side.title()} hand</b>, frames: {" ".join(legend)}<svg viewBox="0 0 {count} 1" width="100%" height="16" '
        f'preserveAspectRatio="none">{"".join(bars)}<path d="M{x:.2f} 0v1" stroke="#000" stroke-width="2" '
        'vector-effect="non-scaling-stroke"/></svg>'
    )


def angle_chart(times: Array, degrees: Array, sds: Array, cursor: int) -> str:
    """One angle with a band of one SD. `cursor` is a row."""
    if np.isnan(degrees).all():
        return boxed(f'<div style="height:{_HEIGHT}px">No such angle near this frame.</div>')
    sds = np.nan_to_num(sds)
    low, high = 10 * np.floor(np.nanmin(degrees - sds) / 10), 10 * np.floor(np.nanmax(degrees + sds) / 10 + 1)
    x = np.interp(times, [times[0], times[-1] + 1e-9], [30, _WIDTH - 2])

    def points(part: slice, values: Array, order: int = 1) -> str:
        y = np.interp(values[part], [low, high], [_HEIGHT - 14, 4])
        return " ".join(f"{a:.1f},{b:.1f}" for a, b in np.c_[x[part], y][::order])

    parts = [
        f'<polygon points="{points(each, degrees + sds)} {points(each, degrees - sds, -1)}" fill="#286ec833"/>'
        f'<polyline points="{points(each, degrees)}" fill="none" stroke="#286ec8" stroke-width="1.5"/>'
        for each in _stretches(np.isfinite(degrees))
    ]
    labels = {(0, 10): f"{high:.0f}°", (0, _HEIGHT - 14): f"{low:.0f}°", (30, _HEIGHT - 1): f"{times[0]:.1f} s"}
    labels[_WIDTH - 36, _HEIGHT - 1] = f"{times[-1]:.1f} s"
    parts += [f'<text x="{left}" y="{top}" font-size="9">{text}</text>' for (left, top), text in labels.items()]
    parts.append(f'<path d="M{x[cursor]:.1f} 0v{_HEIGHT - 12}" stroke="#000"/>')
    return boxed(f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" width="100%">{"".join(parts)}</svg>')


def reading(hand: HandState | None, angle: int) -> str:
    """One angle as the table has it."""
    if hand is None:
        return "no hand"
    if hand.is_missing[MOVED_JOINTS[angle]]:
        return "missing"
    degrees, sd = np.degrees([hand.pose.angles[angle], hand.angles_sd[ANGLE_NAMES[angle]]])
    return (
        f"{degrees:.1f}{f' ± {sd:.1f}' if sd >= 0 else ''}°, {'seen' if hand.seen[MOVED_JOINTS[angle]] else 'inferred'}"
    )


def angle_table(hand: HandState | None) -> str:
    rows = (f"<tr><td>{name}</td><td>{reading(hand, angle)}</td></tr>" for angle, name in enumerate(ANGLE_COLUMNS))
    return boxed(f'<table width="100%">{"".join(rows)}</table>')
