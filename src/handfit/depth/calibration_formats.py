"""Other tools' ways of writing a camera, brought to the keys of `Camera`: Open3D, ROS, OpenCV and RealSense."""

from typing import Any

import numpy as np

_ALIASES = {
    "width": ("image_width", "imagewidth"),
    "height": ("image_height", "imageheight"),
    "cx": ("ppx",),
    "cy": ("ppy",),
    "matrix": ("intrinsic_matrix", "camera_matrix", "cameramatrix", "k"),
    "distortion": ("distortion_coefficients", "distcoeffs", "dist_coeffs", "dist", "coeffs", "d"),
    "distortion_model": ("model",),
}
_COEFFICIENTS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")
_RADIAL_MODELS = ("plumb", "rational", "brown", "none")


def _numbers(name: str, value: Any) -> list[float]:
    try:
        return [*np.array(value.get("data") if isinstance(value, dict) else value, float).ravel().tolist()]
    except (ValueError, TypeError):
        raise ValueError(f"the {name} is not a list of numbers") from None


def _from_matrix(values: list[float]) -> dict[str, float]:
    """The zeros of a camera matrix say whether it is written by rows or by columns."""
    if len(values) != 9:
        raise ValueError(f"the camera matrix has {len(values)} numbers, not 9")
    matrix = np.reshape(values, (3, 3))
    matrix = matrix.T if matrix[2, :2].any() else matrix
    if matrix[0, 0] == 0:
        raise ValueError("the camera matrix is zero, so the camera is not calibrated")
    if matrix[2].tolist() != [0, 0, 1] or abs(matrix[0, 1]) + abs(matrix[1, 0]) > 0.002 * matrix[0, 0]:
        raise ValueError("the camera matrix is not (fx, 0, cx, 0, fy, cy, 0, 0, 1), by rows or by columns")
    return {"fx": matrix[0, 0], "fy": matrix[1, 1], "cx": matrix[0, 2], "cy": matrix[1, 2]}


def _distortion(keys: dict[str, Any]) -> list[float]:
    listed = keys.get("distortion", [keys.get(name, 0) for name in _COEFFICIENTS])
    values = _numbers("distortion", () if listed is None else listed)
    model = str(keys.get("distortion_model") or "brown").lower()
    if not any(values) and not any(name in model for name in ("equidistant", "fisheye", "kannala")):
        return []
    if any(values[len(_COEFFICIENTS) :]) or not any(name in model for name in _RADIAL_MODELS):
        raise ValueError(f"its lens model, {model}, is not Brown-Conrady or rational; undistort the images first")
    return [*values, *[0.0] * len(_COEFFICIENTS)][: len(_COEFFICIENTS)]


def camera_keys(given: dict[Any, Any]) -> dict[str, Any]:
    keys = {str(key).strip().lower(): value for key, value in given.items()}
    if isinstance(nested := keys.pop("intrinsic", None), dict):
        return camera_keys(keys | nested)
    if keys.get("format_version", 1) not in (1, "1"):
        raise ValueError(f"it has format version {keys['format_version']}; upgrade handfit to read it")
    if "intrinsic_matrix" in keys and isinstance(scale := keys.get("depth_scale"), int | float) and scale > 1:
        keys["depth_scale"] = 1 / scale  # Open3D gives units per metre
    for name, aliases in _ALIASES.items():
        for alias in filter(keys.__contains__, aliases):
            keys.setdefault(name, keys[alias])
    if "matrix" in keys:
        keys |= _from_matrix(_numbers("camera matrix", keys["matrix"]))
    return keys | {"distortion": _distortion(keys)}
