"""A depth camera's intrinsics, unit and rate."""

import json
import math
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import pydantic

from handfit.compiled import Array
from handfit.depth.lens import DepthImage, Lens
from handfit.errors import HandfitError
from handfit.validation import read_json

LARGEST_SIDE = 4096
_FIELD_OF_VIEW_DEG = (3, 150)
_Side = Annotated[int, pydantic.Field(ge=16, le=LARGEST_SIDE)]


class Camera(pydantic.BaseModel, frozen=True, allow_inf_nan=False):
    """A pinhole camera, in pixels, with pixel centres at whole coordinates."""

    fx: pydantic.PositiveFloat
    fy: pydantic.PositiveFloat
    cx: float
    cy: float
    width: _Side
    height: _Side
    depth_scale: pydantic.PositiveFloat | None = None  # metres per unit of an integer image
    fps: pydantic.PositiveFloat | None = None

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return read_json(Path(path), cls, "a usable camera file")

    @pydantic.model_validator(mode="before")
    @classmethod
    def _read_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        keys = {key.strip().lower(): value for key, value in given.items()}
        if keys.get("format_version", 1) != 1:
            raise ValueError(f"it has format version {keys['format_version']}; upgrade handfit to read it")
        for key, value in keys.items():
            is_distortion = key.startswith(("dist", "coeff")) or key in ("d", "k1", "k2", "k3", "p1", "p2")
            if is_distortion and any(isinstance(v, int | float) and v for v in np.array(value, object).flat):
                raise ValueError(f"{key} describes lens distortion; undistort the images and remove it")
        return keys

    @pydantic.model_validator(mode="after")
    def _check_geometry(self) -> Self:
        if not (0.05 < self.cx / self.width < 0.95 and 0.05 < self.cy / self.height < 0.95):
            raise ValueError(
                f"the centre ({self.cx:g}, {self.cy:g}) is not well inside a {self.width}x{self.height} image, "
                "so these intrinsics are for another resolution"
            )
        for name, focal, size in (("fx", self.fx, self.width), ("fy", self.fy, self.height)):
            view = math.degrees(2 * math.atan(size / (2 * focal)))
            if not _FIELD_OF_VIEW_DEG[0] < view < _FIELD_OF_VIEW_DEG[1]:
                raise ValueError(f"{name} = {focal:g} means a view of {view:.0f} degrees; give it in pixels")
        return self

    @property
    def lens(self) -> Lens:
        return Lens(self.fx, self.fy, self.cx, self.cy)

    def project(self, points: Array) -> Array:
        """Pixels (..., 2) of camera-frame points (..., 3)."""
        return np.asarray(points[..., :2] / points[..., 2:] * (self.fx, self.fy) + (self.cx, self.cy))

    def with_unit(self, depth_scale: float) -> Self:
        if not 0 < depth_scale < math.inf:
            raise HandfitError(f"The depth scale is {depth_scale:g}. Give the metres per unit: 0.001 for millimetres.")
        return self.model_copy(update={"depth_scale": depth_scale})

    def as_json(self) -> str:
        return json.dumps({"format_version": 1, **self.model_dump(exclude_none=True)}, indent=2) + "\n"

    def check_size(self, width: int, height: int) -> None:
        if (width, height) != (self.width, self.height):
            raise HandfitError(
                f"The image is {width}x{height}, but the intrinsics are for {self.width}x{self.height}. "
                "Use the intrinsics of the depth stream at this resolution."
            )

    def image(self, depth: Array, mirrored: bool = False) -> DepthImage:
        """Check a frame against this camera, and undo its mirroring if it has any."""
        depth = np.asarray(depth)
        if depth.ndim != 2 or depth.dtype.itemsize == 1:
            raise HandfitError(
                f"This is a picture ({depth.dtype}, shape {depth.shape}), not depth. "
                "Give one channel of 16-bit sensor values or of float metres, not a colourised or 8-bit view."
            )
        self.check_size(depth.shape[1], depth.shape[0])
        unit = 1.0 if depth.dtype.kind == "f" else self.depth_scale
        if unit is None:
            raise HandfitError(
                "The depth unit is missing. Set depth_scale, the metres per unit: 0.001 for millimetres."
            )
        is_raw = depth.dtype.kind == "u" and depth.dtype.itemsize == 2
        pixels = np.ascontiguousarray(depth[:, ::-1] if mirrored else depth, np.uint16 if is_raw else np.float32).view()
        pixels.flags.writeable = False  # so that one compiled kernel serves every caller's arrays
        return DepthImage(pixels, unit, self.lens._replace(cx=self.width - 1 - self.cx) if mirrored else self.lens)
