"""Progress and messages, on standard error."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import typer
from numba.core import event
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_INTERRUPTED = 130


def say(message: str) -> None:
    _console.print(message)


class _CompileNotice(event.Listener):  # type: ignore[misc]
    is_given = False

    def on_start(self, _: Any) -> None:
        if not self.is_given:
            self.is_given = True
            say("Compiling for this machine. This happens once, and takes under a minute.")

    def on_end(self, _: Any) -> None:
        """Numba asks for both halves of a listener."""


event.register("numba:compile", _CompileNotice())


@contextmanager
def progress_bar() -> Iterator[Callable[..., None]]:
    """Yields a function of the stage's name, the work done, the work in all, and a remark."""
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.fields[status]}", markup=False),
    )
    with Progress(*columns, console=_console, transient=True, disable=not _console.is_terminal) as bar:
        task = bar.add_task("Starting", total=None, status="")

        def show(stage: str, done: int, total: int, status: str = "") -> None:
            if stage != bar.tasks[0].description:
                bar.reset(task, description=stage, status=status)
            bar.update(task, completed=done, total=total, status=status)

        yield show


@contextmanager
def stopping_on_interrupt(stop: Callable[[], None]) -> Iterator[None]:
    """The first Ctrl-C lets the work end in good order, and a second one ends it at once."""

    def on_interrupt(*_: Any) -> None:
        signal.signal(signal.SIGINT, before)
        stop()

    before = signal.signal(signal.SIGINT, on_interrupt)
    try:
        yield
    finally:
        was_interrupted = signal.signal(signal.SIGINT, before) is not on_interrupt
    if was_interrupted:
        say("Interrupted: the outputs hold the frames up to that point.")
        raise typer.Exit(_INTERRUPTED)
