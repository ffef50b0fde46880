"""`foliogym evaluate`. It imports the library only when it runs, so that help is quick."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from ..core.settings import BacktestSettings, settings
from ..core.storage.files import locked_folder
from .flags import with_flags
from .output.console import say

_DEFAULT_POLICIES = ("hold", "min-variance", "eg", "ons")


@settings
class _Output:
    out: str | None = None
    """Folder for report.html and the tables behind it."""
    factors: str | None = None
    """Regress returns on the monthly factors in this file, such as French's."""


@with_flags(_Output, BacktestSettings, common="data out start end benchmark cost_bps", takes_policies=True)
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
    out = options.pop("out", None)
    with locked_folder(None if out is None else Path(out).expanduser()):
        _evaluate(policy or _DEFAULT_POLICIES, out, options.pop("factors", None), options)


def _evaluate(policies: Sequence[str], out: str | None, factors: str | None, options: dict[str, Any]) -> None:
    from ..evaluation import backtest
    from ..evaluation.report.folder import NOTES, replaceable
    from ..evaluation.statistics.factor_returns import read_factors
    from .output.factor_tables import print_factors
    from .output.result_tables import print_result

    # What would be refused after the backtest is refused before it.
    if factors is not None:
        read_factors(factors)
    if out is not None:
        names = ["metrics.csv", "returns.csv", NOTES, *(["factors.csv"] if factors else [])]
        replaceable(Path(out).expanduser(), names, policies)

    result = backtest(options.pop("data", None), policies, **options)
    try:
        saved = None if out is None else result.save(out, factors)
    finally:  # Saving comes first, since printing can fail. If it fails, the figures are still shown.
        print_result(result)
    if factors is not None:
        print_factors(saved or result.regressions(factors))
    if out is not None:
        say(f"Wrote report.html and the tables behind it in {out}.")
