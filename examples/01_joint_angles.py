"""Joint angles from a depth recording. With no argument, it simulates one."""

import math
import sys

import handfit
from handfit.simulate.recording import SimulatedRecording, Staging

run = handfit.track(sys.argv[1] if len(sys.argv) > 1 else SimulatedRecording(Staging(frames=60)))
flexions = [math.degrees(hand.angles["index_pip_flexion"]) for frame in run for hand in frame.hands]
if not flexions:
    sys.exit(run.summary.outcome())
print(f"The index finger's middle joint moved between {min(flexions):.0f} and {max(flexions):.0f} degrees.")
print(f"The hand is {1000 * run.profile.shape.hand_length:.0f} mm long.")
