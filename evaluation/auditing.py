"""`audit`: the full look-ahead test of a policy or a feature."""

from typing import Any

import numpy as np

from ..core.errors import SettingError, UnusedSettingError
from ..core.plugins.registry import is_file_spec
from ..core.settings.declaring import build_each, given_for
from ..core.settings.jobs import AuditSettings, RunPlugins
from ..core.settings.reading import Reading
from ..core.settings.shared import Cluster, Runtime, Terms, Window
from ..features import FEATURES, Feature
from ..features.catalogue import built_in_feature, load_plugin, refuse_foresight, resolve_features
from ..features.indicators import is_indicator
from ..markets import Market, window_rows
from ..markets.loading import Data, load_market
from .backtesting.fitting import prepared
from .backtesting.look_ahead import Leak, first_leak, policy_leak


def audit(market: Data = None, policy: Any = None, *, assets: Any = None, **options: Any) -> Leak | None:
    """The first leak of the future into `policy`, or into the keyword `feature`; None if none is found.

    `options` are the fields of `AuditSettings`, `Window`, `Terms`, `Runtime` and `Reading`.
    """
    settings, window, *_ = build_each(options, AuditSettings, Window, Terms, Runtime, Cluster, Reading)
    if (policy is None) == (settings.feature is None):
        raise SettingError("Name one thing to audit: a policy, or a feature with --feature.")
    if policy is not None:
        shared = {name: value for name, value in options.items() if name not in ("cuts", "feature")}
        setup = prepared(market, [policy], assets, shared)
        if len(setup.policies) > 1:
            raise SettingError(f"'{policy}' is a group. Audit one policy at a time.")
        [(label, fitted)] = setup.policies.items()
        return policy_leak(label, fitted, setup.scenario, settings.cuts)

    for name in given_for(Terms, options) | given_for(Cluster, options) | given_for(RunPlugins, options):
        raise UnusedSettingError(name, "a feature is audited on the prices alone")
    market = load_market(market, assets, **given_for(Reading, options))
    first, last = window_rows(market, window)
    feature, rows = _feature(settings.feature, market), np.arange(first, last + 1)
    market = market.until(last)
    leak = first_leak(feature.name, lambda other: feature.values(other)[rows], market, rows, settings.cuts)
    if leak is None:
        refuse_foresight(feature, market, feature.values(market))
    return leak


def _feature(spec: Any, market: Market) -> Feature:
    """The feature, without the quick test that `resolve_features` would refuse it by."""
    if not isinstance(spec, str) or is_file_spec(spec) or spec in FEATURES.names():
        return load_plugin(spec)
    if spec not in market.columns and is_indicator(spec):
        return built_in_feature(spec, "indicator")
    feature, *others = resolve_features([spec], market)
    if others or feature.function is None:
        raise SettingError(f"'{spec}' is not one function of the prices. Audit an agent that reads it.")
    return feature
