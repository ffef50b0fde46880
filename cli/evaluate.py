"""`foliogym evaluate`. It imports the library only when it runs, so that help is quick."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from ..core.job_settings import EvaluationOutput, EvaluationSettings
from .console import say
from .flags import SHARED, with_flags

_DEFAULT_POLICIES = ("hold", "min-variance", "eg", "ons")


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
    from ..evaluation.factor_files import read_factors
    from ..evaluation.result_folder import replaceable
    from .factors import print_factors
    from .table import print_result

    # What would be refused after the backtest is refused before it.
    out, factors = options.pop("out", None), options.pop("factors", None)
    if factors is not None:
        read_factors(factors)
    if out is not None:
        replaceable(
            Path(out).expanduser(),
            ["metrics.csv", "returns.csv", *(["factors.csv"] if factors else [])],
            policy,
        )

    result = backtest(options.pop("data", None), policy or _DEFAULT_POLICIES, **options)
    print_result(result)
    saved = None if out is None else result.save(out, factors)
    if factors is not None:
        print_factors(saved or result.regressions(factors))
    if out is not None:
        say(f"Wrote report.html and the tables behind it in {out}.")
