"""Smoothing, stated errors and impaired hands: `python benchmarks/measurement.py [--data DATA]`.

Without DATA, only the simulated figures are given. No setting was chosen on these seeds.
"""

from pathlib import Path

import common  # noqa: F401

import numpy as np
import typer
from depth_hard import SKINNED
from impaired_hands import DEFORMITIES, tapping, with_fixed_angles
from printing import print_row

import handfit
from handfit import HandPoses
from handfit.core.compiled import Array
from handfit.hand.pose import DIGIT_JOINTS, DIGITS, MOVED_JOINTS, SIDES
from handfit.simulate.depth.sensor import Sensor
from handfit.simulate.recording import SimulatedRecording, Staging
from handfit.simulate.take import Motion

FIRST_SEED = 5000
OUTER_ANGLES = np.arange(20).reshape(5, 4)[:, 2:]


def bends(joints: Array) -> Array:
    """(frame, 5, 2) radians, unsigned, at the two outer joints of each digit. Labels have no other angles."""
    bones = np.diff(joints[:, DIGIT_JOINTS], axis=2)
    bones /= np.linalg.norm(bones, axis=-1, keepdims=True)
    return np.arccos(np.vecdot(bones[:, :, :-1], bones[:, :, 1:]).clip(-1, 1))


def scores(hand: HandPoses, truth: Array) -> list[float]:
    """The mean joint error, the worst joint's bend error, the range's error, and real over stated errors."""
    distances, own, true = np.linalg.norm(hand.joints - truth, axis=-1)[:, 1:], bends(hand.joints), bends(truth)
    ranges = [np.ptp(np.nanpercentile(each, [1, 99], axis=0), axis=0) for each in (own, true)]
    ratios = distances / hand.joints_sd[:, 1:], (own - true) / hand.angles_sd[:, OUTER_ANGLES]
    angles = np.nanmean(np.abs(own - true), axis=0).max(), np.abs(ranges[0] - ranges[1]).mean()
    return [1000 * np.nanmean(distances), *np.degrees(angles), *(np.sqrt(np.nanmean(each**2)) for each in ratios)]


def report_recordings(data: Path) -> None:
    heads = [
        "error",
        "smoothed",
        "worst bend",
        "range error",
        "smoothed",
        "joint ratio",
        "angle ratio",
        "lengths in 2 SD",
    ]
    print_row(["recording", *heads], is_header=True)
    for path in sorted([*data.glob("labels/mesh-*.csv"), *data.glob("labels/scene-*.csv")]):
        labels = handfit.load_poses(path)
        name = path.stem.removesuffix("-left").removesuffix("-right") if "two" in path.stem else path.stem
        runs = [handfit.track(data / "depth" / name, hand=labels.sides[0], smooth=smooth) for smooth in (False, True)]
        hands = [run.collect().hand for run in runs]
        truth = np.full_like(hands[0].joints, np.nan)
        truth[labels.frame] = labels.hand.joints
        plain, smooth = (scores(hand, truth) for hand in hands)
        profile = runs[0].profile
        # The labels end at the tips' centres, so the lengths are compared without the tips' radii.
        lengths = np.nanmedian(np.linalg.norm(np.diff(truth[:, DIGIT_JOINTS], axis=2), axis=-1), axis=0).sum(axis=1)
        misses = np.abs(profile.shape.bone_lengths.sum(axis=1) - lengths)
        within = f"{(misses < 2 * np.array([*profile.uncertainties.values()])[2:]).sum()} of 5"
        print_row([path.stem, plain[0], smooth[0], *plain[1:3], smooth[2], *plain[3:], within])


def tracked(seed: int, motion: Motion, smooth: bool = False) -> tuple[HandPoses, HandPoses]:
    recording = SimulatedRecording(Staging(seed, len(motion.times), SIDES[seed % 2], motion=motion, **SKINNED))
    labels = list(recording.frames())
    run = handfit.track([(frame.time_s, frame.depth) for frame in labels], camera=recording.camera, smooth=smooth)
    return run.collect().hand, handfit.Poses.from_frames(labels).hand


def report_simulation(people: int, frames: int) -> None:
    seeds = range(FIRST_SEED, FIRST_SEED + people)
    print_row(["simulated", "degrees off where seen: mean", "worst person"], is_header=True)
    for name, degrees in DEFORMITIES.items():
        columns, misses = [handfit.ANGLE_NAMES.index(angle) for angle in degrees], []
        for seed in seeds:
            hand, _ = tracked(seed, with_fixed_angles(degrees, seed, frames))
            read = np.nanmedian(np.where(hand.seen[:, MOVED_JOINTS], hand.angles, np.nan)[:, columns], axis=0)
            misses.append(np.abs(np.degrees(read) - [*degrees.values()]).max())
        print_row([name, np.mean(misses), max(misses)])
    kept = []
    for seed in seeds:
        hands = tracked(seed, tapping(120), smooth=True)
        gaps = [np.linalg.norm(hand.joint("index_tip") - hand.joint("thumb_tip"), axis=1) for hand in hands]
        own, true = (abs(np.fft.rfft(each)[20]) for each in gaps)
        kept.append(own / true)
    print(
        f"A simulated tap at 5 Hz keeps {np.mean(kept):.0%} of its amplitude when smoothed, {min(kept):.0%} at least."
    )


def report_missing_digits(people: int, frames: int) -> None:
    """Each person is also tracked with all five."""
    found = wrong = 0
    for seed, digit in enumerate(DIGITS * people, FIRST_SEED + 100):
        for lacks in (digit, None):
            sensor = Sensor.random(np.random.default_rng(seed))
            staging = Staging(seed, frames, SIDES[seed % 2], sensor=sensor, missing_digit=lacks, person="skinned")
            hand = handfit.track([*SimulatedRecording(staging)], camera=staging.camera).collect().hand
            fractions = dict(zip(DIGITS, hand.missing[hand.found].mean(axis=0), strict=True))
            found, wrong = found + (fractions.pop(lacks, 0) > 0.9), wrong + any(fractions.values())
    print(f"{found} of {5 * people} simulated missing digits are reported in over 90% of the frames.")
    print(f"In {wrong} of {10 * people} recordings a digit that is there is reported as missing.")


def main(data: Path | None = None, people: int = 4, frames: int = 300) -> None:
    if data is not None:
        report_recordings(data)
    if people:
        report_simulation(people, frames)
        report_missing_digits(people, frames // 2)


if __name__ == "__main__":
    typer.run(main)
