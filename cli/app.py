"""The commands. Each imports the library only when it runs, so that help and errors are quick."""

import itertools
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, CycloptsError, Parameter

from ..core.errors import FoliogymError
from ..core.options import given_for
from ..core.reading import Reading
from ..core.settings import (
    EvaluationOutput,
    EvaluationSettings,
    PPOSettings,
    TrainingJob,
    Tuned,
)
from ..core.startup import collect_garbage_seldom
from . import console
from .allocate import allocate
from .audit import audit
from .download import download
from .flags import SHARED, with_flags
from .tune import tune

app = App(
    name="foliogym",
    help="Train portfolio agents, and compare them with other policies in one backtest.",
    help_format="plaintext",
    version=lambda: version("foliogym"),
    suppress_keyboard_interrupt=False,
)

_DEFAULT_POLICIES = ("hold", "min-variance", "eg", "ons")


@app.command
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
    console.say(f"Saved the run in {out}.")
    if options.get("resume") or run.fitted_until != market.day(-1):
        console.say(f"Test it on the days after {run.fitted_until}: foliogym evaluate {out} eg ons hold")


@app.command
@with_flags({"Job": [EvaluationOutput, EvaluationSettings], **SHARED}, takes_policies=True)
def evaluate(
    *policy: Annotated[
        str,
        Parameter(
            help="A name (eg), one with settings (eg:eta=0.01), a run's folder, a CSV of weights or a plug-in "
            f"(my.py:MyPolicy). Default: {' '.join(_DEFAULT_POLICIES)}."
        ),
    ],
    **options: Any,
) -> None:
    """Backtest policies on the same days and terms, beside the benchmark."""
    from ..evaluation import backtest
    from .table import print_result

    out, factors = options.pop("out", None), options.pop("factors", None)
    if factors is not None:
        from ..evaluation.factor_files import read_factors

        read_factors(factors)  # A bad file is refused before the backtest, not after.
    result = backtest(options.pop("data", None), policy or _DEFAULT_POLICIES, **options)
    print_result(result)
    if out is not None:
        result.save(out, factors)
        console.say(f"Wrote report.html, metrics.csv, returns.csv and weights/ in {out}.")
    if factors is not None:
        from .factors import print_factors

        print_factors(result, factors, out)


app.command(tune)
app.command(allocate)
app.command(audit)
app.command(download)


@app.command(name="list")
def list_names(kind: Literal["policies", "rewards", "features", "benchmarks"] | None = None, /) -> None:
    """List the policies, rewards, features and benchmarks, with their settings."""
    from .listing import print_listing

    print_listing(kind)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A user's mistake ends in one line and a non-zero exit."""
    collect_garbage_seldom()
    try:
        with console.attached():
            app(
                arguments,
                exit_on_error=False,
                print_error=False,
                result_action="return_value",
            )
    except (FoliogymError, CycloptsError, OSError) as error:
        if os.environ.get("FOLIOGYM_TRACEBACK"):
            raise
        print("error:", " ".join(str(error).split()), file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)


def _unused_folder(agent: str) -> Path:
    name = agent.partition(":")[0]
    names = (name if number == 1 else f"{name}-{number}" for number in itertools.count(1))
    return next(folder for folder in (Path("runs", name) for name in names) if not folder.exists())
