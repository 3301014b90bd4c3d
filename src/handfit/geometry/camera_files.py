"""A camera's keys from the files of handfit, Open3D, ROS, OpenCV, RealSense and Record3D, or from a bare matrix."""

import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pydantic

from handfit.core.errors import HandfitError
from handfit.core.validation import LARGEST_YAML_FILE, opened_text, read_json, read_yaml

_ALIASES = {
    "width": ("image_width", "imagewidth", "w"),
    "height": ("image_height", "imageheight", "h"),
    "color": ("colour",),
    "cx": ("ppx",),
    "cy": ("ppy",),
    "matrix": ("intrinsic_matrix", "camera_matrix", "cameramatrix", "k"),
    "distortion": ("distortion_coefficients", "distcoeffs", "dist_coeffs", "dist", "coeffs", "d"),
    "distortion_model": ("model",),
}
_COEFFICIENTS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")
_RADIAL_MODELS = ("plumb", "rational", "brown", "none")
_KEPT = "fx", "fy", "cx", "cy", "width", "height", "depth_scale", "fps", "distortion", "color", "w"
_EXPECTED = "a usable camera file"
_Document = pydantic.RootModel[dict[str, Any] | list[Any]]


def _numbers(name: str, value: Any) -> list[float]:
    try:
        return [*np.array(value.get("data") if isinstance(value, dict) else value, float).ravel().tolist()]
    except ValueError, TypeError:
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
    if isinstance(keys.get("color"), str | bool | int):  # another program's key of that name
        del keys["color"]
    if "matrix" in keys:
        keys |= _from_matrix(_numbers("camera matrix", keys["matrix"]))
    return keys | {"distortion": _distortion(keys)}


def _read_xml(path: Path) -> dict[str, Any]:
    with opened_text(path, LARGEST_YAML_FILE) as file:
        root = ElementTree.fromstring(file.read())
    return {node.tag: node.findtext("data", "").split() or (node.text or "").strip() for node in root}


def _read_matrix(path: Path) -> list[str]:
    with opened_text(path, LARGEST_YAML_FILE) as file:
        return re.findall(r"[^\s,;\[\]]+", re.sub(r"#.*", "", file.read()))


def read_camera_file(path: Path, is_rectified: bool = False) -> dict[str, Any]:
    """The keys, which may lack the image's size. For a rectified image, a ROS calibration's projection applies."""
    given: Any
    try:
        match path.suffix.lower():
            case ".xml":
                given = _read_xml(path)
            case ".txt" | ".csv":
                given = _read_matrix(path)
            case suffix:
                given = (read_yaml if suffix in (".yaml", ".yml") else read_json)(path, _Document, _EXPECTED).root
        keys = camera_keys(given if isinstance(given, dict) else {"matrix": given})
        if is_rectified and any(projection := _numbers("projection matrix", keys.get("projection_matrix", ()))):
            keys |= _from_matrix([*np.reshape(projection, (3, 4))[:, :3].ravel()]) | {"distortion": []}
    except HandfitError:
        raise
    except (ValueError, ElementTree.ParseError) as error:
        raise HandfitError(f"{path} is not {_EXPECTED}: {error}.") from error
    return {key: keys[key] for key in _KEPT if keys.get(key) is not None}
