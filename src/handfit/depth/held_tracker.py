"""Tracking a hand together with the object that it holds."""

import math
from typing import NamedTuple

import numpy as np

from handfit.clock import Clock
from handfit.compiled import Array, frozen
from handfit.depth.agitation import stiffness_after
from handfit.depth.attempt import Attempt
from handfit.depth.camera import Camera
from handfit.depth.finder import Sighting, find_hands
from handfit.depth.fit import evidence_of, fit_afresh, fit_onward
from handfit.depth.held_fit import BodyFit, Obstacle, fit_body
from handfit.depth.lens import DepthImage
from handfit.depth.observation import observe, points_beside_hand
from handfit.depth.proposer import Proposal, propose, propose_near
from handfit.depth.shape_filter import ShapeFilter
from handfit.depth.track import sighted
from handfit.hand.held_body import Body
from handfit.hand.joints import INDEX_MCP, Side
from handfit.hand.pose import Placement, Pose
from handfit.hand.priors import free_hand_prior
from handfit.hand.profile import Profile
from handfit.hand.shape import is_plausible_length
from handfit.hand.skeleton import palm_from_joints
from handfit.hand.state import HandState

_NETWORKS = "held-"
_START_CONFIDENCE, _KEEP_CONFIDENCE, _TEACH_CONFIDENCE = 0.5, 0.15, 0.5
_WIDE_KNEES = frozen([0.02, 0.015, 0.01, 0.007, 0.005, 0.003, 0.003])
_NARROW_KNEES = frozen([0.008, 0.004, 0.003])
_MOTION_SD = math.radians(24)  # many fingers are hidden, and a firm memory of them would make the labels late
_GRIP_MEMORY = 20  # frames
_RETRY_EVERY = 5  # frames, at which the object is also sought from the usual grip


class Holder(NamedTuple):
    """An object for a right hand, with the usual place of that hand on it."""

    body: Body
    grip: Placement  # of the wrist's axes and the index knuckle, in the object's frame


class HeldTracker:
    """After each `update` with a hand, `placement` is the object's in the camera's frame: a mirrored one if left."""

    def __init__(
        self,
        camera: Camera,
        holder: Holder,
        side: Side,
        *,
        mirrored: bool = False,
        profile: Profile | None = None,
        lock_shape: bool = False,
    ) -> None:
        self.camera, self.mirrored, self._holder, self._side = camera, mirrored, holder, side
        self._shapes: ShapeFilter | None = None
        if profile is not None or lock_shape:
            self._shapes = ShapeFilter(profile or Profile.average(), is_known=True, is_locked=lock_shape)
        self._clock, self._grip, self._grip_frames = Clock(camera.fps or 30), holder.grip, 0
        self._last: tuple[HandState, Sighting, Array] | None = None  # with the velocity
        self.placement, self.twist_sd = holder.grip, math.inf
        self.status = "waiting for a frame"
        self.absurd_length: float | None = None

    @property
    def profile(self) -> Profile | None:
        return None if self._shapes is None else self._shapes.profile

    def fresh(self) -> "HeldTracker":
        return HeldTracker(self.camera, self._holder, self._side, mirrored=self.mirrored)

    def restarted(self) -> "HeldTracker":
        again = HeldTracker(
            self.camera, self._holder, self._side, mirrored=self.mirrored, profile=self.profile, lock_shape=True
        )
        again._grip, again._grip_frames = self._grip, self._grip_frames
        return again

    def update(self, depth: Array, time_s: float | None = None) -> HandState | None:
        image, elapsed = self.camera.image(depth, self.mirrored), self._clock.advance(time_s)
        last, self._last, self.absurd_length = self._last, None, None
        if last is not None and self._shapes is not None:
            self._follow(image, self._shapes, *last, elapsed)
        for sighting in () if self._last else find_hands(image, self._clock.frames, _NETWORKS)[:2]:
            self._last = self._last or self._start(image, sighting)
        self.status = f"{'tracking' if self._last else 'looking for'} a {self._side} hand on the controller"
        return None if self._last is None else self._last[0]

    def _start(self, image: DepthImage, sighting: Sighting) -> tuple[HandState, Sighting, Array] | None:
        proposal = propose(image, propose(image, sighting, self._side, _NETWORKS).sighting, self._side, _NETWORKS)
        shapes, length = self._shapes, proposal.sighting.length
        if not (proposal.is_convincing(sighting, True) and proposal.side_log_odds > 0 and proposal.is_within(image)):
            return None
        if not is_plausible_length(length):
            self.absurd_length = length
            return None
        shapes = shapes or ShapeFilter(Profile.average(length), is_known=False)
        body = self._fit_body(image, proposal, shapes, None)
        evidence = evidence_of(observe(image, proposal), proposal)
        attempt = Attempt(
            proposal, evidence, fit_afresh(shapes.rig, evidence, Obstacle(self._holder.body, body.placement))
        )
        if attempt.confidence < _START_CONFIDENCE:
            return None
        self._shapes = shapes
        return *self._accept(image, shapes, attempt, body), np.zeros(3)

    def _follow(
        self, image: DepthImage, shapes: ShapeFilter, hand: HandState, before: Sighting, velocity: Array, elapsed: float
    ) -> None:
        shift = 0.6 * velocity * min(elapsed, 0.1)
        proposal = propose_near(image, before._replace(centre=before.centre + shift), self._side, _NETWORKS)[1]
        if proposal.presence < _KEEP_CONFIDENCE:
            return
        coasted = Placement(proposal.crop.crop_from_camera, proposal.crop.crop_from_camera @ shift)
        body = self._fit_body(image, proposal, shapes, coasted.after(self.placement))
        evidence = evidence_of(observe(image, proposal), proposal)
        obstacle = Obstacle(self._holder.body, body.placement)
        fit = fit_onward(shapes.rig, evidence, coasted.of(hand.pose), stiffness_after(elapsed, _MOTION_SD), obstacle)
        attempt = Attempt(proposal, evidence, fit)
        if attempt.confidence >= _KEEP_CONFIDENCE:
            hand, now = self._accept(image, shapes, attempt, body)
            self._last = hand, now, (now.centre - before.centre) / max(elapsed, 0.004)

    @staticmethod
    def _knuckle(shapes: ShapeFilter, pose: Pose) -> Placement:
        return Placement(pose.basis, pose.position + pose.basis @ shapes.rig.spheres[INDEX_MCP, :3])

    def _fit_body(
        self, image: DepthImage, proposal: Proposal, shapes: ShapeFilter, previous: Placement | None
    ) -> BodyFit:
        points, body = points_beside_hand(image, proposal), self._holder.body
        knuckle = self._knuckle(shapes, palm_from_joints(shapes.rig, free_hand_prior().mean, proposal.joints))
        expected = knuckle.after(self._grip.inverse)
        starts = [] if previous is None else [(previous, _NARROW_KNEES)]
        if previous is None or self._clock.frames % _RETRY_EVERY == 0:
            starts.append((knuckle.after(self._holder.grip.inverse), _WIDE_KNEES))
        if self._grip_frames:
            starts.append((expected, _NARROW_KNEES))
        return min(
            (fit_body(points, body, start, expected, knees) for start, knees in starts), key=lambda fit: fit.energy
        )

    def _accept(
        self, image: DepthImage, shapes: ShapeFilter, attempt: Attempt, body: BodyFit
    ) -> tuple[HandState, Sighting]:
        self.placement = Placement(attempt.proposal.crop.crop_from_camera.T, np.zeros(3)).after(body.placement)
        self.twist_sd = body.twist_sd
        hand, centre, heading = sighted(image, shapes, attempt.pose, attempt.confidence)
        if attempt.confidence > _TEACH_CONFIDENCE and attempt.proposal.is_within(image):
            self._grip_frames = min(self._grip_frames + 1, _GRIP_MEMORY)
            grip = body.placement.inverse.after(self._knuckle(shapes, attempt.fit.pose))
            self._grip = self._grip.toward(grip, 1 / (self._grip_frames + 1))
            shapes.learn(attempt.evidence, attempt.fit)
        return hand, Sighting(centre, heading, hand.shape.hand_length)
