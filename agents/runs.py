"""Saved runs: a folder with `run.json` and safetensors weights. Opening one runs no code from it."""

import hashlib
import importlib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch

from ..core.errors import FoliogymError, RunError
from ..core.files import staged
from ..core.options import build, values_of
from ..core.plugins import is_file_spec
from ..core.settings import Terms
from ..envs import Scenario
from ..features import FEATURES
from ..features.catalogue import load_plugin
from ..markets import Market
from . import hedge, qd, rl
from .policy import Plan, Policy

FORMAT = 1
_RECORD, _WEIGHTS = "run.json", "weights.safetensors"

# The only classes that a run can name. Each has `to_record()` and `from_record(record, tensors, plugins)`.
_STORABLE = rl.STORABLE | qd.STORABLE | hedge.STORABLE


@dataclass(eq=False)
class Run(Policy):
    """A fitted policy, with the terms, data and settings that it was trained on."""

    name: str
    policy: Policy
    terms: Terms
    record: dict[str, Any]
    """`agent`, `settings`, `seed`, `data` and `versions`, as in `run.json`."""

    @property
    def fitted_until(self) -> str:
        return self.record["data"]["end"]

    def history(self, market: Market) -> int:
        return self.policy.history(market)

    def plan(self, scenario: Scenario) -> Plan:
        return self.policy.plan(scenario)

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        folder = Path(folder).expanduser()
        check_destination(folder, overwrite=overwrite)
        policy: Any = self.policy
        if type(policy).__name__ not in _STORABLE:
            raise RunError(f"'{self.name}' cannot be saved: only foliogym's own agents can.")
        stored, tensors = policy.to_record()
        weights = safetensors.torch.save(tensors)
        record = {
            "format": FORMAT,
            **self.record,
            "terms": values_of(self.terms),
            "policy": {"type": type(policy).__name__, **stored},
            "weights_digest": hashlib.sha256(weights).hexdigest(),
        }
        with staged(folder) as stage:
            (stage / _WEIGHTS).write_bytes(weights)
            (stage / _RECORD).write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
        self.name = folder.resolve().name


def check_destination(folder: Path, *, overwrite: bool) -> None:
    """Refuse a folder that a run cannot be saved in. Called before training too, so that none is wasted."""
    nearest = next(path for path in (folder.resolve(), *folder.resolve().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise RunError(
            f"A run cannot be saved in {folder}: {nearest} is not a folder that can be written to."
        )
    if not overwrite and any((folder / name).exists() for name in (_RECORD, _WEIGHTS)):
        raise RunError(f"{folder} already holds a run. Choose another --out, or add --overwrite.")


def load_run(folder: str | os.PathLike[str], *, features: Sequence[Any] = ()) -> Run:
    """Open a saved run. Pass again, as `features`, any feature plug-ins that it was trained with."""
    folder = Path(folder).expanduser()
    if not (folder / _RECORD).is_file():
        raise RunError(f"There is no saved run in {folder}: it has no {_RECORD}.")
    plugins = {feature.name: feature for feature in map(load_plugin, filter(_is_plugin, features))}
    try:
        record = json.loads((folder / _RECORD).read_bytes())
        if (version := record.pop("format")) > FORMAT:
            raise RunError(f"{folder} has format {version}, from a newer foliogym. Upgrade to open it.")
        stored, terms = record.pop("policy"), build(Terms, record.pop("terms"))
        cls = getattr(importlib.import_module(_STORABLE[stored["type"]], __package__), stored["type"])
        weights = (folder / _WEIGHTS).read_bytes()
        if hashlib.sha256(weights).hexdigest() != record.pop("weights_digest"):
            raise ValueError(f"{_WEIGHTS} is not the file that was saved")
        policy = cls.from_record(stored, safetensors.torch.load(weights), plugins)
        if missing := {"source", "assets", "end", "digest"} - record["data"].keys():
            raise KeyError(*missing)
    except FoliogymError:
        raise
    except (
        OSError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RuntimeError,
        safetensors.SafetensorError,
    ) as error:
        raise RunError(f"The run in {folder} is damaged ({type(error).__name__}: {error}).") from error
    return Run(folder.resolve().name, policy, terms, record)


def _is_plugin(spec: Any) -> bool:
    return not isinstance(spec, str) or is_file_spec(spec) or spec in FEATURES.names()
