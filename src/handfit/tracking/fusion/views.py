"""The camera's view of a hand on a controller, in that controller's frame."""

from typing import NamedTuple

import numpy as np

from handfit.core.compiled import Array
from handfit.core.errors import HandfitError
from handfit.core.pictures import Picture
from handfit.geometry.transform import RigidTransform
from handfit.hand.state import HandState
from handfit.tracking.capacitive.layout import Controller
from handfit.tracking.depth.depth_tracker import DepthTracker

LONGEST_GAP = 0.12  # seconds between two views that are still joined by a line


class View(NamedTuple):
    time_s: float
    transform: RigidTransform  # from the right-hand controller's frame to the camera's
    hand: HandState  # a right one, in the controller's frame
    sees_rotation: bool


def view_of(tracker: DepthTracker, depth: Array, time_s: float, color: Picture | None = None) -> View | None:
    """Track one frame with a tracker that was given the controller."""
    if (hand := tracker.update(depth, time_s, color=color)) is None or (held := tracker.held_object) is None:
        return None
    transform, is_rotation_seen = held
    return View(time_s, transform, hand.transformed(transform.inverse), is_rotation_seen)


def check_is_not_round(controller: Controller) -> None:
    if controller.top is None and not controller.blocks:
        raise HandfitError(
            f"The rotation of {controller.name!r} cannot be seen: it is the same all round its axis. Fix a block of "
            "some 40 mm to one end, clear of the hand, and add it to the controller file."
        )


def check_rotation_was_seen(views: list[View]) -> None:
    if not views:
        raise HandfitError("The camera never sees a hand on this controller. Check its side, depth unit and view.")
    if (fraction := np.mean([view.sees_rotation for view in views])) < 0.3:
        raise HandfitError(
            f"The controller's rotation can be seen in only {fraction:.0%} of the frames. Turn its top or blocks "
            "toward the camera, and check that the controller file describes them."
        )
