"""How far the colour image is out of line with the depth, from where each of them shows the hand."""

import math
from typing import NamedTuple

import numpy as np

from handfit.core.compiled import Array
from handfit.tracking.color.landmarks import Landmarks
from handfit.tracking.color.settings import RegistrationSettings
from handfit.tracking.color.view import ColorImage


class Alignment(NamedTuple):
    """Of one frame's landmarks with the joints from depth."""

    shift: Array  # (2,) of the landmarks from the joints, in their view
    scale: float  # likewise
    distance: float  # metres from the colour camera to the hand
    residual: float  # the median distance in metres that is left after the shift
    scaled_residual: float  # and after the scale too

    @property
    def gap(self) -> float:
        """The shift in metres."""
        return self.distance * math.hypot(*self.shift)


def aligned(landmarks: Landmarks, joints: Array) -> Alignment:
    own = landmarks.view.view_from_world.apply(joints)
    places, distance = own[:, :2] / own[:, 2:], float(own[:, 2].mean())
    offsets = landmarks.places - places
    shift = np.sort(offsets, axis=0)[5:-5].mean(axis=0)
    scale = math.sqrt(landmarks.places.var(axis=0).sum() / places.var(axis=0).sum())
    rests = np.array([offsets - shift, offsets - shift - (scale - 1) * (places - places.mean(axis=0))])
    residuals = distance * np.sort(np.hypot(rests[..., 0], rests[..., 1]))[:, len(places) // 2]
    return Alignment(shift, scale, distance, *residuals.tolist())


class Registration(NamedTuple):
    """Each row is of one frame: the shift along the colour camera's x and y, the log of the scale, and the distance."""

    settings: RegistrationSettings
    rows: Array = np.zeros((0, 4))
    focal: float = 1.0  # of the colour camera, in pixels

    def after(self, image: ColorImage, landmarks: Landmarks, alignment: Alignment) -> Registration:
        color_from_view = image.color_from_world.rotation @ landmarks.view.view_from_world.rotation.T
        new = [*(color_from_view[:2, :2] @ alignment.shift), math.log(alignment.scale + 1e-9), alignment.distance]
        return Registration(self.settings, np.vstack([self.rows[1 - self.settings.frames :], new]), image.camera.fx)

    def moved(self, image: ColorImage, points: Array, sign: float) -> Array:
        """`points` (n, 3) from where depth shows them to where colour does, or back if `sign` is -1."""
        if len(self.rows) < self.settings.min_frames:
            return points
        shift = np.sort(self.rows[:, :2], axis=0)[len(self.rows) // 2] @ image.color_from_world.rotation[:2]
        return np.asarray(points + sign * image.color_from_world.apply(points)[:, 2:] * shift)

    @property
    def fault(self) -> str | None:
        if len(self.rows) < self.settings.named_frames:
            return None
        x, y, log_scale, distance = np.median(self.rows, axis=0)
        # A fault is the same in every frame.
        spread = np.median(np.abs(self.rows - [x, y, log_scale, distance]), axis=0)
        if abs(log_scale) - spread[2] > self.settings.named_scale:
            fault = f"the hand is {math.exp(log_scale):.2f} times as large in it"
        elif distance * (math.hypot(x, y) - math.hypot(*spread[:2])) > self.settings.named_shift:
            across, down = f"{'right' if x > 0 else 'left'}", f"{'down' if y > 0 else 'up'}"
            fault = (
                f"the hand lies {self.focal * abs(x):.0f} pixels {across} and {self.focal * abs(y):.0f} {down} in it"
            )
        else:
            return None
        return f"The colour image is not registered to the depth: {fault}. Check the camera's color."
