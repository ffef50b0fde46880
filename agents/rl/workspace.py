"""The files of a training under way: checkpoints, logs, and a record beside that of any finished run."""

import csv
import importlib.util
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
import torch

from ...core.errors import RunError
from ...core.storage.files import staged
from ...core.storage.state_files import read_tree, to_bytes

UNFINISHED = "unfinished.json"

_offered: ContextVar[list[tuple["Workspace | None", Any]]] = ContextVar("offered")


@dataclass(frozen=True)
class Workspace:
    """A run's folder. Each seed writes its own files, so seeds can train in separate processes."""

    folder: Path
    record: dict[str, Any]
    resume: bool = False

    def checkpoint_files(self) -> list[Path]:
        """This training's, as against those of one that it overwrites."""
        return sorted((self.folder / "checkpoints").glob(f"{self._identity}-seed-*.safetensors"))

    def read(self, seed: int, device: torch.device) -> dict[str, Any] | None:
        path = self.folder / self._checkpoint_name(seed)
        try:
            return read_tree(path, device) if self.resume and path.exists() else None
        except (safetensors.SafetensorError, ValueError, LookupError, TypeError) as error:
            raise RunError(f"The checkpoint {path} is damaged ({error}).") from error

    def write(self, seed: int, checkpoint: Mapping[str, Any], log: Sequence[Mapping[str, Any]]) -> None:
        with staged(self.folder, last=UNFINISHED) as stage:
            for name in ("checkpoints", "logs"):
                (stage / name).mkdir()
            (stage / self._checkpoint_name(seed)).write_bytes(to_bytes(checkpoint))
            with (stage / "logs" / f"seed-{seed}.csv").open("w", newline="") as file:
                table = csv.DictWriter(file, list(dict.fromkeys(name for row in log for name in row)))
                table.writeheader()
                table.writerows(log)
            (stage / UNFINISHED).write_text(
                json.dumps(self.record | {"policy": None}, indent=2), encoding="utf-8"
            )

    def board(self, seed: int, after_step: int) -> Any:
        """A TensorBoard writer, or None where TensorBoard is not installed."""
        if importlib.util.find_spec("tensorboard") is None:
            return None
        from torch.utils.tensorboard import SummaryWriter

        folder = self.folder / "logs" / f"seed-{seed}"
        return SummaryWriter(str(folder), purge_step=after_step + 1, filename_suffix=f".{self._identity}")

    @property
    def _identity(self) -> str:
        return self.record["training_id"]

    def _checkpoint_name(self, seed: int) -> str:
        return f"checkpoints/{self._identity}-seed-{seed}.safetensors"


@contextmanager
def offering(workspace: Workspace | None, callback: Any) -> Iterator[None]:
    """Give the first network that is fitted within the block a place for its checkpoints, and a callback.

    They are no arguments of `fit`, since a subclass that defines its own would have to pass them on.
    """
    token = _offered.set([(workspace, callback)])
    try:
        yield
    finally:
        _offered.reset(token)


def take_offer() -> tuple[Workspace | None, Any]:
    return offered.pop() if (offered := _offered.get(None)) else (None, None)
