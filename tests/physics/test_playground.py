from dataclasses import replace

import numpy as np
import pytest
from pythonosc.udp_client import SimpleUDPClient
from support import random_hand, wait_until

from handfit import Playground
from handfit.geometry.cones import skin_distances
from handfit.geometry.transform import IDENTITY, RigidTransform
from handfit.hand.kinematics import forward_kinematics
from handfit.hand.surface import CONES, rig_of
from handfit.io.streaming.vmc import VmcTrackers
from handfit.physics.placement import Placement
from handfit.physics.scripted_motion import flat, motion_for, pinching

CUBE, FIRM, LIGHT = 0.015, 0.005, 0.0145


def play(world, script, seconds):
    for tick in range(round(90 * seconds)):
        world.step(script(tick / 90))


def lift(gap):
    world = Playground("pinch")
    play(world, lambda t: [pinching([0, 0.0105, 0], np.interp(t, [0, 0.5], [0.04, gap]))], 0.7)
    play(world, lambda t: [pinching([0, 0.0105 + 0.15 * t * t * (3 - 2 * t), 0], gap)], 1)
    return world


def test_a_pinch_holds_through_shaking_and_opening_drops():
    world = lift(FIRM)
    before = world.positions[0]
    assert before[1] > 0.14
    assert world.presses["right"][:2].min() > 0.2
    assert world.presses["right"][2:].max() == 0
    play(world, lambda t: [pinching([0, 0.16, 0] + 0.02 * (1 - np.cos(2 * np.pi * t * np.array([2, 3, 1]))), FIRM)], 5)
    play(world, lambda t: [pinching([0, 0.16, 0], FIRM)], 0.3)
    assert world.positions[0] == pytest.approx(before, abs=0.005)
    play(world, lambda t: [pinching([0, 0.16, 0], 0.04)], 1)
    assert world.positions[0, 1] == pytest.approx(CUBE / 2, abs=0.001)
    assert not world.presses["right"].any()


def test_a_light_touch_lets_it_slip_and_a_deeper_press_is_a_stronger_one():
    assert lift(LIGHT).positions[0, 1] < 0.01
    assert lift(0.003).presses["right"][1] > 1.3 * lift(0.008).presses["right"][1] > 0


def test_fingers_stop_at_the_cube_that_the_tracked_ones_sink_into():
    world = lift(0.0)
    center = world.positions.T.astype(np.float32)
    physical, tracked = (
        forward_kinematics(rig_of(hand.shape), hand.pose).spheres
        for hand in (world.hands["right"], pinching([0, 0.16, 0], 0.0))
    )
    assert skin_distances(center, tracked, CONES)[0] < 0.003
    assert skin_distances(center, physical, CONES)[0] > CUBE / 2 - 0.001


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_free_physical_hand_is_the_tracked_one(side):
    world, hand = Playground([]), random_hand(3, side).transformed(RigidTransform(np.eye(3), np.array([0, 0.6, 0])))
    play(world, lambda _: [hand], 0.3)
    assert world.hands[side].joints == pytest.approx(hand.joints, abs=0.0005)
    centers = [world._data.body(f"{side}{3 * digit + 2}").xpos for digit in range(5)]
    assert np.array(centers) == pytest.approx(hand.joints[3::4], abs=0.0005)


def test_two_hands_carry_a_box_and_one_cannot():
    script = motion_for("carry")[0]
    for hands, is_carried in ((slice(None), True), (slice(1), False)):
        world = Playground("carry")
        play(world, lambda t, hands=hands: script(t)[hands], 3.8)
        assert (world.positions[0, 1] > 0.17) == is_carried


def test_the_built_in_motion_stacks_one_tower_and_knocks_over_another():
    world, (script, seconds) = Playground("stack"), motion_for("stack")
    play(world, script, seconds)
    assert world.positions[0] == pytest.approx([0, 0.075, 0], abs=0.01)
    assert world.positions[6, 1] < 0.06


@pytest.mark.parametrize("fault", ["a jump into the tower", "a jump through it", "a loss", "a jump into the table"])
def test_a_fault_of_tracking_throws_nothing(fault):
    world, start = Playground("stack"), [0.06, 0.1, 0.0]
    target = {
        "a jump into the tower": [-0.01, 0.06, 0],
        "a jump through it": [-0.4, 0.08, 0],
        "a jump into the table": [0, -0.03, 0],
    }
    before = world.positions
    play(world, lambda _: [flat("right", np.array(start))], 0.3)
    play(world, lambda _: [flat("right", np.array(target[fault]))] if fault in target else [], 0.5)
    play(world, lambda _: [flat("right", np.array([-0.17, 0.07, 0]))], 0.5)
    assert np.abs(world.positions - before).max() < 0.01


def test_losing_a_hand_that_holds_something_just_drops_it():
    world = lift(0.0)
    play(world, lambda _: [], 1.5)
    assert np.abs(world.positions[0]).max() < 0.04
    assert world.hands == {}


def test_an_outside_tracker_places_a_controller():
    trackers = VmcTrackers("vmc://127.0.0.1:0?right=LHR-B")
    client = SimpleUDPClient("127.0.0.1", trackers.port)
    client.send_message("/VMC/Ext/Tra/Pos", ["broken", "x"])
    client.send_message("/VMC/Ext/Tra/Pos", ["LHR-A", 9.0, 9.0, 9.0, 0.0, 0.0, 0.0, 1.0])
    client.send_message("/VMC/Ext/Tra/Pos", ["LHR-B", 1.0, 2.0, 3.0, 0.0, 0.5**0.5, 0.0, 0.5**0.5])
    wait_until(lambda: trackers.transform("right"))
    rotation, position = trackers.transform("right")
    assert position == pytest.approx([1, 2, -3])
    assert rotation @ [0, 0, -1] == pytest.approx(
        [1, 0, 0], abs=1e-6
    )  # Unity's quarter turn about y takes forward to the right
    assert trackers.transform("left").translation == pytest.approx([9, 9, -9])
    wait_until(lambda: trackers.transform("right") is None)
    trackers.close()


def dragged(world, hand, start, end, seconds):
    """The handle leaps from one place to the other."""
    placement = Placement(RigidTransform(np.eye(3), np.array(start)), IDENTITY)
    for place in (start, end):
        handle = RigidTransform(np.eye(3), np.array(place))
        play(world, lambda _, handle=handle: [hand.transformed(placement.toward(handle))], seconds)


def test_a_brisk_drag_pushes_a_box_off_the_table_and_a_push_is_no_grasp():
    world, hand = Playground("carry"), flat("right", np.array([0, 0.07, 0]))
    dragged(world, hand, [0.15, 0, 0], [0.0, 0, 0], 1)
    assert world.positions[0, 0] < -0.06
    assert not world.held.any()
    dragged(world, hand, [0.0, 0, 0], [-0.5, 0, 0], 2)
    assert world.positions[0, 1] < -0.5


def test_a_hand_that_was_dragged_into_the_table_still_pushes():
    world, hand = Playground("carry"), flat("right", np.array([0, 0.07, 0]))
    dragged(world, hand, [0.2, 0, 0], [0.2, -0.08, 0], 0.8)
    assert world.hands["right"].joints[:, 1].min() > 0
    dragged(world, hand, [0.2, -0.08, 0], [0.0, -0.08, 0], 1.3)
    assert world.positions[0, 0] < -0.03


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_hand_in_any_attitude_is_brought_to_a_box_and_lifts_it(side):
    world, attitude = Playground("pinch"), random_hand(5, side).pose

    def tracked(gap):
        hand = pinching([0, 0, 0], gap)
        return replace(hand, pose=attitude._replace(angles=hand.pose.angles))

    away = RigidTransform(np.eye(3), np.array([0, 0.3, 0]))
    placement = Placement(away, RigidTransform(np.eye(3), -attitude.position))
    over = placement.handle_over(tracked(0.04), world.positions[0])
    for lowering, gap, seconds in [
        (-0.2, 0.04, 2.5),
        (0, 0.04, 1.2),
        (0.047, 0.04, 0.7),
        (0.047, FIRM, 0.4),
        (-0.05, FIRM, 0.9),
    ]:
        hand, handle = tracked(gap), RigidTransform(np.eye(3), over - [0, lowering, 0])
        play(world, lambda _, hand=hand, handle=handle: [hand.transformed(placement.toward(handle))], seconds)
        assert world.held[0] == (lowering == -0.05)
    assert world.positions[0, 1] > 0.08
