"""Fit the weights of `ErrorSettings` to simulated recordings: `python benchmarks/error_model.py`.

Run it whenever the depth networks or the fit change. It maximises the likelihood of the real errors.
"""

from concurrent.futures import ProcessPoolExecutor

import common  # noqa: F401

import numpy as np
import typer
from depth_hard import SEQUENCES
from scipy.optimize import minimize

import handfit
from handfit.core.compiled import Array
from handfit.hand.kinematics import forward_kinematics
from handfit.hand.pose import SIDES
from handfit.simulate.depth.sensor import Sensor
from handfit.simulate.recording import SimulatedRecording, Staging
from handfit.tracking.depth.error_model import error_signs

FIRST_SEED = 3000


def examples(seed: int, frames: int, **options: object) -> list[tuple[Array, ...]]:
    """For each frame of a second pass: the joints' and the angles' signs of error, and their squared errors."""
    side, sensor = SIDES[seed % 2], Sensor.random(np.random.default_rng(seed))
    recording = SimulatedRecording(Staging(seed, frames, side, **({"sensor": sensor} | options)))
    labels, tracker, found = list(recording.frames()), handfit.DepthTracker(recording.camera, hand=side), []
    for frame in labels:
        tracker.update(frame.depth)
    tracker = tracker.restarted()
    for frame in labels:
        if (hand := tracker.update(frame.depth)) and frame.hands:
            track, truth = tracker._loop.track, frame.hands[0]
            fit, posed = track.hypothesis.fit, forward_kinematics(track.shapes.rig, hand.pose)
            signs = error_signs(track.hypothesis, fit, fit.under(fit.measurements.prior)[1], posed, hand.seen)
            errors = ((hand.joints - truth.joints) ** 2).sum(axis=1), (hand.pose.angles - truth.pose.angles) ** 2
            found.append((*signs, *errors))
    return found


def likeliest_weights(signs: Array, squared_errors: Array) -> Array:
    units = np.median(squared_errors) / signs.mean(axis=(0, 1))

    def cost(logarithms: Array) -> float:
        variances = signs @ (units * np.exp(logarithms))
        return (np.log(variances) + squared_errors / variances).mean()

    return np.sqrt(units * np.exp(minimize(cost, -np.ones(len(units))).x))


def main(people: int = 3, frames: int = 100) -> None:
    stagings = enumerate([*SEQUENCES.values()] * people, FIRST_SEED)
    with ProcessPoolExecutor() as pool:
        runs = [pool.submit(examples, seed, frames, **options) for seed, options in stagings]
    found = [each for run in runs for each in run.result()]
    by_joint, by_angle, joint_errors, angle_errors = map(np.array, zip(*found, strict=True))
    for name, pair in {"joints": (by_joint, joint_errors), "angles": (by_angle, angle_errors)}.items():
        print(f"{name} =", ", ".join(f"{weight:.2g}" for weight in likeliest_weights(*pair)))


if __name__ == "__main__":
    typer.run(main)
