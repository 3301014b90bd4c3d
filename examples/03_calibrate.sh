#!/usr/bin/env bash
# Calibrating one simulated person, in the current folder. With hardware, `handfit record` makes the recording.
set -euo pipefail

handfit simulate paired --hand "${HAND:-right}" --seed "${SEED:-0}" --movement all --frames "${FRAMES:-3360}" --clock-offset-ms 250 -o recording
handfit calibrate recording -o me
handfit track recording/depth --with recording/signals.csv --profile me/profile.json --model me/model.onnx -o poses.csv
handfit evaluate poses.csv recording/labels.csv
