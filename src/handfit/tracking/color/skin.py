"""Which pixels have this hand's colour. The colours are learned from the hand itself, so any skin or glove will do."""

import numpy as np

from handfit.core.compiled import Array, frozen, kernel
from handfit.tracking.color.settings import SkinSettings

_HUES, _SHADES = 32, 12  # bins of the logarithms of red over green and of green over blue, and of the brightness
_HUE_STEP, _SHADE_STEP, _DARKEST = 0.06, 0.25, 2.5
_LOGS = frozen(np.log(np.arange(256) + 4.0), np.float32)
BIN_COUNT = _HUES * _HUES * _SHADES
UNKNOWN = -1


@kernel
def color_bins(picture: Array) -> Array:
    """(height, width) from `picture` (height, width, 3) in 0..1. What lies outside the image is UNKNOWN."""
    bins = np.empty(picture.shape[:2], np.int32)
    for i, j in np.ndindex(bins.shape):
        red, green = _LOGS[np.uint8(255 * picture[i, j, 0])], _LOGS[np.uint8(255 * picture[i, j, 1])]
        blue = _LOGS[np.uint8(255 * picture[i, j, 2])]
        first = min(max(int((red - green) / _HUE_STEP + _HUES / 2), 1), _HUES - 2)
        second = min(max(int((green - blue) / _HUE_STEP + _HUES / 2), 1), _HUES - 2)
        shade = min(max(int(((red + green + blue) / 3 - _DARKEST) / _SHADE_STEP), 1), _SHADES - 2)
        is_blank = picture[i, j, 0] + picture[i, j, 1] + picture[i, j, 2] == 0.0
        bins[i, j] = UNKNOWN if is_blank else (first * _HUES + second) * _SHADES + shade
    return bins


@kernel
def learned(histograms: Array, bins: Array, labels: Array, settings: SkinSettings) -> Array:
    """`histograms` (hand | surroundings, bin) after one more image, whose `labels` are 0, 1 or UNKNOWN."""
    new, totals = np.zeros_like(histograms), np.full(2, 1e-9)
    for i, j in np.ndindex(bins.shape):
        if labels[i, j] != UNKNOWN and bins[i, j] != UNKNOWN:
            new[labels[i, j], bins[i, j]] += 1.0
            totals[labels[i, j]] += 1.0
    for label in range(2):
        line, spread = new[label], np.empty(BIN_COUNT, np.float32)
        for step in (1, _SHADES, _HUES * _SHADES):  # a blur along each axis
            spread[:] = line
            below, middle, above, result = spread[: -2 * step], spread[step:-step], spread[2 * step :], line[step:-step]
            for k in range(len(result)):
                result[k] = np.float32(0.17) * (below[k] + above[k]) + np.float32(0.66) * middle[k]
        gain = np.float32(settings.rate / totals[label])
        for k in range(BIN_COUNT):
            share = np.float32(1 - settings.rate) * histograms[label, k] + gain * line[k]
            line[k] = share if share > np.float32(1e-12) else np.float32(0)  # subnormal numbers are slow
    return new


@kernel
def skin_log_odds(histograms: Array, bins: Array, settings: SkinSettings) -> Array:
    """(height, width): that each pixel's colour is the hand's, and not that of its surroundings."""
    ratios, floor = np.zeros(bins.shape, np.float32), np.float32(settings.floor * histograms[0].sum() + 1e-12)
    for i, j in np.ndindex(bins.shape):
        if bins[i, j] != UNKNOWN:
            hand, other = histograms[0, bins[i, j]], histograms[1, bins[i, j]]
            ratios[i, j] = np.log((hand + floor / 20) / (other + floor))
    return ratios
