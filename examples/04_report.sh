#!/usr/bin/env bash
# From a folder of recordings to a report. Two simulated people stand in for your own.
set -euo pipefail

handfit simulate depth -o study/first --seed 1 --frames "${FRAMES:-300}"
handfit simulate depth -o study/second --seed 2 --frames "${FRAMES:-300}" --hand left
handfit report study -o report
