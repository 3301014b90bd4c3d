"""The depth tracker."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

import numpy as np

from handfit.core.compiled import Array
from handfit.core.errors import HandfitError
from handfit.core.pictures import Picture
from handfit.core.validation import Name, checked, loaded, number_array
from handfit.geometry.camera import Camera
from handfit.hand.pose import JOINT_COUNT, HandChoice
from handfit.hand.profile import Profile, load_profile
from handfit.hand.shape import is_plausible_length
from handfit.hand.state import HandState
from handfit.optim.costs.keypoints import KeypointCost
from handfit.tracking.base import Tracker
from handfit.tracking.capacitive.electrodes import body_of, usual_grip
from handfit.tracking.capacitive.layout import Controller
from handfit.tracking.color.frame import ColorFrame
from handfit.tracking.color.networks import load_networks
from handfit.tracking.depth.color_guide import ColorGuide, ColorUse
from handfit.tracking.depth.detector import Detection
from handfit.tracking.depth.held_object import NOTHING_SENSED, HeldMethod
from handfit.tracking.depth.identity import Identities
from handfit.tracking.depth.loop import Images, TrackingLoop, update_loops
from handfit.tracking.depth.method import FitMethod, ObjectPose
from handfit.tracking.depth.particle.options import ParticleSettings
from handfit.tracking.depth.particle.particle_method import ParticleMethod
from handfit.tracking.depth.settings import BARE_HAND, HOLDING_HAND
from handfit.tracking.depth.shape_filter import ShapeFilter

Method = Literal["fit", "hmf", "sop", "sft"]
_USUAL_FPS = 30.0


class DepthTracker(Tracker):
    """Follows one hand through depth frames, in the camera's frame, and learns its shape.

    Args:
        camera: The camera, or the path of its file.
        hand: The side to follow. With `auto` it is the first hand that is found, or the controller's side.
        mirrored: The frames are flipped left to right.
        profile: A shape to start from, or the path of one.
        lock_shape: Keep the profile's shape, or the average one, unchanged.
        method: `fit`, or one of the 2015 paper's particle methods.
        particles: The settings of those methods.
        controller: A controller that the hand holds, or the path of its file.

    Attributes:
        camera: The camera.
        is_locked: `lock_shape` was given.
    """

    @checked
    def __init__(
        self,
        camera: Camera | Name,
        *,
        hand: HandChoice = "auto",
        mirrored: bool = False,
        profile: Profile | Name | None = None,
        lock_shape: bool = False,
        method: Method = "fit",
        particles: ParticleSettings | None = None,
        controller: Controller | Name | None = None,
    ) -> None:
        self.camera, self.mirrored, self.is_locked = loaded(camera, Camera.load), mirrored, lock_shape
        super().__init__(self.camera.fps or _USUAL_FPS)
        layout, particles = loaded(controller, Controller.load), particles or ParticleSettings()
        self._hand: HandChoice = layout.side if layout and hand == "auto" else hand
        if method == "fit" and particles.backend != "cpu":
            raise HandfitError("The fit method runs on the CPU alone. `backend='cuda'` is for hmf, sop and sft.")
        if method != "fit" and layout:
            raise HandfitError(f"`method={method!r}` does not apply to a hand that holds a controller. Leave it out.")
        fit = HeldMethod(HOLDING_HAND, body_of(layout), usual_grip(layout)) if layout else FitMethod(BARE_HAND)
        fit = fit if method == "fit" else ParticleMethod(BARE_HAND, method, particles)
        fit.measures_shape &= profile is not None or not lock_shape  # the average shape stands for anyone
        profile = loaded(profile, load_profile) or (Profile.average() if lock_shape else None)
        if profile is not None and self._hand != "auto":
            profile = profile.of(self._hand)
        identities = Identities(profile, lock_shape, fit.shape_estimator, fit.settings.identity)
        self._loop = TrackingLoop(fit, self._hand, identities, None, ColorGuide(fit.settings.color))

    def _rewind(self) -> None:
        loop = self._loop
        identities, color = loop.identities.replayed(), loop.color.copied(is_reset=True)
        self._loop = TrackingLoop(copy.copy(loop.method), self._hand, identities, loop.first_side, color)

    @property
    def profile(self) -> Profile | None:
        known = self._loop.identities.current
        return known.profile if known and is_plausible_length(known.shape.hand_length) else None

    @property
    def profiles(self) -> list[Profile]:
        return [each for each in self._loop.identities.profiles if is_plausible_length(each.shape.hand_length)]

    @property
    def is_measured(self) -> bool:
        track = self._loop.track
        return bool(
            track and not track.measured and isinstance(track.shapes, ShapeFilter) and track.shapes.is_converged
        )

    @property
    def measured_length(self) -> float | None:
        """The length in metres of the hand that was followed longest, also if no hand can be that long. Or None."""
        return next((each.shape.hand_length for each in self._loop.identities.profiles), None)

    @property
    def profile_fault(self) -> str | None:
        """A sentence, if the hands that were seen are not that of the given profile. Otherwise None."""
        known = self._loop.identities
        if known.given is None or not known.is_given_refuted:
            return None
        length, given = 1000 * (known.mismatch or self.measured_length or 0), 1000 * known.given.shape.hand_length
        fault = f"The profile is of a hand {given:.0f} mm long, and this one measures {length:.0f} mm."
        remedy = "Give this person's, or leave out `lock_shape=`." if known.is_locked else "The profile was given up."
        return f"{fault} {remedy}"

    @property
    def refused_length(self) -> float | None:
        """The length in metres of a hand in the last frame that was refused for its size, or None."""
        return self._loop.refused_length

    @property
    def held_object(self) -> ObjectPose | None:
        """The controller's pose in the last frame, or None without one."""
        return None if self._loop.track is None else self._loop.track.hypothesis.held

    @property
    def color_use(self) -> ColorUse:
        """What has been made of colour so far."""
        return self._loop.color.use

    def _images(self, depth: Array, color: Picture | None = None) -> Images:
        image = self.camera.image(depth, self.mirrored)
        if color is None:
            return Images(image, None)
        load_networks()
        return Images(image, ColorFrame(color, self.camera, self.mirrored))

    def update(self, depth: Array, time_s: float | None = None, *, color: Picture | None = None) -> HandState | None:
        """Track one frame.

        Args:
            depth: (height, width) integers in the camera's unit, or float metres.
            time_s: The frame's time in seconds. Without it, frames are evenly spaced at the camera's rate, or at 30 Hz.
            color: (height, width, 3) uint8 RGB of the same moment, from `camera.color` or else registered to the depth.
                Or a function that gives it, which is called only if it is needed. It needs `handfit fetch-models`.

        Returns:
            The hand, or None with the reason in `status`.
        """
        return self.update_together([self], depth, time_s, color=color)[0]

    def expect(self, joints: Array) -> None:
        """Look for the hand here first in the next frame, if none is being followed.

        Args:
            joints: (21, 3) metres in the camera's frame, from another detector, say. A rough guess will do.
        """
        joints = number_array("joints", joints).astype(float)
        is_whole = joints.shape == (JOINT_COUNT, 3) and np.isfinite(joints).all()
        if not (is_whole and (joints[:, 2] > 0).all() and np.diff(joints, axis=0).any(axis=1).all()):
            raise HandfitError("The joints must be (21, 3) distinct places in metres, in front of the camera.")
        self._loop.expected = Detection.of(joints)

    def track_backward(
        self, earlier: Iterable[tuple[float, Array] | tuple[float, Array, Picture | None]]
    ) -> Iterator[HandState]:
        """Follow the hand of the last frame back through frames in which it had not yet been found.

        Args:
            earlier: The time in seconds, the depth and any colour of each frame before the last, the latest first.

        Returns:
            The hand in each, until it is lost. The particle methods give none.
        """
        return self._loop.backward((frame[0], self._images(*frame[1:])) for frame in earlier)

    @staticmethod
    def update_together(
        trackers: Sequence[DepthTracker], depth: Array, time_s: float | None = None, *, color: Picture | None = None
    ) -> list[HandState | None]:
        """Track one frame with a tracker for each hand. None of them picks up a hand that another follows.

        Args:
            trackers: Trackers of one camera, each for its own side.
            depth: As in `update`.
            time_s: As in `update`.
            color: As in `update`.

        Returns:
            Each tracker's hand, or None.
        """
        images = trackers[0]._images(depth, color)
        for tracker in trackers:
            tracker._clock.advance(time_s)
        hands = update_loops([tracker._loop for tracker in trackers], images, trackers[0]._clock.time_s)
        for tracker in trackers:
            tracker.status = tracker._loop.status
        return hands


def give_sensed_joints(tracker: DepthTracker, joints: KeypointCost | None) -> None:
    """The next frames are also fitted to `joints`, which the held controller senses in its own frame."""
    method = tracker._loop.method
    assert isinstance(method, HeldMethod)
    method.sensed = joints or NOTHING_SENSED
