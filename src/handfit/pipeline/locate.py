"""`handfit.locate`: the table in a depth source, as a world frame."""

import math
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import numpy as np

from handfit.core.compiled import Array
from handfit.core.errors import HandfitError
from handfit.core.pictures import split
from handfit.core.validation import Name, checked
from handfit.geometry.camera import Camera
from handfit.geometry.intrinsics import DepthImage, points_of
from handfit.geometry.planes import Plane, planes_in
from handfit.geometry.transform import RigidTransform
from handfit.io.depth.reader import Overrides
from handfit.io.opening import is_controller
from handfit.io.storage.world_file import save_world
from handfit.pipeline.outputs import check_replaces_no_input
from handfit.pipeline.track import depth_source, files_behind

_FRAMES, _POINTS = 15, 6000
_FARTHEST = 2.5  # metres
_LEAST_FRACTION = 0.08  # of the points. Less is the top of a box, or an arm.
_TOLERANCE = 0.005  # metres, and as much again for each square metre of distance
_LEVEL = 0.15  # the sine of the angle within which a surface counts as facing the camera squarely
_Z_UP_FROM_Y_UP = np.array([[0.0, 0, -1], [-1, 0, 0], [0, 1, 0]])


def _points(images: list[DepthImage]) -> Array:
    stride = max(round(math.sqrt(len(images) * images[0].pixels.size / _POINTS)), 1)
    points = np.concatenate(
        [points_of(image.window(index % stride, 0, None, stride)) for index, image in enumerate(images)]
    )
    return points[points[:, 2] < _FARTHEST]


def _table_among(planes: list[Plane]) -> Plane:
    """The camera is taken to be upright, or to look straight down. A floor lies lower than the table."""
    upward = [plane for plane in planes if plane.normal[1] < -_LEVEL]
    upward = upward or [plane for plane in planes if plane.normal[2] < -math.sqrt(1 - _LEVEL**2)]
    if not upward:
        raise HandfitError(
            f"No table was found. It must fill {_LEAST_FRACTION:.0%} of what an upright camera sees within "
            f"{_FARTHEST:g} m. If it does, check the depth unit."
        )
    level = min(upward, key=lambda plane: plane.normal[1])
    return min(
        (plane for plane in upward if plane.normal @ level.normal > 1 - _LEVEL**2), key=lambda plane: plane.distance
    )


@checked
def locate(
    source: Name | Iterable[Any],
    output: Name | None = None,
    *,
    up: Literal["y", "z"] = "y",
    camera: Camera | Name | None = None,
    depth_scale: float | None = None,
    fps: float | None = None,
    topic: str | None = None,
    mirrored: bool = False,
) -> RigidTransform:
    """Find the table in the first frames of a depth source.

    The origin is the middle of the part of the table that is seen. A wall that the camera faces squarely cannot be
    told from a table that it looks straight down on.

    Args:
        source: Any depth source that `track` takes.
        output: A world file to write.
        up: The axis that leaves the table. With `y`, x points to the image's right and z toward the camera. With `z`,
            x points away from the camera and y to the left, as in ROS.
        camera: As in `track`.
        depth_scale: As in `track`.
        fps: As in `track`.
        topic: As in `track`.
        mirrored: As in `track`.

    Returns:
        The transform from the camera's frame into the table's, for `track`'s `world`.
    """
    if isinstance(source, Name) and is_controller(str(source)):
        raise HandfitError(f"{source} is a controller's. Name a depth source.")
    check_replaces_no_input([Path(output)] if output else [], files_behind([source], [camera]))
    opened = depth_source(source, Overrides(camera, depth_scale, fps, topic))
    images = [opened.camera.image(np.array(split(sample)[0]), mirrored) for _, sample in islice(opened, _FRAMES)]
    points = _points(images) if images else np.zeros((0, 3))
    table = _table_among([*planes_in(points, _TOLERANCE * (1 + points[:, 2] ** 2), _LEAST_FRACTION)])
    right = np.eye(3)[0] - table.normal[0] * table.normal
    right /= np.linalg.norm(right)
    rotation = (_Z_UP_FROM_Y_UP if up == "z" else np.eye(3)) @ [right, table.normal, np.cross(right, table.normal)]
    world_from_camera = RigidTransform(rotation, -rotation @ table.center)
    if output is not None:
        save_world(world_from_camera, Path(output))
    return world_from_camera
