"""The experiments of Arimatsu and Mori (2020), and a comparison of layouts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from handfit.core.errors import HandfitError
from handfit.simulate.motion.movements import MOVEMENTS
from handfit.studies.controller_jobs import (
    Layout,
    Transfer,
    measure_fold,
    measure_layout,
    measure_saliency,
    measure_transfer,
)
from handfit.studies.folds import Fold, StudyData, merged_groups, names_to_hold_out
from handfit.studies.study import Budget, Claim, Job, Plot, Study
from handfit.tracking.capacitive.layout import Controller
from handfit.training.capacitive.controller_training import Plan

_COMPARED = "resnet", "hourglass", "default"
_DEFAULT = " Our default network learns from the same takes, and from a crowd of other simulated hands."
_THEIRS = "Joint error in mm, {}, on its authors' hardware and 12 people. It is not comparable with a simulation."


def _folds(budget: Budget, source: StudyData, networks: Sequence[str], field: str = "subject") -> Iterator[Fold]:
    for number, name in enumerate(names_to_hold_out(source, field, budget.folds)):
        for network in networks:
            samples, crowd = (budget.default_samples, budget.crowd) if network == "default" else (budget.samples, 0)
            yield Fold(source, field, name, network, budget.width, samples, crowd, budget.seed + number, budget.device)


def _job(fold: Fold, condition: str = "", function: Any = measure_fold) -> Job:
    return Job(fold.network, condition, fold.held_out, function, fold)


def _published(names: Sequence[str], *errors: Sequence[float]) -> dict[str, dict[str, float]]:
    """The ResNet's errors and the hourglass's, for each named condition."""
    return {network: dict(zip(names, row, strict=True)) for network, row in zip(_COMPARED, errors, strict=False)}


def _beats(text: str, lower: tuple[str, str], higher: tuple[str, str]) -> Claim:
    return Claim(text, "joint_error_mm", lower, higher)


def subjects(budget: Budget, source: StudyData) -> Study:
    jobs = [_job(fold) for fold in _folds(budget, source, ("resnet", "hourglass", "vgg", "curl", "default"))]
    plots = [Plot("curve", name, "threshold, mm") for name in ("pck", "frame_pck")]
    method = "Each fold is tested on one subject and trained on the others. curl gives one value for each finger."
    published = _published(("joints", "fingertips", "angles, degrees"), (11.02, 16.60, 11.33), (11.79, 17.81, 13.67))
    note = _THEIRS.format("from table 1 and the text")
    note += " Its angles include the knuckles; ours are the two outer bends."
    plots.append(Plot("curve", "validation_error_mm", "samples"))
    claims = [
        Claim(f"resnet's {noun} error is below hourglass's", measure, ("resnet", ""), ("hourglass", ""))
        for noun, measure in {"joint": "joint_error_mm", "fingertip": "tip_error_mm", "bend": "bend_error_deg"}.items()
    ]
    return Study("Unseen hands", method + _DEFAULT, jobs, plots, note, published, claims)


def width(budget: Budget, source: StudyData) -> Study:
    factors = {"half": 0.5, "normal": 1, "twice": 2}
    folds = [*_folds(budget, source, _COMPARED)]
    jobs = [_job(replace(fold, width=factor * fold.width), name) for name, factor in factors.items() for fold in folds]
    method = "One subject is left out, at half, once and twice the budget's width." + _DEFAULT
    published = _published([*factors], (11.26, 11.02, 10.84), (11.91, 11.79, 11.73))
    plots = [Plot("bars", "joint_error_mm", "width")]
    claims = [_beats(f"resnet beats hourglass at {n} width", ("resnet", n), ("hourglass", n)) for n in factors]
    claims += [_beats(f"{n} is better at twice than at half", (n, "twice"), (n, "half")) for n in _COMPARED[:2]]
    return Study("Width", method, jobs, plots, _THEIRS.format("from table 2"), published, claims)


def electrodes(budget: Budget, source: StudyData) -> Study:
    merges = {"all": (1, 1), "rows paired": (2, 1), "columns paired": (1, 2), "both paired": (2, 2)}
    names = {f"{name}: {len(set(merged_groups(source.controller, *merge)))}": merge for name, merge in merges.items()}
    folds = [*_folds(budget, source, _COMPARED)]
    jobs = [_job(replace(fold, merged=merge), name) for name, merge in names.items() for fold in folds]
    method = "One subject is left out. Neighbouring electrodes all read their mean, and the networks stay the same."
    published = _published(("62", "31", "34", "17"), (11.02, 13.51, 13.58, 16.35), (11.79, 13.25, 13.90, 15.63))
    plots = [Plot("bars", "joint_error_mm", "electrodes")]
    whole, *fewer = names
    claims = [
        _beats(f"{network} is better with all electrodes than with {name}", (network, whole), (network, name))
        for network in _COMPARED[:2]
        for name in fewer
    ]
    return Study("Fewer electrodes", method + _DEFAULT, jobs, plots, _THEIRS.format("from table 3"), published, claims)


def movements(budget: Budget, source: StudyData) -> Study:
    jobs = [_job(fold, fold.held_out) for fold in _folds(budget, source, _COMPARED, "movement")]
    resnet = 5.833, 11.51, 6.879, 7.641, 10.64, 5.187, 5.116, 8.611, 9.939, 7.482, 9.178
    hourglass = 7.046, 12.63, 8.961, 9.853, 11.59, 7.103, 7.142, 10.31, 11.61, 9.828, 11.84
    method = "Each fold is tested on one movement and trained on the others." + _DEFAULT
    method += " That crowd never performs the held-out movement, though its free motion passes through like poses."
    plots = [Plot("bars", "joint_error_mm", "movement left out")]
    published = _published(MOVEMENTS, resnet, hourglass)
    claims = [_beats("resnet beats hourglass on unseen movements", ("resnet", ""), ("hourglass", ""))]
    return Study("Unseen movements", method, jobs, plots, _THEIRS.format("from table 4"), published, claims)


def saliency(budget: Budget, source: StudyData) -> Study:
    jobs = [_job(fold, function=measure_saliency) for fold in _folds(budget, source, ("resnet", "default"))]
    method = "SmoothGrad on a subject who is left out: each input's fraction of the outputs' sensitivity."
    method += " The default network takes one sample at a time, so it has no fraction by frame."
    plots = [Plot("curve", "share_by_frame", "the frame's age, ms"), Plot("curve", "share_by_electrode", "electrode")]
    found = "It chose five frames by this method, and gives no figure."
    return Study("What the networks look at", method, jobs, plots, found)


def transfer(budget: Budget, source: StudyData) -> Study:
    controller = source.controller
    cover = controller.cover.model_copy(update={"thickness_mm": 0.6 * controller.cover.thickness_mm})
    turned = [e if e.is_on_top else e.model_copy(update={"angle_deg": e.place[0] + 12}) for e in controller.electrodes]
    changed = controller.model_copy(update={"cover": cover, "electrodes": tuple(turned)})
    earlier = StudyData(changed, budget.subjects, budget.take_samples, budget.seed + 1)
    jobs = [
        Job(f"{fold.network}, {start}", str(part), fold.held_out, measure_transfer, Transfer(fold, before, part))
        for part in (0.05, 0.25)
        for fold in _folds(budget, source, ("resnet", "default"))
        for start, before in (("from nothing", None), ("from the earlier model", earlier))
    ]
    method = "The earlier hardware has other simulated people, a thinner cover and electrodes turned by 12 degrees."
    method += " The new hardware gets a fraction of the training budget, and is tested on a subject who is left out."
    plots = [Plot("bars", "joint_error_mm", "fraction of the budget")]
    found = "It says that changed hardware needs new training, and gives no figure."
    return Study("Changed hardware", method, jobs, plots, found)


def layouts(budget: Budget, controllers: dict[str, Controller], keep: int | None) -> Study:
    fewest, most = (pick(len(each.names) for each in controllers.values()) for pick in (min, max))
    keep = max(fewest // 2, 2) if keep is None else keep
    if not 2 <= keep <= most:
        raise HandfitError(f"`keep=` is from 2 to {most}, the number of electrodes.")
    plan = Plan(width=budget.width, samples=budget.default_samples, device=budget.device)
    jobs = [
        Job(name, label, f"seed {seed}", measure_layout, Layout(each, count, replace(plan, seed=seed), budget.crowd))
        for name, each in controllers.items()
        for label, count in [("all electrodes", None), (f"best {keep}", keep)][: 1 + (keep < len(each.names))]
        for seed in range(budget.seed, budget.seed + min(budget.folds, 3))
    ]
    method = "The default network is trained on simulated hands for each layout, and tested on others."
    method += " A regression on the training hands chooses the best electrodes one by one, in the order to keep them."
    plots = [Plot("curve", "digit_error_mm", "digit"), Plot("bars", "joint_error_mm", "electrodes")]
    return Study("Layouts", method, jobs, plots)
