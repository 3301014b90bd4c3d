"""A depth camera's intrinsics, unit and rate, and the colour camera beside it."""

import json
import math
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import pydantic

from handfit.core.compiled import Array
from handfit.core.errors import HandfitError
from handfit.core.validation import Name, Validated, checked, explained, number_array
from handfit.geometry.camera_files import camera_keys, read_camera_file
from handfit.geometry.intrinsics import DepthImage, Intrinsics, undistortion_map
from handfit.geometry.transform import RigidTransform

LARGEST_SIDE = 4096
_FIELD_OF_VIEW_DEG = (3, 150)
_Side = Annotated[int, pydantic.Field(ge=16, le=LARGEST_SIDE)]
_Row = tuple[float, float, float]
_LONGEST_BASELINE = 1.0  # metres
_ASPECT_TOLERANCE = 0.01


class _Lens(Validated, frozen=True):
    fx: pydantic.PositiveFloat
    fy: pydantic.PositiveFloat
    cx: float
    cy: float
    width: _Side
    height: _Side
    distortion: tuple[float, ...] = ()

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
        return self

    @property
    def intrinsics(self) -> Intrinsics:
        """The pinhole part, without the distortion."""
        return Intrinsics(self.fx, self.fy, self.cx, self.cy)


class ColorCamera(_Lens, frozen=True):
    """The colour camera beside a depth camera. Its intrinsics, size and distortion are named as in `Camera`.

    Attributes:
        rotation: (3, 3) by rows. With `translation`, it takes points from the depth camera's frame into this one's.
        translation: (3,) in metres.
    """

    rotation: tuple[_Row, _Row, _Row] = ((1, 0, 0), (0, 1, 0), (0, 0, 1))
    translation: _Row = (0, 0, 0)

    @pydantic.model_validator(mode="after")
    def _check_pose(self) -> Self:
        rotation = np.array(self.rotation)
        if np.abs(rotation @ rotation.T - np.eye(3)).max() > 0.01 or np.linalg.det(rotation) < 0:
            raise ValueError("the rotation is not a rotation matrix")
        if (baseline := math.hypot(*self.translation)) > _LONGEST_BASELINE:
            raise ValueError(f"the translation puts it {baseline:g} m from the depth camera; give it in metres")
        return self

    @property
    def color_from_depth(self) -> RigidTransform:
        """The transform from the depth camera's frame."""
        return RigidTransform(np.array(self.rotation, float), np.array(self.translation, float))


class Camera(_Lens, frozen=True):
    """A depth camera. Its frame is x right, y down and z forward, with pixel centres at whole coordinates.

    Attributes:
        fx: The horizontal focal length, in pixels.
        fy: The vertical one.
        cx: The principal point's column.
        cy: Its row.
        width: Of the image, in pixels.
        height: Likewise.
        distortion: In OpenCV's order: k1, k2, p1, p2, k3, k4, k5, k6.
        depth_scale: Metres for each unit of an integer image: 0.001 for millimetres.
        fps: Frames a second.
        color: The colour camera. Without one, a colour image is taken to be registered to the depth.
    """

    depth_scale: pydantic.PositiveFloat | None = None
    fps: pydantic.PositiveFloat | None = None
    color: ColorCamera | None = None

    @classmethod
    @checked
    def load(cls, path: Name) -> Self:
        """Read `path`: JSON in handfit's, Open3D's or Record3D's form, YAML in ROS's or OpenCV's, or OpenCV's XML."""
        try:
            return cls.model_validate(read_camera_file(Path(path)))
        except pydantic.ValidationError as error:
            raise HandfitError(f"{path} is not a usable camera file: {explained(error)}.") from error

    @pydantic.model_validator(mode="after")
    def _check_unit(self) -> Self:
        if (self.depth_scale or 0) > 1:
            raise ValueError(f"depth_scale is the metres per unit, so perhaps {1 / (self.depth_scale or 1):g} is meant")
        return self

    def as_json(self) -> str:
        """The text of a `camera.json`."""
        return json.dumps({"format_version": 1, **self.model_dump(exclude_defaults=True)}, indent=2) + "\n"

    def check_size(self, width: int, height: int) -> None:
        """Raise `HandfitError` unless `width` and `height`, in pixels, are this camera's."""
        if (width, height) != (self.width, self.height):
            raise HandfitError(
                f"The image is {width}x{height}, but the intrinsics are for {self.width}x{self.height}. "
                "Use the intrinsics of the depth stream at this resolution."
            )

    def color_camera(self, width: int, height: int) -> ColorCamera:
        """The camera of a colour image of `width` by `height` pixels, which may have been resized."""
        lens = self.color or self
        across, down = width / lens.width, height / lens.height
        if abs(across / down - 1) > _ASPECT_TOLERANCE:
            owner = "its intrinsics are for" if self.color else "the depth is"
            raise HandfitError(
                f"The colour image is {width}x{height}, but {owner} {lens.width}x{lens.height}. "
                "Give the colour camera's intrinsics and pose as the camera's color."
            )
        keys: dict[str, Any] = {"fx": across * lens.fx, "fy": down * lens.fy, "width": width, "height": height}
        keys |= {"cx": across * (lens.cx + 0.5) - 0.5, "cy": down * (lens.cy + 0.5) - 0.5}
        return ColorCamera(**lens.model_dump(include={*ColorCamera.model_fields}) | keys)

    def image(self, depth: Array, mirrored: bool = False) -> DepthImage:
        """Check `depth` (height, width) against this camera, undistort it, and flip it back if it is `mirrored`."""
        depth = number_array("depth", depth)
        if depth.ndim != 2 or depth.dtype.itemsize == 1:
            raise HandfitError(
                f"This is a picture ({depth.dtype}, shape {depth.shape}), not depth. "
                "Give one channel of 16-bit sensor values or of float metres, not a colourised or 8-bit view."
            )
        self.check_size(depth.shape[1], depth.shape[0])
        unit = 1.0 if depth.dtype.kind == "f" else self.depth_scale
        if unit is None:
            raise HandfitError(
                "The depth unit is missing. Give the metres per unit, 0.001 for millimetres, as the camera's "
                "depth_scale or with `depth_scale=`."
            )
        is_raw = depth.dtype.kind == "u" and depth.dtype.itemsize == 2
        intrinsics = self.intrinsics
        if self.distortion:
            undistort = undistortion_map(intrinsics, self.width, self.height, self.distortion)
            depth, intrinsics = undistort(depth), undistort.intrinsics
        if mirrored:
            depth, intrinsics = depth[:, ::-1], intrinsics._replace(cx=depth.shape[1] - 1 - intrinsics.cx)
        pixels = np.ascontiguousarray(depth, np.uint16 if is_raw else np.float32).view()
        pixels.flags.writeable = False  # so that one compiled kernel serves every caller's arrays
        return DepthImage(pixels, unit, intrinsics)
