"""`handfit track` on a minute of simulated VGA PNG images, against Pillow with MediaPipe Hands, start-up included.

python benchmarks/whole_command.py WORK PEER/bin/python, with PEER as in `peer.py`
"""

import sys
from pathlib import Path

import common  # noqa: F401

import numpy as np
import typer
from depth_speed import as_skin
from features import measure
from peer import run_mediapipe
from printing import print_row

import handfit
from handfit.simulate.recording import SimulatedRecording, Staging
from handfit.simulate.writers import write_labeled_depth

CAMERA = handfit.Camera(fx=480, fy=480, cx=319.5, cy=239.5, width=640, height=480, depth_scale=0.001, fps=30)
FRAMES = 1800
API = "import handfit, sys; handfit.track(sys.argv[1]).collect()"


def lengthened(folder: Path, longer: Path, times: int) -> Path:
    """The recording, played to and fro."""
    if not longer.exists():
        longer.mkdir()
        (longer / "camera.json").hardlink_to(folder / "camera.json")
        files = sorted(folder.glob("*.png"))
        for index, file in enumerate((files + files[::-1]) * (times // 2)):
            (longer / f"{index:06d}.png").hardlink_to(file)
    return longer


def main(work: Path, peer_python: Path, seed: int = 41, long: bool = True) -> None:
    recording, folder = SimulatedRecording(Staging(seed, FRAMES, camera=CAMERA)), work / f"minute{seed}"
    if not folder.exists():
        write_labeled_depth(folder, CAMERA, recording.frames())
    program = sys.executable, "-m", "handfit"
    track, table = (*program, "track"), ("-o", work / "poses.csv")
    commands = {
        "track": (*track, folder, *table),
        "track --smooth": (*track, folder, *table, "--smooth"),
        "track, with a GIF": (*track, folder, *table, "-o", work / "overlay.gif"),
        "track, with an MP4": (*track, folder, *table, "-o", work / "overlay.mp4"),
        "track().collect()": (sys.executable, "-c", API, folder),
    }
    if long:
        commands["track, ten minutes"] = (*track, lengthened(folder, work / f"long{seed}", 10), *table)
    measure([*program, "demo", "--frames", "40", "-o", str(work / "demo")])  # compiles
    results = {name: measure([*map(str, command)]) for name, command in commands.items()}
    pictures = [as_skin(CAMERA, frame.depth, frame.hands[0].joints) for frame in map(recording.frame, range(100))]
    peer = run_mediapipe(peer_python, pictures, folder)
    found = np.mean([*map(bool, peer["landmarks"])])
    print(
        f"Pillow with MediaPipe takes {peer['total_seconds']:.1f} s, and finds the hand in {found:.0%} of the frames."
    )
    print_row(["", "seconds", "MB", "times as fast"], is_header=True)
    for name, (seconds, megabytes) in results.items():
        print_row([name, seconds, round(megabytes), peer["total_seconds"] * (10 if "ten" in name else 1) / seconds])


if __name__ == "__main__":
    typer.run(main)
