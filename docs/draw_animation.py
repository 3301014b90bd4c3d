"""Write the README's animation from a simulated recording: `python docs/draw_animation.py`. It needs colour."""

from pathlib import Path

import handfit
from handfit.simulate.recording import SimulatedRecording, Staging

camera = handfit.Camera(fx=420, fy=420, cx=179.5, cy=179.5, width=360, height=360, depth_scale=0.001, fps=12)
staging = Staging(seed=3004, frames=30, camera=camera, person="skinned", holds=True, color=True, distance=0.45)
run = handfit.track(SimulatedRecording(staging), color=True)
print(*handfit.write_outputs(run, Path(__file__).with_name("tracking.gif")))
