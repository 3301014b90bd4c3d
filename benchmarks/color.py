"""Tracking with colour, against depth alone and against MediaPipe, on simulated RGB-D sequences.

python benchmarks/color.py accuracy PEER/bin/python     with PEER as in `peer.py`
python benchmarks/color.py speed PEER/bin/python [FOLDER...]
python benchmarks/color.py phantoms
python benchmarks/color.py convention

No setting was chosen on the seeds from `FIRST_SEED` on.
"""

import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from common import pin_to_one_core

import numpy as np
import typer
from depth_hard import CAMERA
from peer import run_mediapipe
from printing import print_row
from unseen_rooms import frames_of

import handfit
from handfit.core.compiled import Array
from handfit.hand.pose import SIDES
from handfit.simulate.depth.sensor import SENSORS, Sensor
from handfit.simulate.recording import DEFAULT_CAMERA, SimulatedRecording, Staging
from handfit.tracking.color.landmarks import ANCHORS, estimate_landmarks, view_around
from handfit.tracking.color.view import color_image

COLOR = handfit.ColorCamera(fx=600, fy=600, cx=319.5, cy=239.5, width=640, height=480, translation=(0.015, 0, 0))
RGBD = CAMERA.model_copy(update={"color": COLOR})
STEREO = {"sensor": SENSORS["stereo"]}
SEQUENCES: dict[str, dict[str, Any]] = {
    "Holding": {"holds": True},
    "Holding, first person": {"holds": True, "first_person": True},
    "Holding, stereo": STEREO | {"holds": True},
    "Holding, stereo, at 0.9 m": STEREO | {"holds": True, "distance": 0.9},
    "On a desk, stereo": STEREO | {"touches": "desk"},
    "On a desk, stereo, at 0.9 m": STEREO | {"touches": "desk", "distance": 0.9},
}
FAULTS = {
    "with colour": lambda pictures: pictures,
    "black": lambda pictures: [0 * each for each in pictures],
    "shuffled": lambda pictures: [pictures[index] for index in np.random.default_rng(0).permutation(len(pictures))],
    "30 pixels off": lambda pictures: [np.roll(each, 30, axis=1) for each in pictures],
}
FIRST_SEED = 5000
SKIN_DEPTH = 0.009
app = typer.Typer()


def rendered(seed: int, frames: int, **options: Any) -> list[handfit.Frame]:
    options = {"sensor": Sensor.random(np.random.default_rng(seed)), "person": "skinned", "props": 4} | options
    recording = SimulatedRecording(Staging(seed, frames, SIDES[seed % 2], camera=RGBD, color=True, **options))
    return [recording.frame(index) for index in range(frames)]


def lifted_by_depth(depth: Array, landmarks: list[list[float]] | None) -> Array:
    """Each landmark lies under the skin that is measured at it. One on a hole or on the background takes the median."""
    if landmarks is None:
        return np.full((21, 3), np.nan)
    v, u = np.nonzero(depth)
    cloud = np.c_[(u - RGBD.cx) / RGBD.fx, (v - RGBD.cy) / RGBD.fy, np.ones(len(u))] * depth[v, u, None] / 1000
    cloud = COLOR.color_from_depth.apply(cloud)
    pixels, wanted = COLOR.intrinsics.project(cloud), np.multiply(landmarks, (COLOR.width, COLOR.height)) - 0.5
    near = (cloud[np.abs(pixels - pixel).max(axis=1) < 4, 2] for pixel in wanted)
    depths = np.array([np.percentile(each, 25) if len(each) else np.inf for each in near])
    usual = np.median(depths[np.isfinite(depths)]) if np.isfinite(depths).any() else np.nan
    depths = np.where(np.abs(depths - usual) < 0.08, depths, usual) + SKIN_DEPTH
    rays = np.c_[(wanted - (COLOR.cx, COLOR.cy)) / (COLOR.fx, COLOR.fy), np.ones(21)]
    return COLOR.color_from_depth.inverse.apply(rays * depths[:, None])


def errors_mm(peer_python: Path, frames: int, job: tuple[int, dict[str, Any]]) -> Array:
    """(depth alone | MediaPipe | each of the faults, frame). NaN where no hand is found."""
    labels = rendered(job[0], frames, **job[1])
    pictures, truth = [frame.color for frame in labels], handfit.Poses.from_frames(labels).hand

    def tracked(colors: list[Any]) -> Array:
        images = [(frame.time_s, frame.depth, color) for frame, color in zip(labels, colors, strict=True)]
        return handfit.track(images, camera=RGBD, hand=SIDES[job[0] % 2]).collect()[SIDES[job[0] % 2]].joints

    found = run_mediapipe(peer_python, pictures)["landmarks"]
    peer = [lifted_by_depth(frame.depth, each) for frame, each in zip(labels, found, strict=True)]
    joints = np.array([tracked([None] * frames), peer, *(tracked(fault(pictures)) for fault in FAULTS.values())])
    return 1000 * np.linalg.norm(joints - truth.joints, axis=-1)[..., 1:].mean(axis=-1)[:, truth.found]


@app.command()
def accuracy(peer_python: Path, people: int = 6, frames: int = 60) -> None:
    """The mean joint error in mm. A frame costs at most 100, which is also the cost of a missed one."""
    print_row(["sequence", "depth alone", "MediaPipe", *FAULTS], is_header=True)
    everything = []
    with ProcessPoolExecutor() as pool:
        for number, (name, options) in enumerate(SEQUENCES.items()):
            jobs = [(FIRST_SEED + 100 * number + person, options) for person in range(people)]
            everything.append(np.hstack([*pool.map(partial(errors_mm, peer_python, frames), jobs)]))
            print_row([name, *np.fmin(everything[-1], 100).mean(axis=1)])
    errors = np.hstack(everything)
    print_row(["all", *np.fmin(errors, 100).mean(axis=1)])
    print_row(["where all find it", *errors[:, (errors < 100).all(axis=0)].mean(axis=1)])
    print_row(["found", *(f"{each:.1%}" for each in (errors < 100).mean(axis=1))])


@app.command()
def speed(peer_python: Path, folders: Annotated[list[Path] | None, typer.Argument()] = None) -> None:
    """CPU milliseconds for a frame, over all threads, on one core. `folders` are recordings with colour."""
    pin_to_one_core()
    sources = {
        name: (RGBD, rendered(FIRST_SEED, 120, **options)) for name, options in ({"Bare": {}} | SEQUENCES).items()
    }
    for folder in folders or []:
        run = handfit.track(folder, color=True, single_pass=True)
        sources[folder.name] = run.pipeline.trackers[0].camera, list(run)
    print_row(["sequence", "depth alone", "with colour", "MediaPipe", "ratio"], is_header=True)
    rows = []
    for name, (camera, frames) in sources.items():
        pictures, row = [frame.color for frame in frames], []
        for colors in [pictures] * (not rows) + [[None] * len(frames), pictures]:  # the first pass compiles
            tracker, began = handfit.DepthTracker(camera), time.process_time()
            for frame, color in zip(frames, colors, strict=True):
                tracker.update(frame.depth, frame.time_s, color=color)
            row.append(1000 * (time.process_time() - began) / len(frames))
        rows.append([*row[-2:], 1000 * np.mean(run_mediapipe(peer_python, pictures)["cpu_seconds"])])
        print_row([name, *rows[-1], rows[-1][1] / rows[-1][2]])
    print_row(["mean", *(means := np.mean(rows, axis=0)), means[1] / means[2]])


def _phantoms(seed: int) -> list[bool]:
    picture = SimulatedRecording(Staging(seed, 1, person="skinned", color=True)).frame(0).color
    images, trackers = list(frames_of(seed, 5)), [handfit.DepthTracker(DEFAULT_CAMERA) for _ in range(2)]
    return [
        any(each.update(depth, color=color) for depth in images)
        for each, color in zip(trackers, (None, picture), strict=True)
    ]


@app.command()
def phantoms(rooms: int = 200) -> None:
    """Cluttered rooms without a hand, each given the colour image of another scene that has one."""
    with ProcessPoolExecutor() as pool:
        alone, with_color = np.sum([*pool.map(_phantoms, range(FIRST_SEED, FIRST_SEED + rooms))], axis=0)
    print(
        f"A hand is reported in {alone} of {rooms} rooms from depth alone, and in {with_color} with the wrong colour."
    )


@app.command()
def convention(people: int = 200) -> None:
    """What is left to add to each landmark's factor in `tracking/color/landmarks.py`, by a robust regression."""
    misses, bones = [], []
    for seed in range(people):
        (frame,) = rendered(seed, 1, **[{}, *SEQUENCES.values()][seed % 7] | {"sensor": Sensor()})
        image, joints = color_image(frame.color, RGBD, False), frame.hands[0].joints
        if (found := estimate_landmarks(image, view_around(image, joints))).presence > 0.8:
            misses.append((found.view.project(joints) - found.places) * joints[:, 2].mean())
            bones.append((found.places - found.places[ANCHORS]) * joints[:, 2].mean())
    weights = np.ones((len(misses), 21))
    for _ in range(10):
        factors = (weights * np.vecdot(misses, bones)).sum(axis=0) / (weights * np.vecdot(bones, bones)).sum(axis=0)
        weights = 1 / (1 + (np.linalg.norm(misses - factors[:, None] * bones, axis=2) / 0.006) ** 2)
    print(factors.round(2).tolist())


if __name__ == "__main__":
    app()
