"""A hand that holds a known object: the object's pose from the points that are not the hand's, and its cost term."""

import math
from typing import NamedTuple

import numpy as np

from handfit.core.compiled import Array, helper, kernel
from handfit.core.linalg import solve_in_place
from handfit.geometry.body import Body, distance_to, normal_at
from handfit.geometry.intrinsics import DepthImage
from handfit.geometry.transform import RigidTransform
from handfit.geometry.vectors import Vector, advanced, cross, dot, minus, rotated, row, scaled, transformed
from handfit.hand.pose import INDEX_MCP, JOINT_COUNT, Pose
from handfit.hand.surface import Rig
from handfit.optim.costs.held_body import HeldBodyCost
from handfit.optim.costs.keypoints import KeypointCost
from handfit.optim.costs.pose_prior import free_hand_prior
from handfit.optim.equations import cauchy
from handfit.optim.inverse_kinematics import palm_from_joints
from handfit.tracking.depth.keypoint_network import Keypoints
from handfit.tracking.depth.measurements import Measurements, masked_points, measure_frame
from handfit.tracking.depth.method import FitMethod, Hypothesis, ObjectPose, Prediction, ShapeEstimator
from handfit.tracking.depth.settings import DepthSettings, ObjectSettings

_MARCHING_STEPS, _ON_SURFACE = 12, 0.0005  # of the sphere tracing along a point's ray
NOTHING_SENSED = KeypointCost(np.zeros((JOINT_COUNT, 3)), np.zeros((JOINT_COUNT, 3)))


class _Equations(NamedTuple):
    """The unknowns are a translation and a rotation of the object along its own axes."""

    hessian: Array  # (6, 6)
    descent: Array  # (1, 6) the negative gradient


@helper
def _visible_face(body: Body, point: Vector, ray: Vector, search: float) -> tuple[float, Vector]:
    """A point's distance from the face that its ray meets, and that face's normal.

    The nearest face may be one that the camera cannot see, so it serves only for a ray that meets none.
    """
    blocks, reach = len(body.blocks), -search
    for _ in range(_MARCHING_STEPS):
        probe = advanced(point, ray, reach)
        distance = distance_to(body, probe, blocks)
        if distance < _ON_SURFACE:
            normal = normal_at(body, probe, distance)
            return distance - reach * dot(ray, normal), normal
        reach += distance
        if reach > search:
            break
    distance = distance_to(body, point, blocks)
    return distance, normal_at(body, point, distance)


@helper
def _add_points(
    equations: _Equations, points: Array, body: Body, pose: RigidTransform, loss_scale: float, settings: ObjectSettings
) -> float:
    cost, inverse, origin = 0.0, pose.rotation.T, (pose.translation[0], pose.translation[1], pose.translation[2])
    for index in range(points.shape[1]):
        measured = (float(points[0, index]), float(points[1, index]), float(points[2, index]))
        point = transformed(inverse, minus(measured, origin))
        ray = transformed(inverse, scaled(measured, points[3, index]))
        distance, normal = _visible_face(body, point, ray, settings.search)
        cost += cauchy(min(distance * distance, settings.search**2), settings.loss_scale)[0] / settings.point_sd**2
        weight = (cauchy(distance * distance, loss_scale)[1] / settings.point_sd) ** 2
        slope = normal + cross(point, normal)
        for i in range(6):
            equations.descent[0, i] += weight * distance * slope[i]
            for j in range(6):
                equations.hessian[i, j] += weight * slope[i] * slope[j]
    return cost


@helper
def _add_grip(equations: _Equations, pose: RigidTransform, expected: RigidTransform, settings: ObjectSettings) -> float:
    cost, shift_sd, turn_sd = 0.0, settings.grip_translation_sd, settings.grip_rotation_sd
    for i in range(3):
        shift = turn = 0.0
        first, second = (i + 1) % 3, (i + 2) % 3
        for k in range(3):
            shift += pose.rotation[k, i] * (expected.translation[k] - pose.translation[k])
            turn += pose.rotation[k, second] * expected.rotation[k, first] / 2
            turn -= pose.rotation[k, first] * expected.rotation[k, second] / 2
        for unknown, residual, sd in ((i, shift, shift_sd), (3 + i, turn, turn_sd)):
            equations.hessian[unknown, unknown] += sd**-2
            equations.descent[0, unknown] += residual / sd**2
            cost += (residual / sd) ** 2
    return cost


@kernel
def fit_object(
    points: Array,
    body: Body,
    start: RigidTransform,
    expected: RigidTransform,
    loss_scales: Array,
    settings: ObjectSettings,
) -> tuple[RigidTransform, float, float]:
    """One Gauss-Newton step for each of `loss_scales`. `expected` is where the hand's grip puts the object.

    Returns the pose, its cost, and the SD in radians of its rotation about the grip's axis, by the points alone.
    """
    pose, cost, twist_sd = RigidTransform(start.rotation.copy(), start.translation.copy()), 0.0, 0.0
    for loss_scale in loss_scales:
        equations, twist = _Equations(np.eye(6), np.zeros((1, 6))), np.zeros((1, 6))
        cost = _add_points(equations, points, body, pose, loss_scale, settings)
        twist[0, 4] = 1.0
        solve_in_place(equations.hessian.copy(), twist)
        twist_sd = math.sqrt(twist[0, 4])
        cost += _add_grip(equations, pose, expected, settings)
        hessian, step = equations
        solve_in_place(hessian, step)
        shift, turn = transformed(pose.rotation, row(step, 0)), transformed(pose.rotation, row(step[:, 3:], 0))
        for i in range(3):
            pose.translation[i] += shift[i]
            pose.rotation[:, i] = rotated(row(pose.rotation.T, i), turn)
    return pose, cost, twist_sd


class HeldMethod(FitMethod):
    """The fit with a known object in the hand. Its pose is fitted first, and places two more cost terms."""

    def __init__(self, settings: DepthSettings, body: Body, usual_grip: RigidTransform) -> None:
        """A grip takes a right wrist's axes, with their origin at the index knuckle, into the object's frame."""
        super().__init__(settings)
        self._body, self._usual_grip, self._grip = body, usual_grip, usual_grip
        self._grip_frames = self._frames = 0
        self.sensed = NOTHING_SENSED  # the joints in the object's frame, by its own sensors

    def measure(
        self, image: DepthImage, keypoints: Keypoints, rig: Rig, prediction: Prediction | None
    ) -> tuple[Measurements, ObjectPose | None]:
        own, measurements = self.settings.held, measure_frame(image, keypoints, self.settings.costs)
        held = self._fit_object(image, keypoints, rig, prediction)
        object_from_camera = held.camera_from_object.inverse
        overlap = HeldBodyCost(object_from_camera, self._body, own.overlap_sd, own.overlap_margin)
        sensed = self.sensed._replace(camera_from_world=object_from_camera)
        return measurements._replace(others=(*measurements.others, overlap, sensed)), held

    def _fit_object(
        self, image: DepthImage, keypoints: Keypoints, rig: Rig, prediction: Prediction | None
    ) -> ObjectPose:
        """The work is done in the crop's frame, where the hand and so the object are right-handed."""
        own, crop, self._frames = self.settings.held, keypoints.crop, self._frames + 1
        points = masked_points(image, crop, keypoints.patch, keypoints.obstacle_mask, self.settings.costs.flying_step)
        points = points[:, :: points.shape[1] // own.fit.max_points + 1].copy()
        crop_from_camera = RigidTransform.from_rotation(crop.crop_from_camera)
        knuckle = _knuckle_frame(rig, palm_from_joints(rig, free_hand_prior().mean, keypoints.joints))
        expected = knuckle @ self._grip.inverse
        starts = []
        if prediction is not None and (previous := prediction.previous.held) is not None:
            rotation, translation = previous.camera_from_object
            predicted = RigidTransform(rotation, translation + prediction.translation)
            starts.append((crop_from_camera @ predicted, own.narrow_scales))
        if not starts or self._frames % own.retry_frames == 0:
            starts.append((knuckle @ self._usual_grip.inverse, own.wide_scales))
        if self._grip_frames:
            starts.append((expected, own.narrow_scales))
        fits = [fit_object(points, self._body, start, expected, np.array(scales), own.fit) for start, scales in starts]
        crop_from_object, _, twist_sd = min(fits, key=lambda fit: fit[1])
        return ObjectPose(crop_from_camera.inverse @ crop_from_object, twist_sd < own.max_twist_sd)

    def learn(self, hypothesis: Hypothesis, seen: Array, shapes: ShapeEstimator) -> None:
        assert hypothesis.held is not None
        self._grip_frames = min(self._grip_frames + 1, self.settings.held.grip_frames)
        grip = hypothesis.held.camera_from_object.inverse @ _knuckle_frame(shapes.rig, hypothesis.pose)
        self._grip = self._grip.interpolate(grip, 1 / (self._grip_frames + 1))
        super().learn(hypothesis, seen, shapes)


def _knuckle_frame(rig: Rig, pose: Pose) -> RigidTransform:
    return RigidTransform(pose.basis, pose.space_from_wrist.apply(rig.spheres[INDEX_MCP, :3]))
