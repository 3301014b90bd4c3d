"""Simulated data sets: many hands that each move briefly, or a few subjects under the paper's protocol."""

from functools import cache

import numpy as np

from handfit.core.compiled import Array
from handfit.hand.shape import Shape
from handfit.io.storage.dataset import Take
from handfit.simulate.capacitive.electronics import counts_of, with_faults
from handfit.simulate.capacitive.fast_model import Constants, FastCapacitance
from handfit.simulate.motion.movements import FREE, MOVEMENTS, UNUSUAL
from handfit.simulate.take import Holding, Motion, Person, holding
from handfit.tracking.capacitive.layout import Controller

BRIEF_SAMPLES = 48
_BRIEF_PERIODS = 0.1, 0.4  # seconds; samples closer than this would be nearly the same example
_VALIDATION_EVERY = 40
PAPER_SAMPLES = 862  # in a take, so that 12 subjects give the paper's 455,000 frames
_PAPER_REPEATS = 4
_CROWD, _SUBJECTS = 1, 2  # streams of random numbers, apart from that of `simulate controller`

_fast_model = cache(FastCapacitance)


def take_of(
    held: Holding, counts: Array, person: Person, subject: str, movement: str, is_held_out: bool = False
) -> Take:
    joints, weights = held.joints.astype(np.float32), np.ones(held.joints.shape[:2], np.float16)
    shape = person.shape.values
    return Take(held.times, counts.astype(np.float32), joints, weights, shape, subject, movement, True, is_held_out)


def _inexact_farads(rng: np.random.Generator, controller: Controller, spheres: Array) -> Array:
    """The fast model, made wrong by about as much as it differs from the solver, so that no network trusts it fully."""
    looseness = rng.uniform(0.2, 1.2)
    constants = Constants(*np.array(Constants()) * np.exp(rng.normal(0, 0.15 * looseness, len(Constants()))))
    farads = _fast_model(controller)(spheres, constants)
    count, distance = farads.shape[1], -np.log(farads.clip(min=1e-15) / farads.max())
    # The error of an electrode depends on how near the flesh is, and on the pose, which is felt by all of them.
    by_distance = rng.normal(0, 0.06, count) * np.sin(0.6 * distance + rng.uniform(0, 2 * np.pi, count))
    phases = distance @ rng.normal(0, 0.9 / np.sqrt(count), (count, count)) + rng.uniform(0, 2 * np.pi, count)
    by_pose = 0.09 * np.sin(phases)
    return np.asarray(farads * np.exp(looseness * (by_distance + by_pose * (distance / 2).clip(max=1))))


def crowd_take(
    controller: Controller, seed: int, index: int, shape: Shape | None = None, motion: Motion | None = None
) -> Take:
    """One of any number of different hands, a little more varied than adults are, on a unit that may have faults.

    With `shape` it is that hand, and with `motion` it plays that from a random moment on.
    """
    rng = np.random.default_rng([seed, _CROWD, index])
    person = Person.random(rng, rng.uniform(0.14, 0.235) if rng.random() < 0.2 else None, variety=1.1)
    person = person if shape is None else person._replace(shape=shape)
    movement = str(rng.choice([FREE, UNUSUAL, rng.choice(MOVEMENTS)], p=[0.38, 0.3, 0.32]))
    times = np.arange(BRIEF_SAMPLES) * rng.uniform(*_BRIEF_PERIODS)
    starts_open = bool(rng.random() < 0.7) or motion is not None
    played = motion and motion._replace(angles=np.roll(motion.angles, rng.integers(len(motion.times)), axis=0))
    held = holding(rng, controller, person, played or movement, times, starts_open)
    farads = _inexact_farads(rng, controller, held.spheres)
    counts = with_faults(rng, controller, counts_of(rng, controller, times, farads))
    take = take_of(held, counts, person, f"hand{index}", movement, index % _VALIDATION_EVERY == 0)
    return take._replace(starts_open=starts_open)


def subject_takes(controller: Controller, seed: int, index: int, samples: int = PAPER_SAMPLES) -> list[Take]:
    """Four takes of each movement, each with a new grip. The last is for validation."""
    rng = np.random.default_rng([seed, _SUBJECTS, index])
    person, times = Person.random(rng), np.arange(samples) / controller.converter.rate_hz
    takes = []
    for movement in MOVEMENTS:
        for repeat in range(1, _PAPER_REPEATS + 1):
            held = holding(rng, controller, person, movement, times)
            counts = counts_of(rng, controller, times, _fast_model(controller)(held.spheres))
            takes.append(take_of(held, counts, person, f"subject{index}", movement, repeat == _PAPER_REPEATS))
    return takes
