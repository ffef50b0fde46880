"""`foliogym tune`. It imports the library only when it runs, so that help is quick."""

import math
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from ..core.errors import SettingError
from ..core.quoting import as_typed
from ..core.settings import Spec, TuneSettings
from .flags import with_flags
from .output.console import say

_SHOWN = 5


@with_flags(TuneSettings, common="data out trials score cost_bps")
def tune(
    *policy: Annotated[
        str,
        Parameter(
            help="A name or a plug-in, then the settings to search: a range (window=2..30), one on a log scale "
            "(eta=0.001..1:log) or choices (network=shared,flat)."
        ),
    ],
    **options: Any,
) -> None:
    """Search a policy's settings on validation folds. With no --end, the last fifth of the days is kept back."""
    if not policy:
        raise SettingError("Name a policy and what to search: foliogym tune eg eta=0.001..1:log")

    from .. import evaluation
    from ..evaluation.tuning.study import BEST

    spec, *space = policy
    out = Path(options.setdefault("out", str(Path("studies", Spec.parse(spec).name))))
    tuning = evaluation.tune(options.pop("data", None), spec, space, **options)

    print(f"The best of {len(tuning.trials)} trials on {tuning.first_day} to {tuning.last_day}:\n")
    best = tuning.trials.nlargest(_SHOWN, "score").reset_index()
    print(best.to_string(index=False, float_format="{:.4g}".format), end="\n\n")
    if math.isnan(tuning.overfitting):
        print("The probability of backtest overfitting needs trials that differ, and more days.")
    else:
        print(
            f"Probability of backtest overfitting: {tuning.overfitting:.0%}. That is how often the best trial on "
            "half of these days is in the worse half of the trials on the rest; a blind choice gets 50%."
        )
    say(f"Wrote {BEST} and trials.csv in {out}. These scores flatter the best trial.")
    say(f"Test it on the days after {tuning.last_day}: foliogym evaluate --config {as_typed(out / BEST)}")
