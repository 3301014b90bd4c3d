"""The page and the table of `handfit report`."""

from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from handfit.analysis.movement import aperture, measures, range_of_motion
from handfit.analysis.poses import Poses
from handfit.hand.pose import ANGLE_NAMES, DIGITS, FINGERS
from handfit.io.export.pages import image_html, table_html, write_page, write_rows

_COLORS = {"left": "#d55e00", "right": "#0072b2"}
_NOTICE = "None of these measures has been validated against a goniometer, or on patients."
_DEFINITIONS = {
    "Range": "From the 1st to the 99th percentile of the frames with a hand. Zero is the flat hand.",
    "SD": "The tracker's expected error of the angle in one frame.",
    "Seen": "The frames with a hand in which the sensor saw the joint. In the others it is inferred.",
    "Total active motion": "A digit's summed flexion at its most bent, less that at its straightest.",
    "Aperture": "From the skin of the thumb's tip to that of a fingertip.",
    "Tap": "An opening of thumb and index finger by at least 5 mm. It means little unless the task was to tap.",
    "Decrement": "The fall of a straight line through the taps' amplitudes, from the first to the last.",
}
_TABLES = {
    "Total active motion": DIGITS,
    "Aperture": [f"{finger}_aperture" for finger in FINGERS],
    "Tapping": ["index_tapping"],
    "Range of motion": ANGLE_NAMES,
}
_UNITS = {"deg": "\N{DEGREE SIGN}", "mm": "mm", "hz": "Hz", "percent": "%"}


class Section(NamedTuple):
    """One recording's part of a report."""

    rows: list[tuple[str, str, str, float]]  # as `measures` gives them
    html: str


def _heading(measure: str) -> str:
    name, _, unit = measure.rpartition("_")
    return f"{name.replace('_', ' ').replace('sd', 'SD')}, {_UNITS[unit]}" if name else measure


def _plot_ranges(axes: Axes, poses: Poses) -> None:
    ranges, height = range_of_motion(poses), 0.8 / len(poses.sides)
    axes.use_sticky_edges = False
    for number, side in enumerate(poses):
        own, places = ranges.xs(side), np.arange(len(ANGLE_NAMES)) - 0.4 + (number + 0.5) * height
        colors = [(_COLORS[side], 0.25 + 0.0075 * percent) for percent in own["seen_percent"]]
        axes.barh(places, own["range_deg"], height, own["least_deg"], color=colors)
    axes.set_yticks(range(len(ANGLE_NAMES)), [name.replace("_", " ") for name in ANGLE_NAMES], size=8)
    axes.axvline(0, color="#888", linewidth=0.8)
    axes.set(xlabel="range, degrees; paler where it was seen less", ylim=(len(ANGLE_NAMES) - 0.4, -0.6))


def _picture(poses: Poses) -> str:
    figure = Figure(figsize=(8.5, 6), layout="constrained")
    ranges, course = figure.subplots(2, height_ratios=(2.3, 1))
    _plot_ranges(ranges, poses)
    has_times = np.isfinite(poses.time_s).all()
    for side in poses:
        across = poses.time_s - poses.time_s[0] if has_times else poses.frame
        course.plot(across, 1000 * aperture(poses, side), color=_COLORS[side], linewidth=1, label=side)
    course.set(xlabel="seconds" if has_times else "frame", ylabel="thumb to index, mm", ylim=(0, None))
    for axes in (ranges, course):
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right upper", frameon=False)
    return image_html(figure, "The range of each angle, and the aperture of thumb and index finger over time")


def _tables(table: pd.DataFrame, sides: Sequence[str]) -> Iterator[str]:
    for title, names in _TABLES.items():
        cells = dict[str, dict[str, str]]()
        for name in names:
            for side, _, measure, value in table[table["name"] == name].itertuples(index=False):
                label = name.replace("_", " ") + f", {side}" * (len(sides) > 1)
                cells.setdefault(label, {})[_heading(measure)] = f"{value:z.{int(measure.endswith(('hz', 'mm')))}f}"
        yield f"<h3>{title}</h3>{table_html(cells)}"


def section_of(poses: Poses, remarks: Sequence[str]) -> Section:
    table = measures(poses)
    found = [f"The {side} hand is in {poses[side].found.sum():,} of {len(poses):,} frames." for side in poses]
    missing = table[(table["measure"] == "missing_percent") & table["side"].isin(poses.sides)]
    for side, digit, _, percent in missing.itertuples(index=False):
        name = digit if digit == "thumb" else f"{digit} finger"
        found.append(f"The {side} {name} is missing in {percent:.0f}% of that hand's frames.")
    parts = [f"<p>{escape(' '.join([*found, *remarks]))}</p>", _picture(poses), *_tables(table, poses.sides)]
    return Section([*table.itertuples(index=False, name=None)], "\n".join(parts))


def _overview(sections: dict[str, Section]) -> str:
    wanted = {("hand", "found_percent"): "found, %", ("index_tapping", "rate_hz"): "taps, Hz"}
    wanted |= {(digit, "total_active_motion_deg"): digit for digit in DIGITS}
    cells = dict[str, dict[str, str]]()
    for recording, section in sections.items():
        for side, name, measure, value in section.rows:
            if column := wanted.get((name, measure)):
                cells.setdefault(f"{recording}, {side}", {})[column] = f"{value:z.{int(measure == 'rate_hz')}f}"
    return f"<h2>Overview</h2><p>The digits' columns are total active motion, in degrees.</p>{table_html(cells)}"


def write_report(folder: Path, sections: dict[str, Section], failures: dict[str, str]) -> None:
    rows = ((name, *key, round(value, 3)) for name, section in sections.items() for *key, value in section.rows)
    write_rows(folder / "measures.csv", ["recording", "side", "name", "measure", "value"], rows)
    failed = "".join(f"<li><b>{escape(name)}</b>: {escape(reason)}</li>" for name, reason in failures.items())
    terms = "".join(f"<li><b>{term}.</b> {escape(meaning)}</li>" for term, meaning in _DEFINITIONS.items())
    parts = [f'<p class="notice">{_NOTICE}</p>', f"<h2>Not measured</h2><ul>{failed}</ul>" * bool(failed)]
    parts += [_overview(sections), *(f"<h2>{escape(name)}</h2>{section.html}" for name, section in sections.items())]
    write_page(folder / "report.html", "Hand movement", [*parts, f"<h2>Definitions</h2><ul>{terms}</ul>"])
