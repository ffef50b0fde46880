"""The names of the built-in policies. Each is imported when it is first used."""

from collections.abc import Mapping, Sequence

from ..core.plugins import Registry
from . import hedge, online, qd, rl

POLICIES = Registry(
    "policy",
    "policies",
    __package__ or "",
    {
        "equal": ".baselines.fixed:Equal",
        "hold": ".baselines.fixed:Hold",
        "fixed": ".baselines.fixed:Fixed",
        "random": ".baselines.fixed:Random",
        "min-variance": ".baselines.min_variance:MinVariance",
        "mean-variance": ".baselines.min_variance:MeanVariance",
        "risk-parity": ".baselines.risk_parity:RiskParity",
        "inverse-volatility": ".baselines.skfolio_policies:InverseVolatility",
        "momentum": ".baselines.momentum:Momentum",
        "hrp": ".baselines.skfolio_policies:HRP",
        "skfolio": ".baselines.skfolio_policies:Skfolio",
        **online.NAMES,
        **rl.NAMES,
        "oracle": ".baselines.oracle:Oracle",
        **qd.NAMES,
        **hedge.NAMES,
    },
)

GROUPS: Mapping[str, Sequence[str]] = online.GROUPS
"""Names that stand for several policies in a list."""
