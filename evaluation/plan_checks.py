"""Refusing targets that cannot have been meant."""

import logging

import numpy as np

from ..agents import Plan
from ..core.errors import PluginError, some_of
from ..envs import Scenario
from ..envs.limits import MOST_GROSS_EXPOSURE

logger = logging.getLogger(__name__)
_ROUNDING = 0.01


def checked(label: str, plan: Plan, scenario: Scenario) -> Plan:
    """The plan, with long-only weights that pass 1 by rounding scaled down."""
    targets, trades = plan
    if trades is not None and not trades.all():
        targets = np.where(trades[:, None], targets, 0)
    ones = np.ones(targets.shape[1])
    net = targets @ ones
    shorts = targets.min() < 0

    def refuse(rows: np.ndarray, problem: str) -> None:
        if rows.any():
            day = scenario.market.day(scenario.days[rows.argmax()])
            raise PluginError(f"The weights of '{label}' on {day} {problem}.")

    if not np.isfinite(net).all():
        row = targets[np.isfinite(net).argmin()]
        refuse(
            ~np.isfinite(net),
            f"are not numbers, for {some_of(np.array(scenario.market.assets)[~np.isfinite(row)])}",
        )
    limits = scenario.broker.limits
    if shorts and limits is not None and limits.forbid_shorts:
        logger.warning("%s wants short positions, which --min-weight forbids.", label)
    if shorts:
        gross = np.abs(targets) @ ones
        refuse(gross > MOST_GROSS_EXPOSURE, f"come to {gross.max():g} times wealth. Weights are fractions")
        return Plan(targets, trades)
    too_much = net > 1 + _ROUNDING
    refuse(too_much, f"add up to {net[too_much.argmax()]:g}. Without short positions, the most is 1")
    if limits is not None and (net if trades is None else net[trades]).min(initial=1) > 1 - 1e-9:
        limits.require_room()
    return Plan(targets / np.maximum(net, 1)[:, None] if net.max() > 1 + 1e-12 else targets, trades)
