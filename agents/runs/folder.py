"""Which files in a run's folder are foliogym's. Only those are ever replaced or deleted."""

import hashlib
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ...core.errors import RunError
from ..rl.workspace import UNFINISHED

RECORD = "run.json"

_CHECKPOINT = re.compile(r"(?P<training>[0-9a-f]{8})-seed-(?P<seed>\d+)\.safetensors")


def holds_a_run(folder: Path) -> bool:
    return any((folder / name).is_file() for name in (RECORD, UNFINISHED))


def weights_name(weights: bytes) -> str:
    return f"weights-{hashlib.sha256(weights).hexdigest()[:16]}.safetensors"


def check_destination(folder: Path, *, overwrite: bool, seeds: Iterable[int] = ()) -> None:
    """Refuse a folder where saving, or the logs of these `seeds`, would replace what they must not."""
    records = [folder / name for name in (RECORD, UNFINISHED)]
    logs = [log for seed in seeds if (log := folder / "logs" / f"seed-{seed}.csv").exists()]
    ours = _logs(folder) if logs else []
    for file in [*filter(_is_foreign_json, records), *(log for log in logs if log not in ours)]:
        raise RunError(f"{file} would be lost: no run wrote it. Move it, or choose another --out.")
    if not overwrite and holds_a_run(folder):
        raise RunError(f"{folder} already holds a run. Choose another --out, or add --resume or --overwrite.")


def remove_other_trainings(folder: Path, training_id: str, weights: str) -> None:
    """Delete the weights, checkpoints and logs of the runs that this one has overwritten."""
    checkpoints = _checkpoints(folder)
    others = {name["training"] for name in checkpoints.values()} - {training_id}
    own_logs = {
        f"seed-{name['seed']}.csv" for name in checkpoints.values() if name["training"] == training_id
    }
    outdated = [
        *(log for log in _logs(folder) if log.name not in own_logs),
        *(file for file in folder.glob("logs/seed-*/events.out.tfevents.*") if file.suffix[1:] in others),
        *(file for file, name in checkpoints.items() if name["training"] in others),
    ]
    for file in folder.glob("weights-*.safetensors"):
        if file.name != weights and file.name == weights_name(file.read_bytes()):
            outdated.append(file)
    for file in outdated:
        file.unlink()
        with suppress(OSError):  # Only if it is empty now.
            file.parent.rmdir()


def _checkpoints(folder: Path) -> dict[Path, re.Match[str]]:
    """Ours have the id of their training in their name, and their state's shape in their header."""
    named = {
        file: name for file in folder.glob("checkpoints/*") if (name := _CHECKPOINT.fullmatch(file.name))
    }
    return {file: name for file, name in named.items() if b'"tree":' in _start_of(file)}


def _logs(folder: Path) -> list[Path]:
    files = {folder / "logs" / f"seed-{name['seed']}.csv" for name in _checkpoints(folder).values()}
    return [file for file in files if file.is_file() and _start_of(file).startswith(b"steps,reward,")]


def _is_foreign_json(path: Path) -> bool:
    """A record that is cut short may be ours, and damaged. One that reads well must say that it is a run's."""
    try:
        record = json.loads(path.read_bytes())
    except FileNotFoundError:
        return False
    except ValueError:
        return b'"format"' not in _start_of(path) and path.stat().st_size > 0
    return not (isinstance(record, dict) and "training_id" in record)


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(100)
