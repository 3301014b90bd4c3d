"""Runs MediaPipe Hands on a stack of pictures, in MediaPipe's own environment. `peer.py` calls it.

Given a folder too, it reads each PNG image of that with Pillow, and plays the stack to and fro beside them.
"""

import json
import sys
import time
from itertools import cycle
from pathlib import Path

import mediapipe
import numpy as np
from PIL import Image

seconds, cpu_seconds, landmarks = [], [], []
with mediapipe.solutions.hands.Hands(static_image_mode=False, max_num_hands=1) as hands:
    pictures = np.load(sys.argv[1])
    hands.process(np.zeros_like(pictures[0]))
    files = sorted(Path(sys.argv[2]).glob("*.png")) if sys.argv[2:] else [None] * len(pictures)
    for file, picture in zip(files, cycle([*pictures, *pictures[::-1]]), strict=False):
        if file:
            np.asarray(Image.open(file))
        began, cpu_began = time.perf_counter(), time.process_time()
        found = hands.process(picture).multi_hand_landmarks
        seconds.append(time.perf_counter() - began)
        cpu_seconds.append(time.process_time() - cpu_began)
        landmarks.append(found and [(point.x, point.y) for point in found[0].landmark])
print(json.dumps({"seconds": seconds, "cpu_seconds": cpu_seconds, "landmarks": landmarks}))
