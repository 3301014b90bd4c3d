import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

from pathlib import Path

import pytest
from hypothesis import settings

from handfit import HandfitError
from handfit.simulate.recording import SimulatedRecording, Staging
from handfit.simulate.take import Script, SimulatedTake
from handfit.simulate.writers import write_labeled_depth, write_labeled_signals
from handfit.tracking.capacitive.layout import Controller
from handfit.tracking.color.networks import load_networks

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]
LONGEST = (
    "test_installation.py",
    "test_paired.py",
    "test_examples.py",
    "test_pages.py",
    "test_studies.py",
    "test_training.py",
    "test_kills.py",
)


def pytest_collection_modifyitems(items):
    """The longest files start first, so that no worker is left with one of them at the end."""
    items.sort(key=lambda item: item.path.name not in LONGEST)


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the evaluation data is not beside the checkout")
    return folder


@pytest.fixture(scope="session")
def controller():
    return Controller.load()


@pytest.fixture(scope="session")
def cylinder():
    return Controller.load(ROOT / "examples" / "cylinder.toml")


@pytest.fixture(scope="session")
def depth_folder(tmp_path_factory):
    """Twenty simulated frames with labels. Copy it before changing it."""
    folder, recording = tmp_path_factory.mktemp("depth"), SimulatedRecording(Staging(seed=3, frames=20))
    write_labeled_depth(folder, recording.camera, recording.frames())
    return folder


@pytest.fixture(scope="session")
def take(controller):
    return SimulatedTake(controller, Script(seed=4, frames=420))


@pytest.fixture(scope="session")
def take_folder(tmp_path_factory, take):
    folder = tmp_path_factory.mktemp("take")
    write_labeled_signals(folder, take)
    return folder


@pytest.fixture(scope="session")
def color_networks():
    try:
        load_networks()
    except HandfitError as error:
        pytest.skip(str(error))
