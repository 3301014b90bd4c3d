"""Runs MediaPipe Hands on a stack of pictures, in MediaPipe's own environment. `peer.py` calls it."""

import json
import sys
import time

import mediapipe
import numpy as np

seconds, cpu_seconds, landmarks = [], [], []
with mediapipe.solutions.hands.Hands(static_image_mode=False, max_num_hands=1) as hands:
    pictures = np.load(sys.argv[1])
    hands.process(np.zeros_like(pictures[0]))
    for picture in pictures:
        began, cpu_began = time.perf_counter(), time.process_time()
        found = hands.process(picture).multi_hand_landmarks
        seconds.append(time.perf_counter() - began)
        cpu_seconds.append(time.process_time() - cpu_began)
        landmarks.append(found and [(point.x, point.y) for point in found[0].landmark])
print(json.dumps({"seconds": seconds, "cpu_seconds": cpu_seconds, "landmarks": landmarks}))
