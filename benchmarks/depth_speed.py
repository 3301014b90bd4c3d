"""`DepthTracker.update` against MediaPipe Hands, on the same frames and the same core.

python benchmarks/depth_speed.py DATA PEER/bin/python, with PEER as in `peer.py`
"""

import time
from pathlib import Path

from common import Samples, labeled_recordings, pin_to_one_core

import numpy as np
import typer
from peer import run_mediapipe
from printing import print_row
from scipy.ndimage import gaussian_filter

import handfit
from handfit.core.compiled import Array

SKIN = np.array([224, 172, 140])


def as_skin(camera: handfit.Camera, depth: Array, joints: Array) -> Array:
    """The hand alone, cut out with the labels' help, as a lit surface."""
    meters, (v, u) = depth * np.float32(camera.depth_scale), np.indices(depth.shape)
    points = np.stack([(u - camera.cx) / camera.fx * meters, (v - camera.cy) / camera.fy * meters, meters], axis=-1)
    center = joints.mean(axis=0)
    is_hand = np.linalg.norm(points - center, axis=-1) < np.linalg.norm(joints - center, axis=1).max() + 0.03
    smooth = gaussian_filter(meters * is_hand, 1) / np.maximum(gaussian_filter(is_hand.astype(float), 1), 1e-6)
    slopes = np.hypot(*np.gradient(smooth)) * camera.fx / np.nan_to_num(center[2], nan=1)
    return np.where(is_hand[..., None], (0.35 + 0.65 / np.hypot(1, slopes))[..., None] * SKIN, 40).astype(np.uint8)


def own_seconds(camera: handfit.Camera, source: Samples) -> list[float]:
    tracker, seconds = handfit.DepthTracker(camera), []
    for time_s, depth in source:
        began = time.perf_counter()
        tracker.update(depth, time_s)
        seconds.append(time.perf_counter() - began)
    return seconds


def row(name: str, own: list[float], peer: list[float], found: int) -> list[object]:
    means = 1000 * np.mean(own), 1000 * np.mean(peer)
    return [name, means[0], 1000 * np.percentile(own, 99), means[1], f"{found / len(peer):.0%}", means[1] / means[0]]


def main(data: Path, peer_python: Path) -> None:
    pin_to_one_core()
    print_row(["recording", "handfit ms", "99th percentile", "MediaPipe ms", "it found", "ratio"], is_header=True)
    all_own, all_peer, all_found = [], [], 0
    for name, camera, source, labels in labeled_recordings(data):
        # A frame without a row of labels, in which the hand is half in view, takes the next row's.
        joints = labels.hand.joints[np.searchsorted(labels.frame, range(len(source))).clip(max=len(labels.frame) - 1)]
        pictures = [as_skin(camera, depth, each) for (_, depth), each in zip(source, joints, strict=True)]
        peer = run_mediapipe(peer_python, pictures)
        found = sum(map(bool, peer["landmarks"]))
        if not all_own:
            own_seconds(camera, source)  # compiles
        own = own_seconds(camera, source)
        print_row(row(name, own, peer["seconds"], found))
        all_own, all_peer, all_found = all_own + own, all_peer + peer["seconds"], all_found + found
    print_row(row("all", all_own, all_peer, all_found))


if __name__ == "__main__":
    typer.run(main)
