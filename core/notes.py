"""Notes: what a user should know about a result, although nothing was refused."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

logger = logging.getLogger(__name__)

_collectors: ContextVar[tuple[list[str], ...]] = ContextVar("collectors", default=())


def note(message: str) -> None:
    """Log a warning, and hand it to whatever is collecting notes for a result."""
    logger.warning("%s", message)
    keep([message])


def keep(messages: Iterable[str]) -> None:
    """Hand on notes that have been logged already."""
    for message in messages:
        for notes in _collectors.get():
            if message not in notes:
                notes.append(message)


@contextmanager
def collected_notes() -> Iterator[list[str]]:
    """The notes that are made within the block, each once, whatever the level of logging."""
    notes: list[str] = []
    token = _collectors.set((*_collectors.get(), notes))
    try:
        yield notes
    finally:
        _collectors.reset(token)
