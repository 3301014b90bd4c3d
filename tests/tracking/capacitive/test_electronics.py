"""Faults of real electronics, and the converters that makers use. Every figure here is from simulation."""

import numpy as np
import pytest
from support import ROOT, error_mm

import handfit
from handfit import Controller, ControllerTracker, HandfitError
from handfit.simulate.capacitive.electronics import counts_of
from handfit.simulate.capacitive.fast_model import FastCapacitance
from handfit.simulate.take import Script, SimulatedTake
from handfit.tracking.capacitive.conditioning import Conditioner

IDLE, FF = 12000, 16  # the built-in controller's counts


@pytest.fixture(scope="module")
def takes(controller):
    return [SimulatedTake(controller, Script(seed, 450, rate_hz=30)) for seed in (51, 52, 53)]


def tracked(take, counts, **options):
    return handfit.track(list(zip(take.times, np.rint(counts), strict=True)), **options)


def mean_error(takes, spoil=lambda times, counts: counts, **options):
    runs = (tracked(take, spoil(take.times[:, None], take.counts), **options) for take in takes)
    return np.mean(
        [error_mm(run.collect().hand.joints, take.holding.joints) for run, take in zip(runs, takes, strict=True)]
    )


@pytest.fixture(scope="module")
def clean(takes):
    return mean_error(takes)


FAULTS = {
    "a low first sample": (lambda t, counts: counts - 80 * FF * (t == 0), 1.05),
    "a dip of a few electrodes": (lambda t, counts: counts - 300 * FF * (t == 7) * (np.arange(62) % 5 == 0), 1.05),
    "a step up": (lambda t, counts: counts + 120 * FF * (t > 5), 1.3),
    "a step down": (lambda t, counts: counts - 30 * FF * (t > 9), 1.3),
    "cooling": (lambda t, counts: counts - 3 * FF * t, 1.3),
    "noise": (lambda t, counts: np.random.default_rng(0).normal(counts, 4 * FF), 1.6),
    "hum that beats slowly": (lambda t, counts: counts + 15 * FF * np.sin(2 * np.pi * 59.9 * t), 1.3),
    "cross-talk": (lambda t, counts: counts + 0.02 * np.roll(counts - IDLE, 1, axis=1), 1.3),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_costs_little(takes, clean, fault):
    assert mean_error(takes, FAULTS[fault][0]) < FAULTS[fault][1] * clean


def test_noise_that_the_file_does_not_state_is_averaged_and_a_touch_is_not_delayed(controller):
    times, signals = np.arange(300) / 100, np.zeros((300, 62))
    signals[:, 5], signals[250:, 7] = 100, 800
    noisy = np.random.default_rng(0).normal(signals, 6)
    features = Conditioner(controller).recording(times, IDLE + FF * noisy)[:, 62:124]
    read = 30 * np.expm1(1.2 * (features + 1))
    assert read[150:250, 5].std() < 0.6 * noisy[150:250, 5].std()
    assert read[250, 7] == pytest.approx(noisy[250, 7], rel=0.01)


@pytest.mark.parametrize("shift_ff", [-400, 190, 1500])
def test_an_empty_controller_has_no_hand_at_any_idle_level(shift_ff):
    rng, tracker = np.random.default_rng(0), ControllerTracker()
    idle = IDLE + FF * (shift_ff + rng.normal(0, 15, 62))
    assert not any(tracker.update(rng.normal(idle, 8)) for _ in range(60))
    assert tracker.status == "no hand is on the controller"


def test_counts_that_fall_are_named_and_once_declared_are_tracked(takes, controller, clean):
    with pytest.raises(HandfitError, match="counts fall on touch"):
        tracked(takes[0], 62000 - takes[0].counts).collect()
    converter = controller.converter.model_dump() | {"idle_counts": 50000, "counts_per_pf": -16000}
    falling = Controller(**controller.model_dump() | {"converter": converter})
    assert mean_error(takes, lambda t, counts: 62000 - counts, controller=falling) == pytest.approx(clean, rel=0.01)


def test_channels_in_another_order_are_named_and_not_trusted(takes):
    for order, is_right in ((np.arange(62), True), (np.arange(62)[::-1], False), (np.roll(np.arange(62), 12), False)):
        run = tracked(takes[0], takes[0].counts[:, order])
        confidence = run.collect().hand.confidence.mean()
        assert confidence > 0.6 if is_right else confidence < 0.3
        assert any("do not look like" in remark for remark in run.summary.remarks()) != is_right


def test_a_still_hand_stays_where_it_is_for_ten_minutes(takes, controller):
    gains = []
    for take in takes:
        samples, tracker = np.r_[0:450:3, [449] * 1500], ControllerTracker()
        times = np.r_[take.times[::3], 15 + 0.4 * np.arange(1500)]
        farads = FastCapacitance(controller)(take.holding.spheres)[samples]
        counts = counts_of(np.random.default_rng(0), controller, times, farads)
        joints = np.array([tracker.update(*sample).joints for sample in zip(counts, times, strict=True)])
        gains.append(
            error_mm(joints[-25:], take.holding.joints[-1]) - error_mm(joints[155:180], take.holding.joints[-1])
        )
    assert np.mean(gains) < 1


@pytest.mark.parametrize(
    ("chip", "counts_at", "picofarads"),
    [
        ("mpr121", lambda farads: 1024 * 56e-6 * 1e-6 / (farads * 3.3), 25),
        ("fdc2214", lambda farads: 2**28 / (2 * 43.4e6) / (2 * np.pi * np.sqrt(18e-6 * farads)), 53),
    ],
)
def test_a_response_curve_follows_its_data_sheets_formula(chip, counts_at, picofarads):
    controller = Controller.load(ROOT / f"examples/{chip}/{chip}.toml")
    added = np.linspace(0, 6000, len(controller.names))
    counts = counts_at(1e-12 * picofarads + 1e-15 * added)
    counts *= controller.converter.idle_counts / counts[0]  # the file rounds it
    assert counts[0] == pytest.approx(counts_at(1e-12 * picofarads), rel=0.01)
    assert controller.femtofarads(counts) == pytest.approx(added, rel=0.01, abs=0.01)
    assert controller.counts_for(added) == pytest.approx(counts, rel=0.003)


@pytest.mark.parametrize("change", [{"counts_per_pf": 0}, {"response": "reciprocal"}, {"bits": 33}])
def test_an_impossible_converter_is_refused(controller, change):
    with pytest.raises(HandfitError, match=r"counts_per_pf|bits"):
        Controller(**controller.model_dump() | {"converter": controller.converter.model_dump() | change})
