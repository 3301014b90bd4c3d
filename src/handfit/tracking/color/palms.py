"""MediaPipe's palm detector: a single-shot network with a grid of anchors, on the whole image or a square of it."""

import numpy as np

from handfit.core.compiled import Array
from handfit.tracking.color.networks import color_network
from handfit.tracking.color.view import ColorImage, View, picture_of, view_toward

_ANCHORS = np.concatenate(
    [
        (np.indices((cells, cells))[::-1].reshape(2, -1).T.repeat(count, axis=0) + 0.5) * 2 / cells - 1
        for cells, count in ((24, 2), (12, 6))
    ]
)
_TILES, _TILE_SIZE = np.array([(-1, -1), (1, 1), (1, -1), (-1, 1)]), 0.6
_WRIST, _MIDDLE_KNUCKLE = 2, 4  # among an anchor's pairs of outputs, after its box's centre and size
_HAND_SIZE, _SHIFT = 2.6, 0.5  # of the palm's box: the side of the hand's crop, and its shift to the fingers


def search_views(image: ColorImage) -> list[View]:
    """The whole image, and then overlapping squares of it, in which a small hand is easier to find."""
    camera, world_from_color = image.camera, image.color_from_world.inverse
    extent = np.array([camera.width / camera.fx, camera.height / camera.fy]) / 2
    middle = np.array([(camera.width / 2 - camera.cx) / camera.fx, (camera.height / 2 - camera.cy) / camera.fy])
    tile = _TILE_SIZE * extent.max()
    tiles = dict.fromkeys(tuple(middle + sign * (extent - tile).clip(min=0)) for sign in _TILES)
    squares = [(middle, extent.max()), *((np.array(center), tile) for center in tiles)]
    return [
        view_toward(image, world_from_color.apply(np.r_[center, 1]), -world_from_color.rotation[:, 1], float(half_size))
        for center, half_size in squares
    ]


def detect_palms(image: ColorImage, searched: View, min_log_odds: float, most: int) -> list[View]:
    """A view for the landmark network on each palm, the likeliest first."""
    network = color_network("palm_detection_full")
    outputs, log_odds = network(picture_of(image, searched, network.size))
    likely = np.flatnonzero(log_odds[:, 0] > min_log_odds)
    likely = likely[np.argsort(-log_odds[likely, 0])]
    palms: Array = 2 / network.size * outputs[likely].reshape(-1, 9, 2).astype(float)
    palms[:, [0, *range(2, 9)]] += _ANCHORS[likely, None]
    palms, weights, views = searched.half_size * palms, 1 / (1 + np.exp(-log_odds[likely, 0])), list[View]()
    while len(palms) and len(views) < most:
        is_same = np.linalg.norm(palms[:, 0] - palms[0, 0], axis=1) <= 0.5 * abs(palms[0, 1].max())
        palm = np.average(palms[is_same], axis=0, weights=weights[is_same])
        palms, weights, up = palms[~is_same], weights[~is_same], palm[_MIDDLE_KNUCKLE] - palm[_WRIST]
        size, up = abs(palm[1].max()), up / (np.linalg.norm(up) + 1e-12)
        center, top = searched.points(palm[0] + np.outer([_SHIFT, 1], size * up), 1.0)
        views.append(view_toward(image, center, top - center, _HAND_SIZE * size / 2 / np.hypot(1, np.hypot(*palm[0]))))
    return views
