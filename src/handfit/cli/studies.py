"""`handfit study`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from handfit.cli import options

_NAMES = "subjects, width, electrodes, movements, saliency, transfer, layouts, convergence, history, start-ratio, noise"


Size = Literal["quick", "medium", "full"]


def study(
    name: Annotated[str, typer.Argument(help=_NAMES)],
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder. A study that was stopped there resumes.")],
    budget: Annotated[Size, typer.Option(case_sensitive=False, help="quick only shows that it runs.")] = "quick",
    folds: Annotated[int | None, typer.Option(min=1, help="Subjects or movements to leave out in turn.")] = None,
    samples: Annotated[int | None, typer.Option(min=1, help="For each network to learn from.")] = None,
    width: Annotated[float | None, typer.Option(min=0.1, max=2, help="Of the networks, against the paper's.")] = None,
    crowd: Annotated[
        int | None, typer.Option(min=50, max=400_000, help="Simulated hands for the default network.")
    ] = None,
    runs: Annotated[int | None, typer.Option(min=1, help="Of each depth method; 14 use every start.")] = None,
    frames: Annotated[int | None, typer.Option(min=1, help="In each run.")] = None,
    data: Annotated[Path | None, typer.Option(help="A data set, in place of simulated subjects.")] = None,
    controller: Annotated[list[Path] | None, typer.Option(help="A controller file. layouts takes several.")] = None,
    keep: Annotated[int | None, typer.Option(help="For layouts: how many electrodes to suggest.")] = None,
    cluster: options.Cluster = None,
    backend: Annotated[options.BackendName, typer.Option(case_sensitive=False)] = "cpu",
    seed: options.Seed = 0,
) -> None:
    """Run one of the papers' experiments, and write report.html and results.csv."""
    from handfit.cli.console import progress_bar, say
    from handfit.studies.catalogue import run_study
    from handfit.studies.study import BUDGETS, Budget

    given = options.taken_by(Budget, locals()) | {"default_samples": samples}
    changes: dict[str, Any] = {
        key: value for key, value in given.items() if value is not None and key not in ("name", "seed", "data")
    }
    changes |= {"name": f"{budget}, changed"} if changes else {}
    with progress_bar() as show:
        chosen = replace(BUDGETS[budget], seed=seed, device=backend, data=data, **changes)
        run_study(name.lower(), output, chosen, controller or [], keep, cluster, show)
    say(f"Wrote {output / 'report.html'} and {output / 'results.csv'}.")
