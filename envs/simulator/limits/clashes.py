"""Refusing limits that no book can meet, and finding how much of a book they leave room for."""

import numpy as np
import torch
from torch import Tensor

from ....core.errors import SettingError
from ....core.settings import Terms
from ....markets import Market
from .joint import BORROWING, FIRST_GROUP, JointLimits, Projection
from .solver import FIRST_SUM

_SLACK = 1e-7
_STRAINED = 1e3
"""Only a limit that takes part in a clash has so large a multiplier."""
_PIECE = 64


def refuse_clashes(limits: JointLimits, terms: Terms, market: Market, rows: np.ndarray) -> None:
    """At each of the `rows` of trades, some book must meet all limits. It has shorts only if `min_weight` allows."""
    investable, risk = market.investable[rows], limits.risk
    distinct = np.sort(np.unique(np.packbits(investable, axis=1), axis=0, return_index=True)[1])
    plain = limits._replace(risk=None)
    _refuse(
        plain, terms, market, rows[distinct], np.zeros((len(distinct), len(market.assets))), len(distinct) > 1
    )
    if risk is not None:
        # Where the benchmark itself meets the other limits, there is nothing to solve.
        own = risk.benchmark[rows, : risk.assets]
        differs = np.abs(_nearest(plain, market, rows, own)[1] - own).sum(axis=1)
        differs += np.abs(risk.benchmark[rows, risk.assets :]).sum(axis=1)
        doubtful = np.flatnonzero(differs > _SLACK)
        for start in range(0, len(doubtful), _PIECE):
            piece = doubtful[start : start + _PIECE]
            _refuse(limits, terms, market, rows[piece], own[piece], dated=True)


def room_in(limits: JointLimits) -> float:
    """The most that a book without shorts can invest within the limits on weights and groups."""
    most = limits.weights.most
    longs = limits.weights._replace(least=limits.weights.least.clamp(min=0))
    projection = Projection(JointLimits.of(longs, limits.groups, None, None), most.new_zeros(1), None)
    return float(projection.nearest(torch.full_like(most, 1 / len(most))[None]).sum())


def _nearest(
    limits: JointLimits, market: Market, rows: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    def tensor(values: np.ndarray) -> Tensor:
        return torch.tensor(values, device=limits.weights.most.device)

    projection = Projection(limits, tensor(rows), tensor(market.investable[rows]))
    weights = projection.nearest(tensor(targets)).cpu().numpy()
    return projection.duals[:, 1], weights


def _refuse(
    limits: JointLimits, terms: Terms, market: Market, rows: np.ndarray, targets: np.ndarray, dated: bool
) -> None:
    duals, weights = _nearest(limits, market, rows, targets)
    sums, (low, high) = weights @ limits.sums[FIRST_GROUP - FIRST_SUM :].T, limits.ranges[:, 0, FIRST_GROUP:]
    clashes = ((sums < low - _SLACK) | (sums > high + _SLACK)).any(axis=1)
    if limits.risk is not None:
        errors = limits.risk.predicted(weights, rows)
        clashes |= errors > limits.max_tracking_error + _SLACK
    if not clashes.any():
        return
    at = int(clashes.argmax())
    strains = duals[at, FIRST_GROUP : len(limits.priorities)]
    named, reasons = [], []
    for group, strain in zip(limits.groups, strains, strict=True):
        if abs(strain) > _STRAINED:
            named.append(
                f"{group.name} at most {group.high:g}"
                if strain > 0
                else f"{group.name} at least {group.low:g}"
            )
            if not (group.members & market.investable[rows[at]]).any():
                reasons.append(f"No asset of {group.name} can be held.")
            elif strain > 0 > group.high and not limits.weights.allow_shorts:
                reasons.append("Short positions need a negative --min-weight.")
    if limits.risk is not None:
        named.append(f"--max-tracking-error {limits.max_tracking_error:g}")
        reasons.append(
            f"The least tracking error is {limits.risk.predicted(weights[[at]], rows[[at]])[0]:.2%}."
        )
    named += ["a book of at most 100%"] * bool(duals[at, BORROWING] > _STRAINED)
    for option, bounds in (("--min-weight", limits.weights.least), ("--max-weight", limits.weights.most)):
        if (
            getattr(terms, option[2:].replace("-", "_")) is not None
            and (weights[at] == bounds.cpu().numpy()).any()
        ):
            named.append(option)
    when = f" on {market.day(rows[at])}" if dated else ""
    raise SettingError(" ".join([f"These limits cannot all be met{when}: {'; '.join(named)}.", *reasons]))
