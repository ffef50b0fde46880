"""`foliogym train`. It imports the library only when it runs, so that help is quick."""

import itertools
from pathlib import Path
from typing import Any

from ..core.agent_settings import PPOSettings
from ..core.job_settings import TrainingJob
from ..core.options import given_for
from ..core.reading import Reading
from ..core.settings import Tuned
from .console import say
from .flags import SHARED, with_flags


@with_flags({"Job": [TrainingJob, Tuned], **SHARED, "Agent": [PPOSettings]})
def train(**options: Any) -> None:
    """Train an agent and save the run. With no --end, the last fifth of the days is kept back."""
    from .. import agents
    from ..markets import load_market
    from .market_summary import describe_market

    market = options.pop("data", None)
    if not options.get("resume"):
        reading = {name: options.pop(name) for name in given_for(Reading, options)}
        market = load_market(market, options.pop("assets", None), **reading)
        describe_market(market)
        options.setdefault("out", _unused_folder(options.get("agent", "ppo")))
    run, out = agents.train(market, **options), options["out"]
    say(f"Saved the run in {out}.")
    if options.get("resume") or run.fitted_until != market.day(-1):
        say(f"Test it on the days after {run.fitted_until}: foliogym evaluate {out} eg ons hold")


def _unused_folder(agent: str) -> Path:
    name = agent.partition(":")[0]
    names = (name if number == 1 else f"{name}-{number}" for number in itertools.count(1))
    return next(folder for folder in (Path("runs", name) for name in names) if not folder.exists())
