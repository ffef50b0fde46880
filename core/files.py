"""Writing results so that a failure leaves no half-written file."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def staged(folder: Path, last: str = "") -> Iterator[Path]:
    """Give a scratch folder, whose files move into `folder` only once all of them are written.

    The file named `last` moves after the others, so it may refer to them.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".foliogym-", dir=folder) as scratch:
        stage = Path(scratch)
        yield stage
        files = [path for path in stage.rglob("*") if path.is_file()]
        for file in files:
            with file.open("rb+") as written:  # A full disk may only show now.
                os.fsync(written.fileno())
        for file in sorted(files, key=lambda path: path.name == last):
            destination = folder / file.relative_to(stage)
            destination.parent.mkdir(parents=True, exist_ok=True)
            file.replace(destination)


def write_text(path: Path, text: str) -> None:
    with staged(path.parent) as stage:
        (stage / path.name).write_text(text, encoding="utf-8")


def is_same_file(source: object, path: Path) -> bool:
    """Whether `source`, which need not be a path at all, names this existing file."""
    try:
        return isinstance(source, str | os.PathLike) and path.samefile(Path(source).expanduser())
    except OSError:
        return False
