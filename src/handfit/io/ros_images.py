"""Depth and intrinsics from ROS messages."""

import io
import struct
from typing import Any

import numpy as np

from handfit.compiled import Array
from handfit.errors import HandfitError
from handfit.io.depth_image import read_depth_image

_TYPES = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}
_COMPRESSED_HEADER = struct.Struct("<iff")


def holds_depth(message: Any) -> bool:
    return getattr(message, "encoding", "") in _TYPES or "compressedDepth" in getattr(message, "format", "")


def depth_of(message: Any, name: str) -> Array:
    """uint16 or float32 (height, width), from an Image or a CompressedImage."""
    if not holds_depth(message):
        kind = getattr(message, "encoding", None) or message.format
        raise HandfitError(f"{name} is {kind}, which is not depth. Record 16UC1, 32FC1 or compressedDepth images.")
    if hasattr(message, "encoding"):
        kind = np.dtype(_TYPES[message.encoding])
        stored = kind.newbyteorder(">" if message.is_bigendian else "<")
        size, strides = (message.height, message.width), (message.step, kind.itemsize)
        return np.ndarray(size, stored, message.data, strides=strides).astype(kind)
    if "rvl" in message.format:
        raise HandfitError(
            f"{name} is compressed with RVL. Republish it raw or with the PNG format of compressedDepth."
        )
    values = read_depth_image(io.BytesIO(message.data[_COMPRESSED_HEADER.size :]), name, None)
    if not message.format.startswith("32FC1"):
        return values
    _, scale, offset = _COMPRESSED_HEADER.unpack_from(message.data)
    return np.divide(scale, values - np.float32(offset), out=np.zeros(values.shape, np.float32), where=values > 0)


def intrinsics_of(info: Any, is_rectified: bool) -> dict[str, Any]:
    """From a CameraInfo, which describes the whole sensor before any binning or region of interest."""
    fields = {name.lower(): value for name, value in vars(info).items()}
    matrix, distortion = np.array(fields["k"], float).reshape(3, 3), list(fields["d"])
    if is_rectified:
        matrix = np.array(fields["p"], float).reshape(3, 4)[:, :3] if fields["p"][0] else matrix
        distortion = []
    region, binning = info.roi, np.maximum([info.binning_x, info.binning_y], 1)
    matrix[:2, 2] -= region.x_offset, region.y_offset
    matrix[:2] /= binning[:, None]
    width, height = (np.array([region.width or info.width, region.height or info.height]) // binning).tolist()
    return {
        "matrix": matrix,
        "width": width,
        "height": height,
        "distortion": distortion,
        "model": info.distortion_model,
    }
