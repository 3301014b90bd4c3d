"""`handfit study`: from a study's name to its report."""

from collections.abc import Sequence
from pathlib import Path

from handfit.core.errors import HandfitError, require
from handfit.core.progress import Progress, no_progress
from handfit.studies import depth_studies
from handfit.studies.folds import StudyData, dataset_of
from handfit.studies.glossary import PAPER_2015, PAPER_2020
from handfit.studies.report import Context, write_report
from handfit.studies.study import Budget, Study, run_jobs
from handfit.tracking.capacitive.layout import Controller

DEPTH_STUDIES = "convergence", "history", "start-ratio", "noise"
CONTROLLER_STUDIES = "subjects", "width", "electrodes", "movements", "saliency", "transfer", "layouts"


def _study(name: str, budget: Budget, files: Sequence[Path], keep: int | None) -> tuple[Study, bool]:
    """With whether its data is simulated."""
    if name not in DEPTH_STUDIES + CONTROLLER_STUDIES:
        raise HandfitError(f"The studies are {', '.join(CONTROLLER_STUDIES + DEPTH_STUDIES)}, and not {name!r}.")
    if budget.data is not None and name in (*DEPTH_STUDIES, "layouts"):
        raise HandfitError(f"The {name} study simulates its own data. Leave out `data=`.")
    if name != "layouts" and (keep or len(files) > (name not in DEPTH_STUDIES and budget.data is None)):
        raise HandfitError(f"`keep=` and such controller files are not for the {name} study on this data.")
    if name in DEPTH_STUDIES:
        return getattr(depth_studies, name.replace("-", "_"))(budget), True
    require("train", "torch", "onnx")
    from handfit.studies import controller_studies

    controllers = {str(path): Controller.load(path) for path in files} or {"built-in": Controller.load()}
    if name == "layouts":
        return controller_studies.layouts(budget, controllers, keep), True
    source = StudyData.of(budget, next(iter(controllers.values())))
    return getattr(controller_studies, name)(budget, source), dataset_of(source).is_simulated


def _used_settings(name: str, budget: Budget) -> dict[str, object]:
    used = ["runs", "frames"] if name in DEPTH_STUDIES else ["folds", "width", "default_samples", "crowd"]
    if name not in (*DEPTH_STUDIES, "layouts"):
        used += ["samples", *(["data"] if budget.data else ["subjects", "take_samples"])]
    values = {key: getattr(budget, key) for key in [*used, "device", "seed"]}
    return values | ({"samples": "the paper's 70 epochs"} if "samples" in used and budget.samples is None else {})


def run_study(
    name: str,
    folder: Path,
    budget: Budget,
    controllers: Sequence[Path] = (),
    keep: int | None = None,
    cluster: str | None = None,
    progress: Progress = no_progress,
) -> None:
    """Write `report.html` and `results.csv`. Jobs that an earlier run into this folder finished are not run again."""
    study, is_simulated = _study(name, budget, controllers, keep)
    paper = PAPER_2015 if name in DEPTH_STUDIES else "" if name == "layouts" else PAPER_2020
    context = Context(paper, is_simulated, budget.name, _used_settings(name, budget))
    write_report(folder, study, context, run_jobs(study.jobs, folder / "jobs", cluster, progress))
