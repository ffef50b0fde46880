"""Writing results so that neither a failure nor a second command leaves a half-written file or folder."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from ..errors import BusyError, SettingError

_LOCK, _SCRATCH = ".foliogym.lock", ".foliogym-stage-"

_held: ContextVar[frozenset[Path]] = ContextVar("held", default=frozenset())


@contextmanager
def locked_folder(folder: Path | None) -> Iterator[None]:
    """Be the only command that writes in this folder, if there is one, or refuse at once."""
    if folder is None:
        yield
        return
    nested = folder.resolve() / _LOCK in _held.get()
    with _locked(folder.resolve() / _LOCK, folder):
        for left_by_a_kill in () if nested else folder.glob(f"{_SCRATCH}*"):
            shutil.rmtree(left_by_a_kill, ignore_errors=True)
        yield


@contextmanager
def locked_file(path: Path) -> Iterator[None]:
    with _locked(path.parent.resolve() / f".{path.name}{_LOCK}", path):
        yield


@contextmanager
def _locked(lock: Path, target: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    if lock in _held.get():
        yield
        return
    created = [folder for folder in lock.parents if not folder.exists()]
    if not (nearest := lock.parents[len(created)]).is_dir() or not os.access(nearest, os.W_OK):
        raise SettingError(f"Cannot write {target}: {nearest} is not a folder that can be written to.")
    lock.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(lock).acquire(timeout=0)
    except Timeout:
        raise BusyError(
            f"Another command is writing {target}. Wait for it, or choose another --out."
        ) from None
    token = _held.set(_held.get() | {lock})
    try:
        with held:
            try:
                yield
            finally:
                with suppress(OSError):  # Windows keeps an open file, and filelock removes it there.
                    lock.unlink()
    finally:
        _held.reset(token)
        with suppress(OSError):  # Only the folders that stayed empty go.
            for folder in created:
                folder.rmdir()


@contextmanager
def staged(folder: Path, last: str = "", replacing: Iterable[Path] = ()) -> Iterator[Path]:
    """Give a scratch folder, whose files move into `folder` only once all of them are written.

    The file named `last` moves after the others, so it may refer to them. Those in `replacing` move out before
    any moves in, so old and new files are never seen together, and they are put back after an error.
    """
    # Not tempfile's: on Windows, files from its folders stay readable by their owner alone.
    scratch = folder / f"{_SCRATCH}{uuid.uuid4().hex[:8]}"
    (stage := scratch / "new").mkdir(parents=True)
    moved: list[tuple[Path, Path]] = []
    try:
        yield stage
        files = sorted(
            (path for path in stage.rglob("*") if path.is_file()), key=lambda path: path.name == last
        )
        for file in files:
            _flush(file)
        moves = [(file, scratch / str(number)) for number, file in enumerate(replacing)]
        for source, destination in [*moves, *((file, folder / file.relative_to(stage)) for file in files)]:
            destination.parent.mkdir(parents=True, exist_ok=True)
            undoable = not destination.exists()
            source.replace(destination)
            if undoable and moves:
                moved.append((source, destination))
    except BaseException:
        for source, destination in reversed(moved):
            destination.replace(source)
        raise
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def staged_file(path: Path) -> Iterator[Path]:
    """Give a scratch file with the same endings, which replaces `path` once it is written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".foliogym-new-{path.name}")
    try:
        yield scratch
        _flush(scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with staged_file(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_bytes(path: Path, data: bytes) -> None:
    with staged_file(path) as scratch:
        scratch.write_bytes(data)


def is_same_file(source: object, path: Path) -> bool:
    """Whether `source`, which need not be a path at all, names this existing file."""
    try:
        return isinstance(source, str | os.PathLike) and path.samefile(Path(source).expanduser())
    except OSError:
        return False


def _flush(path: Path) -> None:
    with path.open("rb+") as written:  # A full disk may only show now.
        os.fsync(written.fileno())
