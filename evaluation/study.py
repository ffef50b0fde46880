"""A tuning study on disk: `study.json` says what is searched, and `trials/` has a JSON file per trial."""

import json
from pathlib import Path
from typing import Any

from ..core.errors import RunError
from ..core.files import write_text

FORMAT = 1

_DEFINITION = "study.json"

Trial = dict[str, Any]
"""`settings`, and either `score` and `returns` (those that it was scored on) or `error`."""


def open_study(folder: Path, definition: dict[str, Any]) -> dict[int, Trial]:
    """The finished trials by number. A folder that has some must be of the same study."""
    definition = json.loads(json.dumps({"format": FORMAT, **definition}))
    files = sorted((folder / "trials").glob("*.json"))
    if not files:
        write_text(folder / _DEFINITION, json.dumps(definition, indent=2) + "\n")
        return {}
    try:
        saved = json.loads((folder / _DEFINITION).read_bytes())
        if saved["format"] > FORMAT:
            raise RunError(
                f"{folder} has format {saved['format']}, from a newer foliogym. Upgrade to open it."
            )
        for name in [name for name, value in definition.items() if saved[name] != value]:
            raise RunError(
                f"The study in {folder} differs in its {name}. Only --trials can change when it resumes. "
                "Choose another --out."
            )
        return {int(file.stem): _checked(json.loads(file.read_bytes()), definition) for file in files}
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise RunError(f"The study in {folder} is damaged ({type(error).__name__}: {error}).") from error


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
