"""Writing results so that a failure leaves no half-written file."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Give a scratch folder, whose files move into `folder` only once all of them are written."""
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    beside = folder if folder.is_dir() else folder.parent
    with tempfile.TemporaryDirectory(prefix=".foliogym-", dir=beside) as scratch:
        stage = Path(scratch) / "stage"
        stage.mkdir()
        yield stage
        if not folder.exists():
            stage.rename(folder)
            return
        for file in [path for path in stage.rglob("*") if path.is_file()]:
            destination = folder / file.relative_to(stage)
            destination.parent.mkdir(parents=True, exist_ok=True)
            file.replace(destination)
