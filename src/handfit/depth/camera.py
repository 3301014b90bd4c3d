"""A depth camera's intrinsics, unit and rate."""

import json
import math
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import pydantic

from handfit.compiled import Array
from handfit.depth.calibration_formats import camera_keys
from handfit.depth.lens import DepthImage, Lens
from handfit.depth.undistortion import straightening
from handfit.errors import HandfitError
from handfit.validation import read_json, read_yaml

LARGEST_SIDE = 4096
_FIELD_OF_VIEW_DEG = (3, 150)
_Side = Annotated[int, pydantic.Field(ge=16, le=LARGEST_SIDE)]


class Camera(pydantic.BaseModel, frozen=True, allow_inf_nan=False):
    """A camera, in pixels, with pixel centres at whole coordinates."""

    fx: pydantic.PositiveFloat
    fy: pydantic.PositiveFloat
    cx: float
    cy: float
    width: _Side
    height: _Side
    depth_scale: pydantic.PositiveFloat | None = None  # metres per unit of an integer image
    fps: pydantic.PositiveFloat | None = None
    distortion: tuple[float, ...] = ()  # in OpenCV's order: k1, k2, p1, p2, k3, k4, k5, k6

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """From JSON in handfit's or Open3D's form, or from YAML in that of ROS or OpenCV."""
        read = read_yaml if Path(path).suffix.lower() in (".yaml", ".yml") else read_json
        return read(Path(path), cls, "a usable camera file")

    @pydantic.model_validator(mode="before")
    @classmethod
    def _read_keys(cls, given: Any) -> Any:
        return camera_keys(given) if isinstance(given, dict) else given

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
        if (self.depth_scale or 0) > 1:
            raise ValueError(f"depth_scale is the metres per unit, so perhaps {1 / (self.depth_scale or 1):g} is meant")
        return self

    @property
    def lens(self) -> Lens:
        return Lens(self.fx, self.fy, self.cx, self.cy)

    def as_json(self) -> str:
        return json.dumps({"format_version": 1, **self.model_dump(exclude_defaults=True)}, indent=2) + "\n"

    def check_size(self, width: int, height: int) -> None:
        if (width, height) != (self.width, self.height):
            raise HandfitError(
                f"The image is {width}x{height}, but the intrinsics are for {self.width}x{self.height}. "
                "Use the intrinsics of the depth stream at this resolution."
            )

    def image(self, depth: Array, mirrored: bool = False) -> DepthImage:
        """Check a frame against this camera, and undo its distortion and mirroring."""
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
        lens = self.lens
        if self.distortion:
            straighten = straightening(lens, self.width, self.height, self.distortion)
            depth, lens = straighten(depth), straighten.lens
        if mirrored:
            depth, lens = depth[:, ::-1], lens._replace(cx=depth.shape[1] - 1 - lens.cx)
        pixels = np.ascontiguousarray(depth, np.uint16 if is_raw else np.float32).view()
        pixels.flags.writeable = False  # so that one compiled kernel serves every caller's arrays
        return DepthImage(pixels, unit, lens)
