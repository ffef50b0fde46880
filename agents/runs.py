"""Saved runs: a folder with `run.json` and safetensors weights. Opening one runs no code from it."""

import hashlib
import importlib
import json
import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch

from ..core.errors import FoliogymError, RunError
from ..core.files import staged
from ..core.options import build
from ..core.plugins import is_file_spec
from ..core.settings import Terms
from ..core.trees import read_tree
from ..envs import Scenario
from ..envs.lanes import Lanes
from ..features import FEATURES, Feature
from ..features.catalogue import load_plugin
from ..markets import Market
from . import hedge, qd, rl
from .policy import Plan, Policy
from .rl.workspace import RECORD, UNFINISHED, Workspace
from .stepping import Stepper

logger = logging.getLogger(__name__)

FORMAT = 1
_KEYS = {"agent", "settings", "seed", "terms", "policy", "training_id"}
_DATA_KEYS = {"source", "reading", "assets", "selected", "start", "end", "digest"}

# The only classes that a run can name. Each has `to_record()` and `from_record(record, tensors, plugins)`.
_STORABLE = rl.STORABLE | qd.STORABLE | hedge.STORABLE


@dataclass(eq=False)
class Run(Policy):
    """A fitted policy, with the terms, data and settings that it was trained on."""

    name: str
    policy: Policy
    record: dict[str, Any]
    """`agent`, `settings`, `seed`, `terms`, `data` and `versions`, as in `run.json`."""

    @property
    def terms(self) -> Terms:
        return build(Terms, self.record["terms"])

    @property
    def components(self) -> Sequence[Policy]:
        return self.policy.components

    @property
    def fitted_until(self) -> str:
        return self.record["data"]["end"]

    def history(self, market: Market) -> int:
        return self.policy.history(market)

    def stepper(self, scenario: Scenario, make_lanes: Callable[..., Lanes] = Lanes) -> Stepper | None:
        return self.policy.stepper(scenario, make_lanes)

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
        record = self.record | {
            "policy": {"type": type(policy).__name__, **stored},
            "weights": _weights_name(weights),
        }
        # The weights get a new name and the record moves in last, so a kill leaves the old run or the new one.
        with staged(folder, last=RECORD) as stage:
            (stage / record["weights"]).write_bytes(weights)
            (stage / RECORD).write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
        (folder / UNFINISHED).unlink(missing_ok=True)
        for outdated in folder.glob(f"weights-{'[0-9a-f]' * 16}.safetensors"):
            if outdated.name != record["weights"]:
                outdated.unlink()
        Workspace(folder, record).remove_other_trainings()
        self.name = folder.resolve().name


def check_destination(folder: Path, *, overwrite: bool) -> None:
    """Refuse a folder that a run cannot be saved in. Called before training too, so that none is wasted."""
    nearest = next(path for path in (folder.resolve(), *folder.resolve().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise RunError(
            f"A run cannot be saved in {folder}: {nearest} is not a folder that can be written to."
        )
    if not overwrite and any((folder / name).exists() for name in (RECORD, UNFINISHED)):
        raise RunError(f"{folder} already holds a run. Choose another --out, or add --resume or --overwrite.")


def load_run(folder: str | os.PathLike[str], *, features: Sequence[Any] = ()) -> Run:
    """Open a saved run. Pass again, as `features`, any feature plug-ins that it was trained with."""
    folder = Path(folder).expanduser()
    record = read_record(folder)
    plugins = {feature.name: feature for feature in map(load_plugin, filter(_is_plugin, features))}
    with _damage_reported(folder):
        stored = record.pop("policy")
        if stored is not None and (folder / UNFINISHED).exists():
            logger.warning(
                "%s acts as its last finished run. --resume goes on with a later training.", folder
            )
        if stored is None:
            policy = _unfinished_policy(Workspace(folder, record), plugins)
        else:
            cls = getattr(importlib.import_module(_STORABLE[stored["type"]], __package__), stored["type"])
            weights = (folder / Path(record["weights"]).name).read_bytes()
            if _weights_name(weights) != record.pop("weights"):
                raise ValueError("the weights are not those that were saved")
            policy = cls.from_record(stored, safetensors.torch.load(weights), plugins)
        return Run(folder.resolve().name, policy, record)


def read_record(folder: Path, *, prefer_unfinished: bool = False) -> dict[str, Any]:
    """A finished run stays in force until the training that replaces it is done."""
    names = (UNFINISHED, RECORD) if prefer_unfinished else (RECORD, UNFINISHED)
    if (path := next((folder / name for name in names if (folder / name).is_file()), None)) is None:
        raise RunError(f"There is no saved run in {folder}: it has no {RECORD}.")
    with _damage_reported(folder):
        record = json.loads(path.read_bytes())
        if record["format"] > FORMAT:
            raise RunError(
                f"{folder} has format {record['format']}, from a newer foliogym. Upgrade to open it."
            )
        if missing := _KEYS - record.keys() or _DATA_KEYS - record["data"].keys():
            raise KeyError(*missing)
        return record


def _unfinished_policy(workspace: Workspace, plugins: Mapping[str, Feature]) -> Policy:
    from .rl.ensemble import NetworkAgent, as_one

    logger.warning(
        "%s is unfinished, so it acts as its best checkpoint so far. --resume goes on.", workspace.folder
    )
    if not (files := workspace.checkpoint_files()):
        raise ValueError("its checkpoints are missing")
    agents = (read_tree(file)["agent"] for file in files)
    return as_one([NetworkAgent.from_record(record, weights, plugins) for record, weights in agents])


def _weights_name(weights: bytes) -> str:
    return f"weights-{hashlib.sha256(weights).hexdigest()[:16]}.safetensors"


@contextmanager
def _damage_reported(folder: Path) -> Iterator[None]:
    try:
        yield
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


def _is_plugin(spec: Any) -> bool:
    return not isinstance(spec, str) or is_file_spec(spec) or spec in FEATURES.names()
