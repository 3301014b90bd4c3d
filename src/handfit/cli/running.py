"""A run as the commands show it: with a progress bar, a closing summary and perhaps a page."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import handfit
from handfit.cli.options import taken_by

if TYPE_CHECKING:
    from handfit.pipeline.run import Run
    from handfit.viewer.server import Server


class Page(NamedTuple):
    name: str
    host: str
    port: int


def tracked(given: dict[str, Any]) -> Run:
    """The run for a command's options."""
    offset = given["clock_offset_ms"]
    return handfit.track(
        **taken_by(handfit.track, given | {"clock_offset": None if offset is None else -offset / 1000})
    )


@contextmanager
def serving(host: str, port: int) -> Iterator[Server]:
    from handfit.cli.console import say
    from handfit.viewer.server import Server

    server = Server("handfit", host, port)
    try:
        say(f"Open {server.url} in a browser. Ctrl-C ends this.")
        yield server
    finally:
        server.stop()


def wait_for_interrupt(meanwhile: Callable[[], None] = lambda: None) -> None:
    with suppress(KeyboardInterrupt):
        while True:
            time.sleep(0.3)
            meanwhile()


def _measurements(run: Run) -> list[str]:
    if not run.summary.tracked or (profile := run.profile) is None:
        return []
    hands = [profile.left, profile] if profile.left else [profile]
    lines = [f"{'':<16}{'left':>6}{'':<13}{'right':>6}"] * (len(hands) > 1)
    for name in profile.shape.measurements:
        cells = (
            f"{1000 * h.measurements[name]:6.1f} mm (SD {1000 * h.uncertainties[name]:.1f})"
            if name in h.measurements
            else f"{'missing':<18}"
            for h in hands
        )
        lines.append(f"  {name.replace('_', ' '):<14}{' '.join(cells)}".rstrip())
    return lines


def run_and_report(
    run: Run,
    outputs: Sequence[Path],
    profile_path: Path | None = None,
    send: Sequence[str] = (),
    page: Page | None = None,
    afterward: Callable[[], None] = lambda: None,
) -> None:
    """The page of a recording stays up until Ctrl-C."""
    from handfit.cli.console import progress_bar, say, stopping_on_interrupt
    from handfit.pipeline.outputs import write_outputs

    with ExitStack() as stack:
        viewer = None
        if page is not None:
            from handfit.viewer.run_page import RunPage

            server = stack.enter_context(serving(page.host, page.port))
            viewer = stack.enter_context(closing(RunPage(server, page.name, run.space, run)))
        with stopping_on_interrupt(run.stop, is_usual=run.is_live):
            with progress_bar(run.pipeline.source if run.is_live else None) as show:
                run.progress = viewer.watching(show) if viewer else show
                messages = write_outputs(run, outputs, profile_path, send, [viewer.add] if viewer else [])
            link = [f"Link: {run.pipeline.source}"] if run.is_live else []
            hint = [] if messages or viewer else ["Add -o poses.csv to keep the poses."]
            lines = run.summary.outcome(), *_measurements(run), *run.summary.remarks(), *link, *messages, *hint
            say("\n".join(lines))
        afterward()
        if viewer is not None and not run.is_live:
            viewer.finish()
            wait_for_interrupt()
