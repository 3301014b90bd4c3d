"""Random scenes through random sensors, stored with their labels to train the depth networks on."""

from enum import IntEnum
from typing import Literal

import numpy as np
from scipy.ndimage import zoom

from handfit.core.compiled import Array, kernel
from handfit.geometry.cones import MISS
from handfit.geometry.intrinsics import DepthImage, Intrinsics, pixel_of
from handfit.geometry.transform import RigidTransform
from handfit.hand.pose import JOINT_COUNT
from handfit.simulate.depth.augmentations import NoiseDisks, smeared, softened
from handfit.simulate.depth.capsules import Limb
from handfit.simulate.depth.posture import basis_of, turned, unit
from handfit.simulate.depth.random_scenes import Cast, Still, empty_still, random_still
from handfit.simulate.depth.scene import render
from handfit.simulate.depth.sensor import SENSORS, Sensor, measure
from handfit.simulate.distributions import log_uniform

# A close render is one crop of the keypoint network, and a wide one is a part of a room for the detector.
# A whole one is a camera's frame, to fit the tracker's belief on.
View = Literal["close", "wide", "whole"]
SIZES: dict[View, int] = {"close": 136, "wide": 160, "whole": 300}
UNIT = 0.0000625
_FARTHEST = 4.09  # that the unit can hold
LABEL_MASK = 3
_FILTERED = "noise", "ripple", "jitter_pixels", "bloom", "halo", "holes", "speckle"


class Label(IntEnum):
    NONE = 0  # no data, or a depth at which nothing is
    HAND = 1
    OTHER_HAND = 2
    OBJECT = 3  # any other surface, the arm too


def render_type(view: View) -> np.dtype[np.void]:
    return np.dtype(
        [
            ("pixels", np.uint16, (SIZES[view],) * 2),  # depth in UNITs; the lowest two bits are the Label
            ("intrinsics", float, 4),
            ("joints", np.float32, (2, JOINT_COUNT, 3)),  # right and left; NaN where there are none
            ("center", float, 3),  # of the right hand, as if it had every digit
            ("hand_length", float),
            ("aim", float, 3),  # the point that the camera is trained on
            ("shows_hand", bool),  # that point is the right hand
        ]
    )


def image_of(sample: Array) -> DepthImage:
    return DepthImage(np.array(sample["pixels"]), UNIT, Intrinsics(*sample["intrinsics"].tolist()))


@kernel
def cut_off(rng: np.random.Generator, sample: Array) -> DepthImage:
    """A render's image. Now and then it lacks its background or all beyond an edge, as after a user's crop."""
    pixels, aim, length = sample["pixels"].copy(), sample["aim"], sample["hand_length"]
    fx, fy, cx, cy = sample["intrinsics"]
    farthest = (aim[2] + length * rng.uniform(0.5, 2)) / UNIT if rng.random() < 0.15 else np.inf
    reaches, kind = np.full(4, 9.0), rng.random()
    if kind < 0.07:
        reaches[:] = rng.uniform(0.27, 0.62, 4)
    elif kind < 0.16:
        reaches[int(4 * rng.random())] = rng.uniform(0.1, 0.6)
    image = DepthImage(pixels, UNIT, Intrinsics(fx, fy, cx, cy))
    if kind < 0.16 or farthest < np.inf:
        left, top, right, bottom = reaches * length * fx / aim[2]
        u, v = pixel_of(image.intrinsics, (aim[0], aim[1], aim[2]))
        for i, j in np.ndindex(pixels.shape):
            if pixels[i, j] > farthest or not (u - left < j < u + right and v - top < i < v + bottom):
                pixels[i, j] = pixels[i, j] & LABEL_MASK == Label.HAND.value
    return image


def random_sensor(rng: np.random.Generator, view: View, is_fine: bool) -> Sensor:
    sensor, kind = Sensor.random(rng), rng.random()
    if rng.random() < 0.3:  # many cameras filter their own faults away
        sensor = sensor._replace(**{name: getattr(sensor, name) * rng.uniform(0, 0.4) for name in _FILTERED})
    if kind < 0.26:
        matched = SENSORS["stereo" if kind < 0.15 else "structured-light"]
        return matched._replace(
            baseline=rng.uniform(0.045, 0.095),
            block_pixels=int(rng.choice([3, 5, 5, 7] if is_fine else [3, 3, 5])),
            jitter_pixels=sensor.jitter_pixels * (1.3 if matched.projector == 1 else 0.5),
            blur=sensor.blur,
            ripple=sensor.ripple / 2,
            holes=sensor.holes,
            step=sensor.step * (2 if matched.projector == 1 else 1),
        )
    if kind < 0.38:
        sensor = sensor._replace(registration=rng.uniform(0.015, 0.05), baseline=0.0, halo=sensor.halo / 3)
    if kind > 0.93:
        sensor = sensor._replace(noise=rng.uniform(0.001, 0.0045), ripple=rng.uniform(0, 0.003))
    if view == "wide":  # its pixels are coarser than a camera's, so the faults of edges would be too wide
        sensor = sensor._replace(halo=sensor.halo / 2, edge_loss=sensor.edge_loss / 2, blur=sensor.blur / 2)
    return sensor._replace(multipath=max(rng.uniform(-1.5, 1), 0.0))


def looking_at(rng: np.random.Generator, eye: Array, aim: Array) -> RigidTransform:
    """A camera with any roll, which has `aim` somewhere in a wide field of view."""
    down, _, ahead = basis_of(unit(aim - eye), rng.standard_normal(3)).T[[2, 0, 1]]
    rotation = turned(basis_of(down, ahead).T.copy(), rng.normal(0, [0.17, 0.17, 0]).clip(-0.45, 0.45))
    return RigidTransform(rotation, -rotation @ eye)


def _spoiled(rng: np.random.Generator, layers: Array, pitch: float, is_capsules: bool) -> Array:
    """The true depth after motion blur, and with dark or clear things missing."""
    truth = layers.min(axis=0)
    if rng.random() < (0.55 if is_capsules else 0.15):
        truth = softened(truth, rng.uniform(0.004, 0.016) / pitch)
    if rng.random() < 0.08:
        moved = np.roll(layers[0], np.rint(rng.normal(0, 0.0025 / pitch, 2)).astype(int), (0, 1))
        truth = smeared(rng, truth, np.minimum(moved + rng.normal(0, 0.0025), layers[1:].min(axis=0)))
    if rng.random() < 0.12:
        patches = zoom(rng.standard_normal((cells := rng.choice([5, 12, 30]), cells)), len(truth) / cells, order=1)
        truth = np.where((patches > rng.uniform(-0.5, 1)) & (layers.argmin(axis=0) == 2), MISS, truth)
    return truth


def _labels(layers: Array, depth: Array) -> Array:
    """A hand keeps its label where the sensor misses it. An object is one only where it is measured."""
    truth, labels = layers.min(axis=0), layers.argmin(axis=0) + Label.HAND
    is_measured = np.abs(depth - truth) < 0.006 + 0.012 * depth * depth
    return np.asarray(np.where(np.where(labels == Label.OBJECT, is_measured, truth < MISS), labels, Label.NONE))


def photograph(
    rng: np.random.Generator, still: Still, aim: Array, pitch: float, view: View, camera: RigidTransform | None = None
) -> Array:
    """One render of `still`, centred near `aim`, with pixels that are `pitch` metres apart there."""
    sensor = random_sensor(rng, view, is_fine=pitch < 0.0155 * still.hand_length)
    size, camera_from_scene = SIZES[view], camera or looking_at(rng, still.eye, aim)
    aim = camera_from_scene.apply(aim)
    focal, middle = aim[2] / pitch, (size - 1) / 2 + rng.uniform(-1, 1, 2) * (2 if view == "close" else 40)
    intrinsics = Intrinsics(focal, focal, *(middle - focal * aim[:2] / aim[2]))
    # A matcher works on finer pixels than the networks see.
    finer = 1.5 if sensor.block_pixels else 1.0
    fine, fine_size = Intrinsics(*(finer * np.add(intrinsics, [0, 0, 0.5, 0.5]) - [0, 0, 0.5, 0.5])), int(finer * size)
    layers = render(still.scene.moved(camera_from_scene), fine, fine_size, fine_size, sensor.bloom)
    is_capsules = any(isinstance(part, Limb) for part in still.scene.hand)
    depth = measure(_spoiled(rng, layers, pitch / finer, is_capsules), sensor, fine.fx, aim[2], rng)
    if finer > 1:
        kept = ((np.arange(size) + 0.5) * finer).astype(int)
        depth, layers = depth[np.ix_(kept, kept)], layers[:, kept[:, None], kept]
    labels = _labels(layers, depth)
    if rng.random() < (0.05 if view == "close" else 0.03):
        unspoiled = depth.copy()
        NoiseDisks(rng, rng.uniform(0.02, 0.45), (size, size), 1 / pitch).spoil(depth, aim[2])
        labels[(depth != unspoiled) & ((depth > 0) | (labels == Label.OBJECT))] = Label.NONE
    sample = np.zeros((), render_type(view))
    sample["pixels"] = (depth.clip(0, _FARTHEST) / UNIT + 0.5).astype(np.uint16) & (0xFFFF - LABEL_MASK) | labels
    sample["intrinsics"], sample["aim"], sample["hand_length"] = intrinsics, aim, still.hand_length
    sample["joints"] = camera_from_scene.apply(still.joints)
    sample["center"], sample["joints"][0, list(still.gone)] = sample["joints"][0].mean(axis=0), np.nan
    return sample


def close_pitch(rng: np.random.Generator) -> float:
    """In hand lengths. Most cameras see a hand at least as finely as the keypoint network does."""
    return 0.0125 + 0.016 * rng.random() ** 6


def render_sample(rng: np.random.Generator, cast: Cast, view: View) -> Array:
    is_close, kind = view == "close", rng.random()
    while True:
        distance, pitch = log_uniform(rng, 0.22, 2.6), rng.uniform(0.004, 0.0056)
        if is_close:
            pitch = close_pitch(rng)
            distance = float(np.clip(0.187 * pitch * log_uniform(rng, 100, 420), 0.22, 2.0))
        make = empty_still if kind < (0.02 if is_close else 0.25) else random_still
        still = make(rng, cast, distance, *((3, 0.25) if is_close else (9, 0.42)))
        shows_hand = kind > (0.045 if is_close else 0.35)
        aim = np.delete(still.joints[0], still.gone, 0).mean(axis=0) if shows_hand else rng.choice(still.elsewhere)
        is_by_hand = (np.linalg.norm(still.joints[:, 9] - aim, axis=1) < 0.7 * still.hand_length).any()
        if np.linalg.norm(aim - still.eye) < 0.2 or (is_by_hand and not shows_hand):
            continue
        pitch = pitch * still.hand_length if is_close else min(pitch, float(np.linalg.norm(aim - still.eye)) / 100)
        sample = photograph(rng, still, aim, pitch, view)
        sample["shows_hand"], pixels = shows_hand, sample["pixels"]
        area = ((pixels & LABEL_MASK == Label.HAND) & (pixels > LABEL_MASK)).sum() * (pitch / still.hand_length) ** 2
        # A hand that is mostly hidden is neither a fair example nor a fair counter-example.
        if area > 0.07 or not shows_hand:
            return sample


def random_renders(rng: np.random.Generator, count: int, view: View, lacks_digits: bool = False) -> Array:
    cast = Cast.random(rng, count // 100 + 1, count // 15 + 4, odd_sizes=0.15 if view == "close" else 0.4)
    cast = cast._replace(missing_fraction=0.7) if lacks_digits else cast
    return np.array([render_sample(rng, cast, view) for _ in range(count)])
