"""Saved runs: a folder with `run.json` and safetensors weights. Opening one runs no code from it."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pydantic
import safetensors.torch
from safetensors import SafetensorError

from ...core.errors import FoliogymError, RunError
from ...core.notes import collected_notes, keep, note
from ...core.plugins import Registry, as_list, describe_class, is_ours, require_same
from ...core.settings import RunPlugins, Terms, as_pairs, build
from ...core.settings.units import with_units
from ...core.storage.files import locked_folder, staged
from ...core.storage.state_files import read_tree
from ...markets import Market
from ...markets.calendar import require_same_bars
from ...markets.windows import is_comparable
from .. import hedge, qd, rl
from ..policy import Policy
from ..registry import POLICIES
from ..rl.ensemble import as_one
from ..rl.network_agent import NetworkAgent
from ..rl.workspace import UNFINISHED, Workspace
from ..wrappers import Wrapper
from .folder import RECORD, check_destination, remove_other_trainings, weights_name
from .record import FORMAT, RunRecord

# The only classes that a run can name, each with its function of a record, tensors and plug-ins.
_STORABLE = Registry(
    "stored policy", "", __name__.rsplit(".", 2)[0], rl.STORABLE | qd.STORABLE | hedge.STORABLE
)
_BAD_CONTENT = (ValueError, LookupError, TypeError, AttributeError, RuntimeError, SafetensorError)


@dataclass(eq=False)
class Run(Wrapper):
    """A fitted policy, with the terms, data and settings that it was trained on. Pass it to `backtest`."""

    name: str
    policy: Policy
    record: RunRecord
    notes: Sequence[str] = ()
    """What was noted when it was trained or opened."""
    agent_class: Any = None
    """A user's class that it was trained from, if that is at hand."""

    @property
    def terms(self) -> Terms:
        return build(Terms, with_units(self.record.terms))

    @property
    def fitted_until(self) -> str:
        return self.record.data.end

    def check_data(self, market: Market) -> None:
        keep(self.notes)
        if is_comparable(market, self.fitted_until):  # Without dates, a bar has no known length.
            require_same_bars(self.name, self.record.data.periods_per_year, market.periods_per_year)
        self.policy.check_data(market)

    def describe(self) -> str:
        record = self.record
        return (
            f"A saved run of {record.agent}, trained on {record.data.start} to {record.data.end} with seed "
            f"{record.seed}: {as_pairs(record.settings)}"
        )

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the run in `folder`. One that is already there is replaced only with `overwrite`."""
        folder, kind = Path(folder).expanduser(), type(self.policy).__name__
        # A user's class of fitted policy would come back as its parent.
        storable = is_ours(self.policy) and kind in _STORABLE.built_in
        stored, tensors = (
            self.policy.to_record() if storable else Policy.to_record(next(self.fitted_parts())[1])
        )
        weights = safetensors.torch.save(tensors)
        record = self.record.model_dump() | {
            "policy": {"type": kind, **stored},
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


def load_run(
    folder: str | os.PathLike[str], *, features: Any = (), network: Any = None, agent: Any = None
) -> Run:
    """Open a run that `train` saved. No code from the folder is run, so plug-ins that it needs are named again.

    Args:
        folder: The run's folder.
        features: The feature plug-ins that it was trained with, and any tables to read its signals from.
        network: Your own network, if it was trained with one.
        agent: Your own agent class, if the run is to be refitted.

    >>> import foliogym
    >>> _ = foliogym.train("synthetic:noise:assets=3", "least-squares", out="runs/example")
    >>> foliogym.load_run("runs/example").record.agent
    'least-squares'
    """
    folder = Path(folder).expanduser()
    record, file = read_record(folder)
    with _damage_reported(folder), collected_notes() as notes:
        plugins = RunPlugins(
            features=() if features is None else features, network=network, agent=agent_class(record, agent)
        )
        if (stored := file["policy"]) is None:
            policy = _unfinished_policy(Workspace(folder, file), plugins)
        else:
            if (folder / UNFINISHED).exists():
                note(f"{folder} acts as its last finished run. --resume goes on with a later training.")
            weights = (folder / Path(file["weights"]).name).read_bytes()
            if weights_name(weights) != file["weights"] or stored["type"] not in _STORABLE.built_in:
                raise ValueError("the weights are not those that were saved")
            policy = _STORABLE.load(stored["type"])(stored, safetensors.torch.load(weights), plugins)
        return Run(folder.resolve().name, policy, record, notes, plugins.agent)


def agent_class(record: RunRecord, agents: Any) -> Any:
    """The class that this run was trained from, if it is among those named."""
    for name, code, _ in map(POLICIES.resolve, as_list(agents)) if agents and record.agent_plugin else ():
        cls = code if isinstance(code, type) else type(code)
        if record.agent_plugin and record.agent in (name, cls.__name__):
            require_same(record.agent_plugin | {"settings": {}}, describe_class(cls), "agent")
            return cls
    return None


def read_record(folder: Path, *, prefer_unfinished: bool = False) -> tuple[RunRecord, dict[str, Any]]:
    """The record, and its whole file. A finished run stays in force until the training that replaces it is done."""
    names = (UNFINISHED, RECORD) if prefer_unfinished else (RECORD, UNFINISHED)
    if (path := next((folder / name for name in names if (folder / name).is_file()), None)) is None:
        raise RunError(f"There is no saved run in {folder}: it has no {RECORD}.")
    with _damage_reported(folder):
        record = json.loads(path.read_bytes())
        if record["format"] > FORMAT:
            raise RunError(
                f"{folder} has format {record['format']}, from a newer foliogym. Upgrade to open it."
            )
        return RunRecord.model_validate(record), record | {"policy": record["policy"]}


def _unfinished_policy(workspace: Workspace, plugins: RunPlugins) -> Policy:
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
    except (OSError, *_BAD_CONTENT) as error:
        raise RunError(f"The run in {folder} is damaged ({type(error).__name__}: {error}).") from error
