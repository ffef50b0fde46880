"""`foliogym train`. It imports the library only when it runs, so that help is quick."""

import itertools
import os
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.errors import BusyError
from ..core.plugins import as_spec
from ..core.quoting import as_typed
from ..core.settings import PPOSettings, Reading, Spec, TrainSettings, given_for
from ..core.storage.files import locked_folder
from .flags import with_flags
from .output.console import say

if TYPE_CHECKING:
    from ..agents import Run


@with_flags(
    PPOSettings, TrainSettings, common="data out agent reward steps seeds end benchmark cost_bps rebalance"
)
def train(**options: Any) -> None:
    """Train an agent and save the run. With no --end, the last fifth of the days is kept back."""
    from .. import agents
    from ..markets import load_market
    from .output.market_summary import describe_market

    market = options.pop("data", None)
    with ExitStack() as lock:
        if not options.get("resume"):
            reading = {name: options.pop(name) for name in given_for(Reading, options)}
            market = load_market(market, options.pop("assets", None), **reading)
            describe_market(market)
            if "out" not in options:
                options["out"] = _unused_folder(options.get("agent", "ppo"), lock)
        run, out = agents.train(market, **options), options["out"]
    say(f"Saved the run in {out}.")
    if run.fitted_until != run.record.data.last_day:
        say(f"Test it on the days after {run.fitted_until}: {_test_command(run, Path(out).expanduser())}")


def _test_command(run: "Run", folder: Path) -> str:
    from ..agents.runs.record import is_recorded_plugin

    # A bare name could be taken for a policy's or a flag's, and a colon for settings.
    place = folder if folder.is_absolute() or folder.parts[:1] == ("runs",) else f".{os.sep}{folder}"
    plugins = [as_spec(one) for one in run.record.settings.get("features", ()) if is_recorded_plugin(one)]
    rivals = [name for name in ("eg", "ons", "hold") if not Path(name).exists()]
    flags = ["--features", ",".join(plugins)] if plugins else []
    flags += (
        ["--network", as_spec(own)] if isinstance(own := run.record.settings.get("network"), dict) else []
    )
    flags += ["--agent", as_spec(run.record.needed_agent)] if run.is_plugin else []
    return as_typed("foliogym", "evaluate", place, *rivals, *flags)


def _unused_folder(agent: str, lock: ExitStack) -> Path:
    """The first free name, locked, so that commands that start together get different ones."""
    name = Spec.parse(agent).name
    for number in itertools.count(1):
        if not (folder := Path("runs", name if number == 1 else f"{name}-{number}")).exists():
            with suppress(BusyError):
                lock.enter_context(locked_folder(folder))
                return folder
    raise AssertionError
