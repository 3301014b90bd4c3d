"""MediaPipe Hands, which has an environment of its own:

python3.11 -m venv PEER && PEER/bin/pip install mediapipe==0.10.14
"""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from handfit.core.compiled import Array


def run_mediapipe(python: Path, pictures: list[Array]) -> dict[str, Any]:
    """For each picture: its `seconds`, its `cpu_seconds`, and its `landmarks` as fractions of the image, or None."""
    with tempfile.TemporaryDirectory() as scratch:
        np.save(stack := Path(scratch, "pictures.npy"), pictures)
        script = Path(__file__).with_name("mediapipe_peer.py")
        return json.loads(subprocess.run([python, script, stack], capture_output=True, check=True).stdout)
