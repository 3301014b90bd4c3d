"""One depth image in a PNG, TIFF or PGM file."""

from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from handfit.compiled import Array
from handfit.depth.camera import Camera
from handfit.errors import HandfitError

IMAGE_SUFFIXES = (".png", ".tif", ".tiff", ".pgm")
_DEPTH_MODES = ("I;16", "I;16L", "I;16B", "I", "F")


def read_depth_image(file: Path | BinaryIO, name: object, camera: Camera | None) -> Array:
    try:
        with Image.open(file, formats=("PNG", "TIFF", "PPM")) as image:
            if image.mode not in _DEPTH_MODES:
                kind = "an 8-bit" if image.mode in ("1", "L", "LA") else "a colour"
                raise HandfitError(
                    f"it is {kind} picture, not depth. Export the raw 16-bit depth, not a colourised or 8-bit view."
                )
            if camera is not None:
                camera.check_size(*image.size)
            return np.asarray(image)
    except HandfitError as error:
        raise HandfitError(f"{name}: {error}") from None
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise HandfitError(f"{name} is truncated or damaged ({error}). Restore it or remove it.") from error


def check_float_unit(name: object, depth: Array, camera: Camera) -> None:
    if depth.dtype.kind == "f" and camera.depth_scale not in (None, 1.0):
        raise HandfitError(
            f"{name} holds float images, which must be in metres, but depth_scale is {camera.depth_scale:g}. "
            "Convert them to metres and set depth_scale to 1."
        )
