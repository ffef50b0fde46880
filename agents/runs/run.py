"""Saved runs: a folder with `run.json` and safetensors weights. Opening one runs no code from it."""

import importlib
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pydantic
import safetensors
import safetensors.torch

from ...core.errors import FoliogymError, RunError
from ...core.notes import collected_notes, keep, note
from ...core.plugins.registry import is_file_spec
from ...core.settings.declaring import build
from ...core.settings.shared import Terms
from ...core.settings.units import with_units
from ...core.storage.files import locked_folder, staged
from ...core.storage.state_files import read_tree
from ...envs import Scenario
from ...envs.lanes import Lanes
from ...features import FEATURES, Feature
from ...features.catalogue import load_plugin
from ...markets import Market
from ...markets.calendar import require_same_bars
from ...markets.windows import is_comparable
from .. import hedge, qd, rl
from ..policy import Plan, Policy
from ..rl.workspace import Workspace
from ..stepping import Stepper
from .folder import RECORD, UNFINISHED, check_destination, remove_other_trainings, weights_name
from .record import FORMAT, RunRecord

# The only classes that a run can name. Each has `to_record()` and `from_record(record, tensors, plugins)`.
_AGENTS = __name__.rsplit(".", 2)[0]
_STORABLE = rl.STORABLE | qd.STORABLE | hedge.STORABLE


@dataclass(eq=False)
class Run(Policy):
    """A fitted policy, with the terms, data and settings that it was trained on."""

    name: str
    policy: Policy
    record: dict[str, Any]
    """`agent`, `settings`, `seed`, `terms`, `data` and `versions`, as in `run.json`."""
    notes: Sequence[str] = ()
    """What was noted when it was trained or opened."""

    @property
    def terms(self) -> Terms:
        return build(Terms, with_units(self.record["terms"]))

    @property
    def components(self) -> Sequence[Policy]:
        return self.policy.components

    @property
    def fitted_until(self) -> str:
        return self.record["data"]["end"]

    def history(self, market: Market) -> int:
        return self.policy.history(market)

    def check_data(self, market: Market) -> None:
        keep(self.notes)
        if is_comparable(market, self.fitted_until):  # Without dates, a bar has no known length.
            require_same_bars(self.name, self.record["data"]["periods_per_year"], market.periods_per_year)

    def stepper(self, scenario: Scenario, make_lanes: Callable[..., Lanes] = Lanes) -> Stepper | None:
        return self.policy.stepper(scenario, make_lanes)

    def plan(self, scenario: Scenario) -> Plan:
        return self.policy.plan(scenario)

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        folder = Path(folder).expanduser()
        policy: Any = self.policy
        if type(policy).__name__ not in _STORABLE:
            raise RunError(f"'{self.name}' cannot be saved: only foliogym's own agents can.")
        stored, tensors = policy.to_record()
        weights = safetensors.torch.save(tensors)
        record = self.record | {
            "policy": {"type": type(policy).__name__, **stored},
            "weights": weights_name(weights),
        }
        with locked_folder(folder):
            check_destination(folder, overwrite=overwrite)
            # The weights get a new name and the record moves in last, so a kill leaves the old run or the new one.
            with staged(folder, last=RECORD) as stage:
                (stage / record["weights"]).write_bytes(weights)
                (stage / RECORD).write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
            (folder / UNFINISHED).unlink(missing_ok=True)
            if overwrite:
                remove_other_trainings(folder, record["training_id"], record["weights"])
        self.name = folder.resolve().name


def load_run(folder: str | os.PathLike[str], *, features: Sequence[Any] = ()) -> Run:
    """Open a saved run. Pass again, as `features`, any feature plug-ins that it was trained with."""
    folder = Path(folder).expanduser()
    record = read_record(folder)
    plugins = {feature.name: feature for feature in map(load_plugin, filter(_is_plugin, features))}
    with _damage_reported(folder), collected_notes() as notes:
        stored = record.pop("policy")
        if stored is not None and (folder / UNFINISHED).exists():
            note(f"{folder} acts as its last finished run. --resume goes on with a later training.")
        if stored is None:
            policy = _unfinished_policy(Workspace(folder, record), plugins)
        else:
            cls = getattr(importlib.import_module(_STORABLE[stored["type"]], _AGENTS), stored["type"])
            weights = (folder / Path(record["weights"]).name).read_bytes()
            if weights_name(weights) != record.pop("weights"):
                raise ValueError("the weights are not those that were saved")
            policy = cls.from_record(stored, safetensors.torch.load(weights), plugins)
        return Run(folder.resolve().name, policy, record, notes)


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
        RunRecord.model_validate(record)
        return record


def _unfinished_policy(workspace: Workspace, plugins: Mapping[str, Feature]) -> Policy:
    from ..rl.ensemble import NetworkAgent, as_one

    note(f"{workspace.folder} is unfinished, so it acts as its best checkpoint so far. --resume goes on.")
    if not (files := workspace.checkpoint_files()):
        raise ValueError("its checkpoints are missing")
    agents = (read_tree(file)["agent"] for file in files)
    return as_one([NetworkAgent.from_record(record, weights, plugins) for record, weights in agents])


@contextmanager
def _damage_reported(folder: Path) -> Iterator[None]:
    try:
        yield
    except FoliogymError:
        raise
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        raise RunError(f"The run in {folder} is damaged ({place}: {problem['msg']}).") from error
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
