"""Knowing the files that foliogym wrote, by their digests, so that it never replaces any other."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import SettingError
from .files import write_bytes, write_text


class Manifest:
    """A hidden JSON file of names, relative to its folder, and their SHA-256. Write only under a lock."""

    def __init__(self, path: Path, writer: str) -> None:
        self.path, self.folder, self._writer = path, path.parent, writer

    def untouched(self) -> list[Path]:
        """The listed files that are still as they were written."""
        files = {self.folder / name: digests for name, digests in self._read().items()}
        inside = (
            file
            for file in files
            if self.folder in file.parents and ".." not in file.parts[len(self.folder.parts) :]
        )
        return [file for file in inside if _has_digest(file, files[file])]

    def is_untouched(self, file: Path) -> bool:
        """The same test for one file in the folder, without reading the others."""
        digests = self._read().get(file.relative_to(self.folder).as_posix())
        return digests is not None and _has_digest(file, digests)

    def require_replaceable(self, names: Iterable[str], ours: Iterable[Path] | None = None) -> None:
        ours = self.untouched() if ours is None else list(ours)
        for file in (self.folder / name for name in names):
            # On some disks, names that differ in case are one file.
            if file.exists() and not any(map(file.samefile, ours)):
                raise SettingError(
                    f"{file} would be lost: it is not as {self._writer} left it. Move it, or choose another --out."
                )

    @contextmanager
    def changing_to(self, digests: Mapping[str, str]) -> Iterator[None]:
        """While files are replaced, list both the old and the new ones: a kill may leave either."""
        old = self._read()
        self.write(
            {name: f"{old.get(name, '')} {digests.get(name, '')}".strip() for name in {**old, **digests}}
        )
        yield
        self.write(digests)

    def write_texts(self, texts: Mapping[str, str]) -> None:
        self.require_replaceable(texts)
        with self.changing_to(
            {name: hashlib.sha256(text.encode()).hexdigest() for name, text in texts.items()}
        ):
            for name, text in texts.items():
                write_bytes(self.folder / name, text.encode())

    def write(self, digests: Mapping[str, str]) -> None:
        write_text(self.path, json.dumps(digests, indent=2))

    def _read(self) -> dict[str, str]:
        with suppress(FileNotFoundError, NotADirectoryError, ValueError, TypeError):
            return {name: str(digest) for name, digest in dict(json.loads(self.path.read_bytes())).items()}
        return {}


def _has_digest(file: Path, digests: str) -> bool:
    return file.is_file() and digest_of(file) in digests.split()


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
