"""A tuning study on disk: `study.json` says what is searched, and `trials/` has a JSON file per trial."""

import json
import shutil
from pathlib import Path
from typing import Any

from ...core.errors import RunError
from ...core.notes import note
from ...core.settings import Terms, values_of
from ...core.settings.units import format_1_cash_unit
from ...core.storage.files import write_text
from ...core.storage.manifests import Manifest, digest_of
from ...markets import Market

FORMAT = 2
"""Format 2 added the term `cash_unit`, the dates' part of the digest, and the manifest of the summaries."""
BEST, TABLE = "best.toml", "trials.csv"

_DEFINITION = "study.json"

Trial = dict[str, Any]
"""`settings`, and either `score` and `returns` (those that it was scored on) or `error`."""


def summaries(folder: Path) -> Manifest:
    return Manifest(folder / ".foliogym-study.json", "an earlier study")


def open_study(folder: Path, definition: dict[str, Any], market: Market) -> dict[int, Trial]:
    """The finished trials by number. A folder that has some must be of the same study."""
    definition = json.loads(json.dumps({"format": FORMAT, **definition}))
    path, files = folder / _DEFINITION, sorted((folder / "trials").glob(f"{'[0-9]' * 5}.json"))
    try:
        saved = json.loads(path.read_bytes()) if files or path.exists() else definition
        if not files and not (isinstance(saved, dict) and {"format", "space", "prices"} <= saved.keys()):
            raise RunError(f"{path} would be lost: no study wrote it. Move it, or choose another --out.")
        if saved["format"] > FORMAT:
            raise RunError(
                f"{folder} has format {saved['format']}, from a newer foliogym. Upgrade to open it."
            )
        if files:
            _refuse_changes(folder, saved, definition, market)
        trials = {int(file.stem): _checked(json.loads(file.read_bytes()), definition) for file in files}
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise RunError(f"The study in {folder} is damaged ({type(error).__name__}: {error}).") from error
    if saved["format"] == 1:
        _adopt_summaries(folder)
        note(
            "This study's trials are from version 0.1.0. The changelog lists the results that have changed since."
        )
    summaries(folder).require_replaceable([BEST, TABLE])
    write_text(path, json.dumps(definition, indent=2) + "\n")
    return trials


def _refuse_changes(folder: Path, saved: dict[str, Any], definition: dict[str, Any], market: Market) -> None:
    saved = saved | {"format": FORMAT, "prices": market.has_digest(saved["prices"]) and market.digest}
    saved.setdefault("cash_unit", format_1_cash_unit(definition["cash_unit"]))
    saved = values_of(Terms()) | saved  # It ran without the terms that came later.
    for name in [name for name, value in definition.items() if saved[name] != value]:
        raise RunError(
            f"The study in {folder} differs in its {name}. Only --trials can change when it resumes. "
            "Choose another --out."
        )


def _adopt_summaries(folder: Path) -> None:
    """Format 1 cannot tell whether the user has edited them, so a copy is kept."""
    files = [folder / name for name in (BEST, TABLE) if (folder / name).is_file()]
    for file in files:
        (folder / "format-1").mkdir(exist_ok=True)
        shutil.copy2(file, folder / "format-1")
    summaries(folder).write({file.name: digest_of(file) for file in files})


def save_trial(folder: Path, number: int, trial: Trial) -> None:
    write_text(folder / "trials" / f"{number:05}.json", json.dumps(trial))


def _checked(trial: Trial, definition: dict[str, Any]) -> Trial:
    if trial["settings"].keys() != definition["space"].keys():
        raise ValueError("a trial has other settings")
    if "error" not in trial and (
        len(trial["returns"]) != definition["bars"] or not isinstance(trial["score"], float)
    ):
        raise ValueError("a trial is incomplete")
    return trial
