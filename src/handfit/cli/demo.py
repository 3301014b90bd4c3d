"""`handfit demo`."""

from pathlib import Path
from typing import Annotated

import typer

from handfit.cli.options import Port, View
from handfit.cli.running import Page, run_and_report
from handfit.cli.simulate import simulate_depth

_DEMO_SEED, _DEMO_FRAMES = 1, 180


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the results.")] = Path("handfit-demo"),
    seed: Annotated[int, typer.Option(min=0, help="Picks the simulated hand and its motion.")] = _DEMO_SEED,
    frames: Annotated[int, typer.Option(min=1, help="The recording's length.")] = _DEMO_FRAMES,
    view: View = False,
    port: Port = 8080,
) -> None:
    """Track a simulated recording, and leave an overlay to look at."""
    from tempfile import TemporaryDirectory

    import handfit
    from handfit.io.atomic import writing
    from handfit.simulate.recording import Staging

    with writing(output):
        output.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as recording:
        true_length = simulate_depth(Path(recording), Staging(seed=seed, frames=frames)).hand_length

        def report_error() -> None:
            figures = handfit.evaluate(output / "poses.csv", Path(recording, "labels.csv"))
            print(f"Mean joint error against the simulated truth: {figures['error_mm']:.1f} mm")
            print(f"True length of the simulated hand: {1000 * true_length:.1f} mm", flush=True)

        page = Page("a simulated recording", "127.0.0.1", port) if view else None
        outputs = [output / "poses.csv", output / "overlay.gif"]
        run_and_report(handfit.track(recording), outputs, page=page, afterward=report_error)
