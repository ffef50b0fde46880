"""A search's trials: which settings come next, and the backtest that scores them."""

import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from ...agents import make_policy
from ...core.errors import FoliogymError, SettingError
from ..backtesting.backtest import run_backtest
from ..backtesting.fitting import Setup
from ..performance import BENCHMARK
from .search_space import Space, distributions
from .study import Trial


def proposals(space: Space, earlier: Sequence[Trial], count: int, seed: int) -> list[dict[str, Any]]:
    """The next batch. It depends on the earlier trials alone, so neither a resume nor the workers change it."""
    import optuna

    dimensions, states = distributions(space), optuna.trial.TrialState
    with (
        _quiet("optuna"),
        warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning),
    ):
        sampler = optuna.samplers.TPESampler(seed=(seed * 100_003 + len(earlier)) % 2**32, constant_liar=True)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        for trial in earlier:
            state = states.FAIL if "error" in trial else states.COMPLETE
            study.add_trial(
                optuna.trial.create_trial(
                    state=state, value=trial.get("score"), params=trial["settings"], distributions=dimensions
                )
            )
        return [study.ask(dimensions).params for _ in range(count)]


def trial_job(spec: Any, values: dict[str, Any], setup: Setup, score: str) -> Callable[[], Trial]:
    try:
        policy = make_policy(spec, values)[1].portable()
    except SettingError as error:  # Settings that are each in range may still be at odds.
        return partial(dict, settings=values, error=error.message)
    return partial(_trial, setup._replace(policies={"trial": policy}), values, score)


def _trial(setup: Setup, values: dict[str, Any], score: str) -> Trial:
    try:
        with _quiet("foliogym"):
            setup.policies["trial"].check_data(setup.scenario.market)
            result = run_backtest(setup)
    except FoliogymError as error:
        return {"settings": values, "error": error.message}
    hurdle = result.cash_returns if score == "sharpe" else result.returns[BENCHMARK].to_numpy()
    lead = result.returns["trial"].to_numpy() - hurdle
    ratio = float(np.nan_to_num(result.metrics[score.replace("-", "_")]["trial"]))
    return {"settings": values, "score": ratio, "returns": lead.tolist()}


@contextmanager
def _quiet(name: str) -> Iterator[None]:
    log = logging.getLogger(name)
    level = log.level
    log.setLevel(logging.WARNING)
    try:
        yield
    finally:
        log.setLevel(level)
