"""Where one camera of a bag stands from another: by TF, or by the RealSense SDK's own messages."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from handfit.geometry.transform import IDENTITY, RigidTransform


def transform_of(message: Any) -> RigidTransform:
    turn, shift = message.rotation, message.translation
    rotation = Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).as_matrix()
    return RigidTransform(rotation, np.array([shift.x, shift.y, shift.z]))


def sdk_transform(keys: dict[str, str]) -> RigidTransform:
    """From the text in a `.db3` file, whose rotation is by columns."""
    rotation, translation = (np.array(keys[name].split(","), float) for name in ("rotation", "translation"))
    return RigidTransform(rotation.reshape(3, 3).T, translation)


def between_frames(target: str, source: str, links: Iterable[Any]) -> RigidTransform | None:
    """From the frame `source` to `target`, through the TransformStamped `links`. None if they are not joined."""
    parents = {link.child_frame_id.strip("/"): link for link in links}

    def ancestors(frame: str) -> dict[str, RigidTransform]:
        found = {frame: IDENTITY}
        while frame in parents and (parent := parents[frame].header.frame_id.strip("/")) not in found:
            found[parent], frame = transform_of(parents[frame].transform) @ found[frame], parent
        return found

    from_target, from_source = ancestors(target.strip("/")), ancestors(source.strip("/"))
    shared = next((frame for frame in from_source if frame in from_target), None)
    return None if shared is None else from_target[shared].inverse @ from_source[shared]
