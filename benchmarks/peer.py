"""MediaPipe Hands, which has an environment of its own:

python3.11 -m venv PEER && PEER/bin/pip install mediapipe==0.10.14
"""

import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from handfit.core.compiled import Array


def run_mediapipe(python: Path, pictures: list[Array], *folder: Path) -> dict[str, Any]:
    """For each picture: its `seconds`, its `cpu_seconds`, and its `landmarks` as fractions of the image, or None.

    `total_seconds` is the whole process's. With a `folder`, that reads its images too.
    """
    with tempfile.TemporaryDirectory() as scratch:
        np.save(stack := Path(scratch, "pictures.npy"), pictures)
        script = Path(__file__).with_name("mediapipe_peer.py")
        began = time.perf_counter()
        output = subprocess.run([python, script, stack, *folder], capture_output=True, check=True).stdout
        return {"total_seconds": time.perf_counter() - began} | json.loads(output)
