"""Depth and colour from ROS image messages, and intrinsics from CameraInfo."""

import struct
from functools import partial
from typing import Any

import numpy as np

from handfit.core.compiled import Array, kernel
from handfit.core.errors import HandfitError
from handfit.geometry.camera import LARGEST_SIDE
from handfit.io.depth.images import read_depth_image
from handfit.io.depth.pictures import StoredPicture

_TYPES = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}
# Bytes in a pixel, and FFmpeg's name for the format.
_COLOR_TYPES = {
    "rgb8": (3, "rgb24"),
    "bgr8": (3, "bgr24"),
    "8uc3": (3, "bgr24"),
    "rgba8": (4, "rgba"),
    "bgra8": (4, "bgra"),
}
_COLOR_TYPES |= dict.fromkeys(("yuyv", "yuv422_yuy2"), (2, "yuyv422")) | dict.fromkeys(
    ("uyvy", "yuv422"), (2, "uyvy422")
)
_COLOR_TYPES |= {f"bayer_{order}8": (1, f"bayer_{order}8") for order in ("rggb", "bggr", "gbrg", "grbg")}
_COMPRESSED_HEADER = struct.Struct("<iff")
_PNG_KIND, _GRAY_16_BITS = slice(24, 26), b"\x10\0"


def holds_depth(message: Any) -> bool:
    if hasattr(message, "encoding"):
        return message.encoding in _TYPES
    is_png = bytes(message.data[1:4]) == b"PNG"
    return "compressedDepth" in message.format or (is_png and bytes(message.data[_PNG_KIND]) == _GRAY_16_BITS)


@kernel
def _rvl_pixels(words: Array, count: int) -> Array:
    """Wilson's RVL (2017): a run of zeros, a run's length, and that run's differences, all three bits to a nibble."""
    pixels = np.zeros(count, np.uint16)
    value = shift = place = depth = 0
    pending = -1  # differences left in this run; -1 before a count of zeros, and 0 before a run's length
    for index in range(8 * len(words)):
        nibble: Any = np.int64(words[index >> 3]) >> (28 - 4 * (index & 7)) & 15
        value, shift = value | (nibble & 7) << min(shift, 30), shift + 3
        if nibble & 8:
            continue
        if pending < 0:
            place, pending = place + value, 0
        elif pending == 0:
            pending = value or -1
        else:
            depth += (value >> 1) ^ -(value & 1)
            pixels[place], place, pending = depth, place + 1, pending - 1 or -1
        if place >= count:
            return pixels
        value = shift = 0
    return pixels[:0]


def _rvl_image(data: bytes) -> Array:
    width, height = struct.unpack_from("<II", data)
    if max(width, height) > LARGEST_SIDE:
        raise ValueError(f"an RVL image claims to be {width}x{height}")
    return _rvl_pixels(np.frombuffer(data, "<u4", (len(data) - 8) // 4, 8), width * height).reshape(height, width)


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
    data = bytes(message.data)
    if "compressedDepth" not in message.format:
        return read_depth_image(data, name)
    body = data[_COMPRESSED_HEADER.size :]
    values = _rvl_image(body) if "rvl" in message.format else read_depth_image(body, name)
    if not message.format.startswith("32FC1"):
        return values
    _, scale, offset = _COMPRESSED_HEADER.unpack_from(message.data)
    return np.divide(scale, values - np.float32(offset), out=np.zeros(values.shape, np.float32), where=values > 0)


def holds_color(message: Any) -> bool:
    return message.encoding.lower() in _COLOR_TYPES if hasattr(message, "encoding") else not holds_depth(message)


def _raw_picture(message: Any) -> Array:
    size, kind = _COLOR_TYPES.get(message.encoding.lower(), (0, ""))
    pixels = np.ndarray((message.height, message.width, size), np.uint8, message.data, strides=(message.step, size, 1))
    if kind == "rgb24":
        return pixels
    import av

    pixels, kind = (pixels[..., ::-1], "yuyv422") if kind == "uyvy422" else (pixels, kind)
    frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels[..., 0] if size == 1 else pixels), kind)
    return frame.to_ndarray(format="rgb24")


def picture_of(message: Any) -> StoredPicture:
    if hasattr(message, "encoding"):
        return StoredPicture(partial(_raw_picture, message), len(message.data))
    return StoredPicture.of_file(bytes(message.data))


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
    model = info.distortion_model
    return {"matrix": matrix, "width": width, "height": height, "distortion": distortion, "model": model}
