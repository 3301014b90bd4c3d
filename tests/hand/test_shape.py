import numpy as np
import pytest
from support import error_mm, random_hand

from handfit.hand.kinematics import joints_of
from handfit.hand.pose import Pose
from handfit.hand.profile import Profile
from handfit.hand.shape import Shape, sample_shape
from handfit.hand.surface import rig_of
from handfit.optim.inverse_kinematics import poses_from_joints, shape_from_joints, side_of
from handfit.simulate.motion.free_hand import finger_motion


def test_sampled_hands_follow_ansur():
    rng = np.random.default_rng(0)
    sizes = 1000 * np.array([[*sample_shape(rng).measurements.values()][:2] for _ in range(3000)])
    assert sizes.mean(axis=0) == pytest.approx([187.2, 83.3], abs=1.0)
    assert sizes.std(axis=0) == pytest.approx([11.7, 6.5], rel=0.2)


def test_hand_length_runs_from_the_wrist_to_the_end_of_the_skin():
    shape = Shape.average(0.21)
    assert np.linalg.norm(joints_of(shape, Pose.of())[12]) + shape.radii[2, 3] == pytest.approx(0.21)


@pytest.mark.parametrize("side", ["left", "right"])
def test_shape_side_and_angles_come_back_from_joints_with_gaps(side):
    hand = random_hand(5, side)
    angles = finger_motion(np.random.default_rng(1), rig_of(hand.shape), np.arange(30) / 5)
    truth = np.array([joints_of(hand.shape, hand.pose._replace(angles=frame)) for frame in angles])
    given = truth.copy()
    given[3], given[7, 6] = np.nan, np.nan
    shape = shape_from_joints(given)
    assert shape.bone_lengths == pytest.approx(hand.shape.bone_lengths, abs=0.0005)
    assert side_of(shape, given) == side
    mirror = [-1 if side == "left" else 1, 1, 1]
    poses = poses_from_joints(shape, given * mirror)
    assert poses[3] is None
    assert error_mm(np.array([joints_of(shape, pose) for pose in poses[4:]]), truth[4:] * mirror) < 1.5


def test_two_measurements_of_a_hand_combine_as_their_precisions_say():
    first = Profile.average(0.17)
    second = Profile.rough(Shape.average(0.19), np.linspace(0.001, 0.004, len(first.shape.values)))
    precisions = [np.linalg.inv(each.covariance) for each in (first, second)]
    both, covariance = first.combined_with(second), np.linalg.inv(sum(precisions))
    mean = covariance @ (precisions[0] @ first.shape.values + precisions[1] @ second.shape.values)
    np.testing.assert_allclose(both.shape.values, mean, atol=1e-7)
    np.testing.assert_allclose(both.covariance, covariance, atol=1e-10)
