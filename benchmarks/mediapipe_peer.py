"""Times MediaPipe Hands on a stack of pictures. It runs in MediaPipe's own environment, for `depth_speed.py`."""

import json
import sys
import time

import mediapipe
import numpy as np

seconds, found = [], 0
with mediapipe.solutions.hands.Hands(static_image_mode=False, max_num_hands=1) as hands:
    pictures = np.load(sys.argv[1])
    hands.process(np.zeros_like(pictures[0]))
    for picture in pictures:
        began = time.perf_counter()
        found += hands.process(picture).multi_hand_landmarks is not None
        seconds.append(time.perf_counter() - began)
print(json.dumps({"seconds": seconds, "found": found}))
