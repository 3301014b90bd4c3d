import numpy as np
import pytest
import torch
from support import error_mm

import handfit
from handfit import ControllerTracker, HandfitError
from handfit.core.inference import Network
from handfit.io.storage.dataset import Dataset, read_dataset, write_dataset
from handfit.simulate.population import crowd_take, subject_takes
from handfit.simulate.take import Script, SimulatedTake
from handfit.simulate.writers import write_labeled_signals
from handfit.tracking.capacitive.model import ControllerModel
from handfit.training.capacitive.controller_tasks import PaperTask
from handfit.training.capacitive.controller_training import Plan, train_controller
from handfit.training.capacitive.paper_networks import Hourglass, paper_network
from handfit.training.depth import make_models
from handfit.training.onnx_export import load_weights
from handfit.training.own_data import collect_dataset


@pytest.fixture(scope="module")
def crowd(cylinder):
    return Dataset(cylinder, [crowd_take(cylinder, 0, index) for index in range(60)], True)


@pytest.mark.parametrize(
    ("name", "width", "millions"),
    [
        ("resnet", 0.5, 2.8),
        ("resnet", 1, 11),
        ("resnet", 2, 44),
        ("hourglass", 0.5, 4),
        ("hourglass", 1, 16),
        ("hourglass", 2, 64),
        ("vgg", 1, 39),
    ],
)
def test_the_papers_networks_have_its_sizes(name, width, millions):
    network = paper_network(name, width, 18, 10)
    assert network(torch.zeros(2, 5, 18, 10)).shape == (2, 20, 3)
    assert sum(weight.numel() for weight in network.parameters()) / 1e6 == pytest.approx(millions, rel=0.1)


def test_a_latent_heatmap_points_at_its_peak_and_reads_the_depth_there():
    network, maps = Hourglass(0.05, 18, 10), torch.zeros(1, 40, 18, 10)
    maps[0, :20, 17, 3], maps[0, 20:, 17, 3] = 1, 0.03
    network.exit.register_forward_hook(lambda *_: maps)
    assert network(torch.zeros(1, 5, 18, 10))[0, 7].tolist() == pytest.approx([-1 / 3, 1, 0.03])


def test_the_papers_recipe(crowd):
    task = PaperTask(crowd.controller, crowd.takes, "resnet")
    optimizer_config = task.optimizer_config()
    (optimizer,) = optimizer_config.optimizers(torch.nn.Linear(1, 1))
    assert (task.batch_size, optimizer.defaults["lr"], optimizer.defaults["momentum"]) == (32, 0.03, 0.9)
    assert [optimizer_config.schedule(epoch, 70) for epoch in (1, 30, 31, 60, 61, 70)] == pytest.approx(
        [1, 1, 0.1, 0.1, 0.01, 0.01]
    )


def test_a_killed_run_resumes_to_the_same_model_which_can_start_another(crowd, controller, tmp_path):
    plan, steps = Plan(width=0.1, samples=25_000), []

    def killed(stage, step, *_):
        if step == 8:
            raise KeyboardInterrupt

    whole = train_controller(crowd, tmp_path / "whole.onnx", plan)
    with pytest.raises(KeyboardInterrupt):
        train_controller(crowd, tmp_path / "resumed.onnx", plan, killed)
    with pytest.raises(HandfitError, match="other data or options"):
        train_controller(crowd, tmp_path / "resumed.onnx", Plan(width=0.1, samples=25_000, seed=1))
    resumed = train_controller(crowd, tmp_path / "resumed.onnx", plan, lambda stage, step, *_: steps.append(step))
    assert steps[0] == 7
    assert resumed.history == whole.history
    assert whole.card.error_mm == min(error for _, error in whole.history)

    from handfit.training.capacitive.default_network import DefaultNetwork

    same, changed = DefaultNetwork(0.1, 4 * 12, torch.zeros(21, 3)), DefaultNetwork(0.1, 4 * 62, torch.zeros(21, 3))
    for network in (same, changed):
        load_weights(network, tmp_path / "whole.onnx")
    packed = torch.rand(1, sum(same.sizes))
    assert same(packed).detach().numpy() == pytest.approx(
        ControllerModel.load(tmp_path / "whole.onnx").network(packed.numpy())[0], rel=1e-3, abs=1e-4
    )
    assert torch.equal(same.answer.weight, changed.answer.weight)


def test_the_papers_network_trains_tracks_and_waits_for_an_open_hand(controller, tmp_path):
    takes = subject_takes(controller, 0, 0, samples=200)
    trained = train_controller(Dataset(controller, takes, True), tmp_path / "r.onnx", Plan("resnet", 0.125, 12_000))
    assert trained.card.error_mm < 0.7 * trained.mean_pose_error_mm
    take = takes[3]
    frames = list(handfit.track(list(zip(take.times, take.counts, strict=True)), model=tmp_path / "r.onnx"))
    assert error_mm(handfit.Poses.from_frames(frames).hand.joints, take.joints) < trained.mean_pose_error_mm
    tracker = ControllerTracker(model=tmp_path / "r.onnx")
    assert tracker.update(take.counts[take.counts.sum(axis=1).argmax()]) is None
    assert "open hand" in tracker.status


def test_a_data_set_reads_back_whole_and_damage_is_named(crowd, tmp_path):
    write_dataset(tmp_path, crowd.controller, [crowd.takes[:7], crowd.takes[7:9]], True)
    np.testing.assert_equal(
        [tuple(take) for take in read_dataset(tmp_path).takes], [tuple(take) for take in crowd.takes[:9]]
    )
    archive = tmp_path / "takes-0002.npz"
    archive.write_bytes(archive.read_bytes()[:-100])
    with pytest.raises(HandfitError, match=r"takes-0002\.npz is missing or damaged"):
        read_dataset(tmp_path)


def test_users_own_tables_of_either_hand_and_another_rate(controller, tmp_path):
    takes = [
        SimulatedTake(controller.for_hand(side), Script(seed, 120)) for seed, side in enumerate(["left", "right"] * 2)
    ]
    for number, take in enumerate(takes):
        write_labeled_signals(tmp_path / "own" / f"take{number}", take)
    labels = tmp_path / "own" / "take1" / "labels.csv"
    lines = labels.read_text().splitlines()
    labels.write_text("\n".join([lines[0], *lines[1::2], lines[-1]]))
    collect_dataset([tmp_path / "own"], tmp_path / "data", controller)
    stored = read_dataset(tmp_path / "data")
    assert [(take.is_held_out, take.starts_open) for take in stored.takes] == [(False, True)] * 3 + [(True, True)]
    for own, take in zip(stored.takes, takes, strict=True):
        assert error_mm(own.joints, take.holding.joints) < 0.1
        assert np.array_equal(own.counts, take.counts)


@pytest.mark.slow
def test_the_command_behind_the_shipped_depth_networks(tmp_path):
    make_models.main(tmp_path / "work", tmp_path, ["renders", "detector", "mining", "digits"], fraction=2e-9)
    assert Network(tmp_path / "detector.onnx")(np.zeros((1, 4, 48, 160), np.float32))[0].shape == (1, 8, 12, 40)
    assert Network(tmp_path / "keypoints.onnx")(np.zeros((1, 4, 96, 96), np.float32))[0].shape == (1, 21, 3)
    assert b"site-packages" not in (tmp_path / "keypoints.onnx").read_bytes()
