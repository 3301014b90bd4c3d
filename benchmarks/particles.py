"""The 2015 paper's tracker: the speed of its likelihood and of its three methods, on the paper's synthetic test."""

import timeit

import common  # noqa: F401

import numpy as np
import typer
from likelihood_reference import distance
from printing import print_row

from handfit import ParticleSettings
from handfit.hand.pose import center_of, heading_of
from handfit.studies.depth_studies import CAMERA, Trial, rendered, run_trial, true_poses, true_shape
from handfit.tracking.depth.crop import crop_around, cut
from handfit.tracking.depth.particle.hypotheses import PoseBatch, ShapeSpace, spheres_of
from handfit.tracking.depth.particle.likelihood import TILE, Tile
from handfit.tracking.depth.particle.scorer import ParticleScorer, new_rasterizer

METHODS = "hmf", "sop", "sft"


def speed(backend: str = "cpu") -> None:
    space, own, plain = ShapeSpace(shape := true_shape(0)), 0.0, 0.0
    scorer = ParticleScorer(new_rasterizer(ParticleSettings(backend, threads=1)), space)
    for pose in true_poses(shape)[:700:70]:
        depth, joints = rendered(shape, pose)
        crop = crop_around(center_of(joints), heading_of(joints), 0.14)
        observed = cut(CAMERA.image(depth), crop, TILE).depth
        scorer.set_tile(tile := Tile.of(crop, observed), 0)
        poses = PoseBatch(pose.basis[None], joints[None, 9], pose.angles[None]).rotated(crop.crop_from_camera)
        spheres = spheres_of(*poses, space.rigs(space.base), space.thumb_roll)[0].astype(float)
        many, names = poses.take(np.zeros(100, int)), globals() | locals()
        own += min(timeit.repeat("scorer(many, space.base)", number=1, repeat=20, globals=names | {"many": many})) / 100
        plain += min(timeit.repeat("distance(spheres, observed, tile.pitch)", number=1, repeat=20, globals=names))
        assert abs(scorer(poses, space.base)[0] - distance(spheres, observed, tile.pitch)) < 0.003
    print(f"A whole hand's likelihood: {1e5 * own:.1f} us, and {1e5 * plain:.0f} us in NumPy: {plain / own:.0f} times.")
    run_trial(Trial("sft", frames=2, settings=ParticleSettings(backend)))
    print_row(["threads", *(f"{method}, frames a second" for method in METHODS)], is_header=True)
    for threads in (1, 2):
        trials = (Trial(method, frames=300, settings=ParticleSettings(backend, threads=threads)) for method in METHODS)
        print_row([threads, *(round(300 / run_trial(trial).seconds) for trial in trials)])


if __name__ == "__main__":
    typer.run(speed)
