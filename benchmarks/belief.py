"""Fit the weights of `BeliefSettings` to simulated frames: `python benchmarks/belief.py`.

Run it whenever the depth networks or the fit change. It is a logistic regression on the tracks that single frames
start. The offset is then set so that one frame in a thousand gives a false hand.
"""

from concurrent.futures import ProcessPoolExecutor

import common  # noqa: F401

import numpy as np
import typer
from scipy.optimize import minimize

import handfit
from handfit.core.compiled import Array
from handfit.simulate.depth.random_scenes import Cast, empty_still, random_still
from handfit.simulate.distributions import log_uniform
from handfit.simulate.recording import DEFAULT_CAMERA
from handfit.tracking.depth.detector import detect_hands
from handfit.tracking.depth.settings import BARE_HAND
from handfit.training.depth.renders import cut_off, image_of, photograph

SEED, FRAMES_PER_CAST, FALSE_RATE = 77, 100, 0.001
HIT, MISS = 0.04, 0.13  # metres from a hand's centre, between which a track is neither right nor false


def random_frame(rng: np.random.Generator, cast: Cast) -> Array:
    """Three in ten have a person."""
    while True:
        has_person = rng.random() < 0.3
        still = (random_still if has_person else empty_still)(rng, cast, log_uniform(rng, 0.35, 1.5), 12, 0.4)
        aim = still.joints[0].mean(axis=0) if has_person else rng.choice(still.elsewhere)
        if (distance := float(np.linalg.norm(aim - still.eye))) > 0.25:
            focal = log_uniform(rng, *((260, 600) if has_person else (200, 450)))
            return photograph(rng, still, aim, distance / focal, "whole")


def examples(number: int) -> list[tuple[float, ...]]:
    """For each track: whether it is on a hand, and its signs."""
    rng, found = np.random.default_rng([SEED, number]), []
    cast, loop = Cast.random(rng, 2, 40, 0.1), handfit.DepthTracker(DEFAULT_CAMERA)._loop
    for _ in range(FRAMES_PER_CAST):
        sample = random_frame(rng, cast)
        image = cut_off(rng, sample) if rng.random() < 0.5 else image_of(sample)
        centers = [np.nanmean(joints, axis=0) for joints in sample["joints"] if np.isfinite(joints).any()]
        for detection in detect_hands(image, 0, BARE_HAND.detector)[:3]:
            track = detection.log_odds > BARE_HAND.start.min_log_odds and loop._initialize(image, 0, detection, None)
            if track and track.belief.log_odds > BARE_HAND.belief.hopeless:
                gap = min((np.linalg.norm(center - track.center) for center in centers), default=np.inf)
                found += [(gap < HIT, *track.belief.signs)] * (not HIT < gap < MISS)
    return found


def main(frames: int = 6000) -> None:
    with ProcessPoolExecutor() as pool:
        table = np.concatenate([*pool.map(examples, range(frames // FRAMES_PER_CAST))])
    is_hand, signs = table[:, 0] > 0, table[:, 1:]

    def cost(values: Array) -> float:
        return np.logaddexp(0, np.where(is_hand, -1, 1) * (signs @ values[1:] + values[0])).mean()

    weights = minimize(cost, np.zeros(table.shape[1])).x[1:]
    scores = signs @ weights
    threshold = np.sort(scores[~is_hand])[-1 - round(FALSE_RATE * frames)]
    print("weights =", ", ".join(f"{weight:.2f}" for weight in weights))
    print(f"offset = {BARE_HAND.belief.sure - threshold:.1f}")
    print(f"Of {is_hand.sum()} tracks on a hand, {(scores[is_hand] > threshold).mean():.0%} are believed at once.")


if __name__ == "__main__":
    typer.run(main)
