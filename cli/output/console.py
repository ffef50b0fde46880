"""Messages and progress bars. They go to standard error, leaving standard output to results."""

import io
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ...core.progress import Advance, shown_on


def say(message: str) -> None:
    with suppress(BrokenPipeError):  # Nobody is listening, but the work may still have files to write.
        print(message, file=sys.stderr)


class _Messages(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._notes: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.levelno < logging.WARNING:
            say(message)
        elif message not in self._notes:  # Each fold and trial would repeat it.
            self._notes.add(message)
            say(f"note: {message}")


@contextmanager
def attached() -> Iterator[None]:
    """Show the library's messages and progress."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A console may lack the letters of an asset's name.
        sys.stdout.reconfigure(errors="backslashreplace")
    logger, handler = logging.getLogger("foliogym"), _Messages()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        with shown_on(progress_bar):
            yield
    finally:
        logger.removeHandler(handler)


@contextmanager
def progress_bar(description: str, total: int) -> Iterator[Advance]:
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    if not console.is_terminal:  # Even a hidden bar writes a line end, and exits if the pipe is closed.
        yield lambda units: None
        return
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task(description, total=total)
        yield lambda units: bar.advance(task, units)
