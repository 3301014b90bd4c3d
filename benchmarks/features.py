"""Every feature through the command line and the API, each in a new process: `python benchmarks/features.py`.

Each runs on a small simulated input and on ten times a usual one. Times include start-up, and memory is the peak of the
largest process. Needs Linux or macOS, and every extra but cuda and cluster.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from string import Formatter
from typing import Annotated, NamedTuple

import typer
from printing import print_row

HERE = Path(__file__).parent
HANDFIT = [sys.executable, "-m", "handfit"]


class Feature(NamedTuple):
    """`{n}` is the size, `{out}` a free name, and any other field an input of that size."""

    size: str
    command: str | None
    call: str | None  # in api_calls.py


# Small, and usual.
SIZES = {
    "none": (0, 0),
    "frames": (10, 300),
    "samples": (60, 3600),
    "paired samples": (720, 1200),
    "hands": (100, 12_000),
    "steps": (10, 900),
    "study frames": (5, 100),
}
FEATURES = {
    "`--help`, `import handfit`": Feature("none", "--help", "start"),
    "`doctor`": Feature("none", "doctor", None),
    "`demo`": Feature("frames", "demo --frames {n} -o {out}", None),
    "`simulate depth`": Feature("frames", "simulate depth --frames {n} -o {depth}", "simulate_depth {n} {out}"),
    "`track` PNG to `.csv`": Feature("frames", "track {depth} -o {out}.csv", "track {depth} {out}.csv"),
    "`track` bag to `.csv`": Feature("frames", "track {bag} -o {out}.csv", "track {bag} {out}.csv"),
    "`track` PNG to `.gif`": Feature("frames", "track {depth} -o {out}.gif", "track {depth} {out}.gif"),
    "`track --method sft`": Feature(
        "frames", "track {depth} --method sft -o {out}.csv", "track_with_method {depth} sft {out}.csv"
    ),
    "`record` from a bag": Feature("frames", "record {bag} -o {out}", "record {bag} {out}"),
    "`simulate controller`": Feature(
        "samples", "simulate controller --frames {n} -o {take}", "simulate_controller {n} {out}"
    ),
    "`track` signals to `.csv`": Feature(
        "samples", "track {take}/signals.csv -o {out}.csv", "track {take}/signals.csv {out}.csv"
    ),
    "`track` signals to `.glb`, `.bvh`": Feature(
        "samples", "track {take}/signals.csv -o {out}.glb -o {out}.bvh", "track {take}/signals.csv {out}.glb {out}.bvh"
    ),
    "`evaluate`": Feature(
        "samples", "evaluate {take}/labels.csv {take}/labels.csv", "evaluate {take}/labels.csv {take}/labels.csv"
    ),
    "`view` a pose table": Feature("samples", "view {take}/labels.csv", None),
    "`dataset`": Feature("samples", "dataset {take} -o {out}", "dataset {take} {out}"),
    "`label --markers`": Feature(
        "samples",
        "label {capture}/take.csv --markers {capture}/map.toml -o {out}",
        "label {capture}/take.csv {out} {capture}/map.toml",
    ),
    "`simulate paired`": Feature(
        "paired samples", "simulate paired --frames {n} -o {paired}", "simulate_paired {n} {out}"
    ),
    "`track --controller`": Feature(
        "paired samples",
        "track {paired}/depth --controller {paired}/controller.toml -o {out}.csv",
        "track_held {paired} {out}.csv",
    ),
    "`track --with`": Feature(
        "paired samples",
        "track {paired}/depth --with {paired}/signals.csv -o {out}.csv",
        "track_fused {paired} {out}.csv",
    ),
    "`label`": Feature("paired samples", "label {paired} -o {out}", "label {paired} {out}"),
    "`calibrate`": Feature("paired samples", "calibrate {paired} -o {out}", "calibrate {paired} {out}"),
    "`simulate dataset`": Feature("hands", "simulate dataset --hands {n} -o {data}", "simulate_dataset {n} {out}"),
    "`train`, 300,000 samples": Feature(
        "hands", "train {data} --samples 300000 -o {out}.onnx", "train {data} {out}.onnx 300000"
    ),
    "`playground`": Feature("none", "playground", None),
    "`Playground.step`": Feature("steps", None, "playground {n}"),
    "`study convergence`": Feature("study frames", "study convergence --frames {n} -o {out}", "study {n} {out}"),
}
# How each input is made, unless the feature that is being timed has already made it.
MAKERS = {
    "depth": [*HANDFIT, *["simulate", "depth", "--frames", "{n}", "-o", "{depth}"]],
    "take": [*HANDFIT, *["simulate", "controller", "--frames", "{n}", "-o", "{take}"]],
    "paired": [*HANDFIT, *["simulate", "paired", "--frames", "{n}", "-o", "{paired}"]],
    "data": [*HANDFIT, *["simulate", "dataset", "--hands", "{n}", "-o", "{data}"]],
    "bag": [sys.executable, str(HERE / "foreign_inputs.py"), "bag", "{n}", "{bag}"],
    "capture": [sys.executable, str(HERE / "foreign_inputs.py"), "capture", "{n}", "{capture}"],
}


def measure(arguments: list[str]) -> tuple[float, float]:
    """Seconds and megabytes. A page is done when it is served."""
    began, said = time.perf_counter(), ""
    process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    with process.stderr:
        for line in process.stderr:
            said += line
            if line.startswith("Open http"):
                process.kill()
    _, status, usage = os.wait4(process.pid, 0)
    if status and "Open http" not in said:
        sys.exit(said)
    return time.perf_counter() - began, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def run(program: list[str], template: str, size: int, work: Path) -> str:
    words = template.split()
    places = {name: work / f"{size}-{name}{'.bag' if name == 'bag' else ''}" for name in MAKERS}
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        fields = places | {"n": size, "out": Path(scratch, "out")}
        for name in {name for _, name, _, _ in Formatter().parse(template)} & MAKERS.keys():
            if words[-2:] == ["-o", f"{{{name}}}"]:
                shutil.rmtree(places[name], ignore_errors=True)
            elif not places[name].exists():
                measure([word.format(**fields) for word in MAKERS[name]])
        seconds, megabytes = measure([*program, *(word.format(**fields) for word in words)])
    return f"{seconds:.{2 if seconds < 10 else 0}f} s, {megabytes:.0f} MB"


def main(
    only: Annotated[list[str] | None, typer.Option(help="Features whose names hold this.")] = None,
    times: Annotated[int, typer.Option(help="The large input, in usual ones.")] = 10,
    work: Annotated[Path | None, typer.Option(help="A folder that keeps the inputs.")] = None,
) -> None:
    header = "feature", "sizes", "small: command", "API", "large: command", "API"
    print_row(header, is_header=True)
    with tempfile.TemporaryDirectory() as scratch:
        (work := work or Path(scratch)).mkdir(exist_ok=True)
        for name, feature in FEATURES.items():
            if only and not any(part in name for part in only):
                continue
            small, large = SIZES[feature.size][0], times * SIZES[feature.size][1]
            ways = (HANDFIT, feature.command), ([sys.executable, str(HERE / "api_calls.py")], feature.call)
            run(*next(way for way in ways if way[1]), small, work)  # compiles
            cells = [
                run(program, template, size, work) if template and (size or not is_large) else ""
                for is_large, size in enumerate((small, large))
                for program, template in ways
            ]
            print_row([name, f"{small:,} and {large:,} {feature.size}" if small else "", *cells])


if __name__ == "__main__":
    typer.run(main)
