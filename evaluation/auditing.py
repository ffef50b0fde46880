"""`audit`: the full look-ahead test of a policy or a feature."""

from dataclasses import field
from typing import Any

import numpy as np

from ..agents.look_ahead import Leak, first_leak, policy_leak
from ..core.errors import SettingError, UnusedSettingError
from ..core.settings import (
    AuditSettings,
    BacktestSettings,
    Cluster,
    Reading,
    RunPlugins,
    Terms,
    given_for,
    settings,
    takes,
)
from ..features import FEATURES, Feature
from ..features.catalogue import (
    built_in_feature,
    load_plugin,
    refuse_foresight,
    resolve_features,
    signal_feature,
)
from ..features.indicators import is_indicator
from ..features.saved_signals import tables_among
from ..features.signal_tables import is_table
from ..markets import Market, window_rows
from ..markets.loading import OnPrices, read_market
from .backtesting.fitting import fit_policies, prepare_backtest


@settings
class _Audit(AuditSettings, OnPrices):
    policy: Any = field(default=None, kw_only=False)
    """One policy, in any form that `backtest` takes."""


@takes(_Audit)
def audit(job: _Audit) -> Leak | None:
    """Test a policy or a feature for look-ahead bias. Gives the first leak of the future, or None.

    >>> audit("synthetic:noise:bars=100", "eg") is None
    True
    >>> print(audit(assets="KO", start=2022, feature=lambda market: market.close.shift(-1)).date)
    2021-12-31
    """
    if (job.policy is None) == (job.feature is None):
        raise SettingError("Name one thing to audit: a policy, or a feature with --feature.")
    if job.policy is not None:
        shared = BacktestSettings.of(given_for(BacktestSettings, job.given))
        if len((setup := prepare_backtest(job.market, [job.policy], shared)).policies) > 1:
            raise SettingError(f"'{job.policy}' is a group. Audit one policy at a time.")
        scenario, fitted = fit_policies(setup)
        return policy_leak(*fitted.popitem(), scenario, job.cuts)

    for name in [name for cls in (Terms, Cluster, RunPlugins) for name in given_for(cls, job.given)]:
        raise UnusedSettingError(name, "a feature is audited on the prices alone")
    market = read_market(job.market, job.assets, job.part(Reading))
    first, last = window_rows(market, job)
    market, rows = market.until(last), np.arange(first, last + 1)
    if is_table(job.feature):
        # A table does not change with the prices, so only what it predicts can give it away.
        for signal in tables_among([job.feature])[0].all_signals(market):
            signal.check_coverage(market, rows)
            refuse_foresight(feature := signal_feature(signal), market, feature.values(market))
        return None
    feature = _feature(job.feature, market)
    leak = first_leak(feature.name, lambda other: feature.values(other)[rows], market, rows, job.cuts)
    if leak is None:
        refuse_foresight(feature, market, feature.values(market))
    return leak


def _feature(spec: Any, market: Market) -> Feature:
    """The feature, without the quick test that `resolve_features` would refuse it by."""
    if FEATURES.is_plugin(spec) or spec in FEATURES.built_in:
        return load_plugin(spec)
    if spec not in market.columns and is_indicator(spec):
        return built_in_feature(spec, "indicator")
    feature, *others = resolve_features([spec], market)
    if others or feature.function is None:
        raise SettingError(f"'{spec}' is not one function of the prices. Audit an agent that reads it.")
    return feature
