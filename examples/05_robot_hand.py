"""Drive a robot hand through dex_retargeting: 05_robot_hand.py HANDS [SOURCE [ROBOT]]

HANDS is the folder robots/hands of dex-urdf, and ROBOT is allegro or leap. With no source, it simulates one.
"""

import sys

from dex_retargeting.constants import HandType, RetargetingType, RobotName, get_default_config_path
from dex_retargeting.retargeting_config import RetargetingConfig

import handfit
from handfit.simulate.recording import SimulatedRecording, Staging

if len(sys.argv) < 2:
    sys.exit(__doc__)
source = sys.argv[2] if len(sys.argv) > 2 else SimulatedRecording(Staging(frames=60))
robot = RobotName[sys.argv[3] if len(sys.argv) > 3 else "allegro"]

RetargetingConfig.set_default_urdf_dir(sys.argv[1])
config = RetargetingConfig.load_from_file(get_default_config_path(robot, RetargetingType.vector, HandType.right))
retargeting = config.build()
origins, tips = retargeting.optimizer.target_link_human_indices

print("time_s", *retargeting.joint_names, sep=",")
for frame in handfit.track(source, hand="right"):
    for hand in frame.hands:
        joints = hand.retargeting_joints
        angles = retargeting.retarget(joints[tips] - joints[origins])
        print(f"{frame.time_s:.3f}", *angles.round(4), sep=",", flush=True)  # send these to the robot instead
