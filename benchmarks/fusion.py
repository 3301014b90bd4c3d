"""Labelling, calibration and fusion, on unseen simulated people with their own units' gains and a clock offset."""

import tempfile
import time
from pathlib import Path

import common  # noqa: F401

import numpy as np
import typer
from controller import CONTROLLER
from marker_simulation import capture, map_text, write_motive
from printing import print_row

import handfit
from handfit.core.compiled import Array
from handfit.io.depth.reader import Overrides
from handfit.io.iterables import IterableSource
from handfit.io.mocap.markers import MarkerMap
from handfit.io.storage.dataset import Dataset
from handfit.pipeline.run import Run
from handfit.simulate.paired import CameraSetup, PairedTake
from handfit.simulate.take import Script, SimulatedTake
from handfit.tracking.capacitive.model import shipped_model
from handfit.training.capacitive.calibration import calibrate, with_combined_shape
from handfit.training.capacitive.controller_training import Plan, train_controller
from handfit.training.labeling import label_with_camera, marker_frames
from handfit.training.own_data import split_for_validation
from handfit.training.results import LabelingResult

# Six random adults, and the 1st percentile of women and the 99th of men in ANSUR II.
PEOPLE = dict.fromkeys(range(101, 109)) | {103: 0.158, 104: 0.216}
OFFSET, LATENCY = 0.237, 0.1


def error_mm(joints: Array, truth: Array) -> float:
    return float(np.nan_to_num(1000 * np.linalg.norm(joints[:, -20:] - truth[:, -20:], axis=-1), nan=100).mean())


def new_grips(seed: int) -> list[SimulatedTake]:
    """The same person and unit on other days."""
    return [
        SimulatedTake(CONTROLLER, Script(seed, 600, PEOPLE[seed], movement, day=day))
        for day, movement in enumerate(["free", "all"] * 2, 1)
    ]


def pinch_error_mm(joints: Array, truth: Array) -> float:
    """Over the tenth of the frames in which the thumb and the index finger are closest."""
    gaps, true_gaps = (1000 * np.linalg.norm(each[:, 4] - each[:, 8], axis=1) for each in (joints, truth))
    return float(np.abs(gaps - true_gaps)[true_gaps < np.percentile(true_gaps, 10)].mean())


def timed(run: Run) -> tuple[Array, float]:
    joints = run.collect().hand.joints
    return joints, run.tracking_seconds


def live(take: PairedTake, shown: list[handfit.Frame], **options: float) -> tuple[Array, float | None]:
    """The fused joints when each frame arrives LATENCY late, and the latency that the tracker then believes."""
    tracker, waiting, joints = handfit.FusedTracker(take.camera, **options), shown[::-1], []
    for time_s, counts in take.signals:
        while waiting and (arrival := waiting[-1].time_s - OFFSET + LATENCY) <= time_s:
            tracker.see(waiting.pop().depth, arrival)
        joints.append(tracker.update(counts, time_s).joints)
    return np.array(joints), tracker.latency


def measure_person(seed: int, work: Path, seconds: int) -> tuple[LabelingResult, SimulatedTake]:
    take = PairedTake(CONTROLLER, Script(seed, 60 * seconds, PEOPLE[seed], "all"), CameraSetup(OFFSET))
    shown, own_truth = list(take.frames()), take.signals.holding.joints
    truth = handfit.Poses.from_frames(take.labels()).hand.joints
    depth = IterableSource.of_depth([(frame.time_s, frame.depth) for frame in shown], Overrides(take.camera))
    began = time.perf_counter()
    labeled = with_combined_shape(shipped_model(), CONTROLLER, label_with_camera(depth, take.signals, CONTROLLER))
    calibrate(shipped_model(), CONTROLLER, labeled.take, work / "personal.onnx")
    row = {
        "hand mm": round(1000 * take.signals.person.shape.hand_length),
        "calibration s": round(time.perf_counter() - began),
    }
    row["offset ms"] = 1000 * (labeled.clock_offset + OFFSET)

    labels = handfit.Poses.from_frames(labeled.frames).hand
    misses = 1000 * np.linalg.norm(labels.joints - own_truth[take.samples_seen], axis=-1)
    row["seen labels"] = misses[labels.seen].mean()
    row["fraction of visible"] = labels.seen[handfit.Poses.from_frames(shown).hand.seen].mean()

    tests = new_grips(seed)
    test_truth = np.concatenate([each.holding.joints for each in tests])
    profile = {"profile": labeled.profile}
    for name, options in {
        "shipped": {},
        "profile": profile,
        "calibrated": profile | {"model": work / "personal.onnx"},
    }.items():
        joints = np.concatenate([handfit.track(each, **options).collect().hand.joints for each in tests])
        row[name] = error_mm(joints, test_truth)
    row["pinch"] = pinch_error_mm(joints, test_truth)

    (alone, alone_seconds), (fused, fused_seconds) = (
        timed(handfit.track(depth, **options)) for options in ({"controller": CONTROLLER}, {"signals": take.signals})
    )
    row |= {"camera": error_mm(alone, truth[take.samples_seen]), "fused": error_mm(fused, truth)}
    row["controller"] = error_mm(handfit.track(take.signals).collect().hand.joints, own_truth)
    row["time, fused / camera"] = fused_seconds / alone_seconds
    (joints, latency), (late, _) = live(take, shown), live(take, shown, latency=0)
    placed = np.isfinite(joints[:, 0, 0] + late[:, 0, 0])
    row |= {"live": error_mm(joints[placed], truth[placed]), "left late": error_mm(late[placed], truth[placed])}
    row["latency ms"] = 1000 * (latency - LATENCY)

    short = SimulatedTake(CONTROLLER, Script(seed, 600, PEOPLE[seed]))
    write_motive(work / "markers.csv", capture(short, seed))
    (work / "map.toml").write_text(map_text("right"))
    frames = marker_frames(work / "markers.csv", MarkerMap.load(work / "map.toml"))
    fitted = handfit.Poses.from_frames(frames).hand.joints
    row["markers"] = error_mm(*(each[np.isfinite(fitted[:, 0, 0])] for each in (fitted, short.holding.joints)))
    if seed == min(PEOPLE):
        print_row([*row], is_header=True)
    print_row([*row.values()])
    return labeled, take.signals


def compare_labels(people: list[tuple[LabelingResult, SimulatedTake]], work: Path) -> None:
    camera = [labeled.take for labeled, _ in people]
    exact = [
        own._replace(
            joints=take.holding.joints[np.searchsorted(take.times, own.times)],
            weights=1 + 0 * own.weights,
            shape=take.person.shape.values,
        )
        for own, (_, take) in zip(camera, people, strict=True)
    ]
    tests = [take for seed in PEOPLE for take in new_grips(seed)]
    for name, takes in (("camera", camera), ("exact", exact)):
        parts = [part for batch in split_for_validation(takes, 1) for part in batch]
        train_controller(Dataset(CONTROLLER, parts, True), work / f"{name}.onnx", Plan(width=0.5, samples=500_000))
        errors = [
            error_mm(handfit.track(take, model=work / f"{name}.onnx").collect().hand.joints, take.holding.joints)
            for take in tests
        ]
        print(f"Trained from nothing on {name} labels, tested on new grips: {np.mean(errors):.2f} mm")


def main(seconds: int = 56) -> None:
    """Errors are in millimetres."""
    with tempfile.TemporaryDirectory() as scratch:
        compare_labels([measure_person(seed, Path(scratch), seconds) for seed in PEOPLE], Path(scratch))


if __name__ == "__main__":
    typer.run(main)
