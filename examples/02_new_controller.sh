#!/usr/bin/env bash
# From a controller file to a moving avatar, in the current folder. HANDS and SAMPLES shrink the budget.
set -euo pipefail
controller="$(dirname "$0")/cylinder.toml"

handfit simulate dataset --controller "$controller" --hands "${HANDS:-12000}" -o data
handfit train data --samples "${SAMPLES:-3000000}" -o cylinder.onnx
handfit simulate controller --controller "$controller" --frames 300 -o take
handfit track take/signals.csv --model cylinder.onnx -o poses.csv -o hand.glb --send "${AVATAR:-vmc://127.0.0.1:39539}"
handfit evaluate poses.csv take/labels.csv
