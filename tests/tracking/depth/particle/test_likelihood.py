import os
import subprocess
import sys

import likelihood_reference
import numpy as np
import pytest
from numba import cuda

from handfit import DepthTracker, HandfitError, ParticleSettings
from handfit.hand.pose import center_of, heading_of
from handfit.hand.shape import Shape
from handfit.hand.surface import CONES, SPHERE_BONE, rig_of
from handfit.studies.depth_studies import CAMERA, rendered, true_poses
from handfit.tracking.depth.crop import crop_around, cut
from handfit.tracking.depth.particle.hypotheses import PoseBatch, perturb, spheres_of
from handfit.tracking.depth.particle.likelihood import TILE, RenderBatch, Tile, distances
from handfit.tracking.depth.particle.scorer import WHOLE_HAND, CpuRasterizer

SHAPE = Shape.average()


def scene(frame, steps):
    """Hypotheses that lie `steps` from the truth, with the observed depths and their tile."""
    pose, rig = true_poses(SHAPE)[frame], rig_of(SHAPE)
    depth, joints = rendered(SHAPE, pose)
    crop = crop_around(center_of(joints), heading_of(joints), 0.13)
    observed = cut(CAMERA.image(depth), crop, TILE).depth
    poses = PoseBatch.of(pose, rig).rotated(crop.crop_from_camera).take(np.zeros(len(steps), int))
    perturb(*poses, steps)
    slots = np.zeros(len(steps), int)
    return (
        RenderBatch(spheres_of(*poses, rig.spheres[None], rig.thumb_roll), slots, slots, WHOLE_HAND),
        observed,
        Tile.of(crop, observed),
    )


def random_steps(count):
    spreads = np.linspace(0, 1, count)[:, None] ** 2 * np.r_[[0.06] * 3, [0.6] * 23]
    return spreads * np.random.default_rng(0).standard_normal((count, 26))


def cpu_sums(batch, tile, threads=1):
    rasterizer = CpuRasterizer(1, threads)
    rasterizer.store(0, tile)
    return rasterizer.sums(batch)


@pytest.mark.parametrize("frame", [0, 250, 600])
def test_agrees_with_the_numpy_reference(frame):
    batch, observed, tile = scene(frame, random_steps(30))
    expected = [likelihood_reference.distance(spheres.astype(float), observed, tile.pitch) for spheres in batch.spheres]
    assert distances(cpu_sums(batch, tile)) == pytest.approx(expected, abs=0.003)
    assert expected[0] < 0.15 < 0.7 < max(expected)


def test_threads_and_partial_redrawing_change_nothing():
    steps = random_steps(90) * (np.arange(26) // 2 == 5)
    steps[45:, 0] = 0.01
    batch, _, tile = scene(100, steps)
    index_finger = np.isin(SPHERE_BONE[CONES], [4, 5, 6]).any(axis=1)
    whole = cpu_sums(batch, tile)
    assert len(np.unique(whole, axis=0)) > 40
    for threads in (1, 2, 7):
        assert np.array_equal(
            cpu_sums(batch._replace(families=np.arange(90) // 45, moving=index_finger), tile, threads), whole
        )


_ON_CUDA = """
import sys, numpy as np
from handfit.tracking.depth.particle.cuda import CudaRasterizer
from handfit.tracking.depth.particle.likelihood import RenderBatch, Tile
given, scorer = np.load(sys.argv[1]), CudaRasterizer(2)
scorer.store(1, Tile(given["tile"], float(given["pitch"])))
np.save(sys.argv[2], scorer.sums(RenderBatch(given["spheres"], np.ones(len(given["spheres"]), int), None, None)))
"""


@pytest.mark.parametrize("simulated", ["1", "0"])
def test_cuda_agrees_with_the_cpu(tmp_path, simulated):
    if simulated == "0" and not cuda.is_available():
        pytest.skip("there is no CUDA GPU")
    batch, _, tile = scene(250, random_steps(4 if simulated == "1" else 200))
    np.savez(tmp_path / "in.npz", spheres=batch.spheres, tile=tile.depth, pitch=tile.pitch)
    command = [sys.executable, "-c", _ON_CUDA, tmp_path / "in.npz", tmp_path / "out.npy"]
    subprocess.run(command, env=os.environ | {"NUMBA_ENABLE_CUDASIM": simulated}, check=True)
    assert distances(np.load(tmp_path / "out.npy")) == pytest.approx(distances(cpu_sums(batch, tile)), abs=0.003)


@pytest.mark.skipif(cuda.is_available(), reason="there is a CUDA GPU")
def test_asking_for_cuda_without_a_gpu():
    with pytest.raises(HandfitError, match="No CUDA GPU"):
        DepthTracker(CAMERA, method="sft", particles=ParticleSettings("cuda"))
