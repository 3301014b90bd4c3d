"""A study's results as one self-contained page and one table."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from handfit.io.export.pages import image_html, table_html, write_page, write_rows
from handfit.studies.glossary import MEASURES, METHODS, SETTINGS
from handfit.studies.study import Claim, Plot, Study, Value
from handfit.studies.verdicts import CONFIDENCE, judge

_CAVEATS = {
    "quick": "This is the quick budget. It only shows that the study runs: its numbers mean nothing.",
    "quick, changed": "It is the quick budget with changes. Check the settings below before you trust a verdict.",
}


class Context(NamedTuple):
    """How a study was run."""

    paper: str  # empty for a study of our own
    is_simulated: bool
    budget: str
    settings: dict[str, object]  # those of the budget that it used


def _grouped(values: Iterable[Value], along_curve: bool) -> dict[str, dict[str, list[float]]]:
    groups: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for value in values:
        line = f"{value.method}, {value.condition}" if along_curve and value.condition else value.method
        groups[line][value.at if along_curve else value.condition].append(value.value)
    return groups


def _picture(plot: Plot, values: Sequence[Value]) -> str:
    groups = _grouped((value for value in values if value.measure == plot.measure), plot.kind == "curve")
    labels = [*dict.fromkeys(label for group in groups.values() for label in group)]
    is_numeric = plot.kind != "bars" and all(label.replace(".", "").lstrip("-").isdigit() for label in labels)
    axes = (figure := Figure(figsize=(8.5, 3.4), layout="constrained")).subplots()
    for number, (name, group) in enumerate(groups.items()):
        places = np.array([float(label) if is_numeric else labels.index(label) for label in group])
        means, spreads = np.transpose([(np.mean(each), np.std(each)) for each in group.values()])
        name, width = " " + name.replace("$", r"\$"), 0.8 / len(groups)  # Matplotlib hides a name that starts with _
        if plot.kind == "bars":
            axes.bar(places - 0.4 + (number + 0.5) * width, means, width, yerr=spreads, label=name, ecolor="#555")
        else:
            (line,) = axes.plot(places, means, marker="o" if len(places) < 15 else "", label=name)
            axes.fill_between(places, means - spreads, means + spreads, color=line.get_color(), alpha=0.15, linewidth=0)
    if not is_numeric:
        style: dict[str, Any] = {"rotation": 90, "size": 7} if len(labels) > 6 else {"size": 10}
        axes.set_xticks(range(len(labels)), labels, **style, parse_math=False)
    axes.set(xlabel=plot.across, ylabel=MEASURES[plot.measure][0], ylim=(0, None))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right upper", frameon=False)
    return image_html(figure, plot.measure)


def _summaries(values: Sequence[Value], across: str) -> Iterable[str]:
    for measure in dict.fromkeys(value.measure for value in values if not value.at):
        groups = _grouped((value for value in values if value.measure == measure), False)
        cells = {
            method: {
                f"{across}: {name}" if name else "Mean": f"{np.mean(each):.2f} ± {np.std(each):.2f} (n={len(each)})"
                for name, each in group.items()
            }
            for method, group in groups.items()
        }
        yield f"<h3>{MEASURES[measure][0]}</h3>{table_html(cells, 'Method')}"


def _findings(claims: Sequence[Claim], values: Sequence[Value], is_token: bool) -> str:
    cells = {}
    for claim in claims:
        word, ratio, (low, high) = judge(claim, values)
        interval = f"{low:.2f} to {high:.2f}" if high < 1000 else "unknown"
        cells[claim.text] = {"Here": "cannot be told" if is_token else word, "Ratio": f"{ratio:.2f}"}
        cells[claim.text] |= {f"{CONFIDENCE:.0%} interval": interval, "Claimed": f"under {claim.factor:g}"}
    method = (
        "Each finding says that the ratio of two means is under a limit. The ratio is the geometric mean over the "
        "folds or runs. A finding holds if the whole interval is under the limit, and does not if all of it is over."
    )
    return f"<h2>Does it agree with the paper?</h2><p>{method}</p>{table_html(cells, 'The paper finds that')}"


def _definitions(study: Study, values: Sequence[Value]) -> str:
    methods = dict.fromkeys(value.method.split(",")[0] for value in values)
    measures = dict.fromkeys([*(value.measure for value in values if not value.at), *(p.measure for p in study.plots)])
    terms = [(name, METHODS[name]) for name in methods if name in METHODS] + [MEASURES[name] for name in measures]
    return f"<ul>{''.join(f'<li><b>{term}.</b> {escape(text)}</li>' for term, text in terms if text)}</ul>"


def _suggestions(values: Sequence[Value]) -> Iterable[str]:
    for name, places in _grouped((value for value in values if value.measure == "order_of_choice"), True).items():
        repeats, count = max(map(len, places.values())), int(max(map(max, places.values())))
        merits = {at: sum(chosen) + (repeats - len(chosen)) * (count + 1) for at, chosen in places.items()}
        best = ", ".join(sorted(merits, key=merits.__getitem__)[:count])
        yield f"<h3>Suggested: {escape(name)}</h3><p>{escape(best)}</p>"


def write_report(folder: Path, study: Study, context: Context, values: Sequence[Value]) -> None:
    origin = "simulated" if context.is_simulated else "recorded"
    write_rows(folder / "results.csv", [*Value._fields, "data"], ((*value, origin) for value in values))
    notice = f"The data is {origin}. {_CAVEATS.get(context.budget, '')}".strip()
    source = f"This repeats an experiment of {context.paper}." if context.paper else "This study is handfit's own."
    figures = (study.published or {}).items()
    published = {method: {name: f"{value:g}" for name, value in row.items()} for method, row in figures}
    settings = {SETTINGS[name]: {"Value": str(value)} for name, value in context.settings.items()}
    across = next((plot.across for plot in study.plots if plot.kind != "curve"), "")
    parts = [
        f'<p class="notice">{notice}</p><p>{escape(source)} {escape(study.method)}</p>',
        _definitions(study, values),
        _findings(study.claims, values, context.budget == "quick") if study.claims else "",
        "<h2>Our results</h2><p>The mean, and the standard deviation between folds or runs.</p>",
        *(_picture(plot, values) for plot in study.plots),
        *_summaries(values, across.capitalize()),
        *_suggestions(values),
        f"<h2>The paper's own results</h2><p>{escape(study.published_as)}</p>" if study.published_as else "",
        table_html(published, "Method") if published else "",
        f"<h2>Settings</h2>{table_html(settings, 'Setting')}",
    ]
    write_page(folder / "report.html", study.title, parts)
