"""From a policy's targets to the weights that can be held."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..core.errors import SettingError, unknown
from ..core.settings import PerAsset, Terms
from ..markets import Market
from .ledger import Fees, trade

MOST_GROSS_EXPOSURE = 20.0
_SLACK = 1e-9
_TINY = 1e-300


class Limits(NamedTuple):
    least: Tensor
    """NaN where there is no minimum."""
    most: Tensor
    room: float
    """The sum of the maxima."""
    forbid_shorts: bool

    def require_room(self) -> None:
        """Refuse maxima that a fully invested book cannot meet."""
        if self.room < 1 - _SLACK:
            raise SettingError(
                f"--max-weight leaves room for only {self.room:.0%} of a fully invested book. Raise it."
            )


def by_name(terms: Terms, market: Market) -> Terms:
    """The terms with each list in the assets' order made a mapping, which survives reordering."""
    for name in ("cost_bps", "min_weight", "max_weight"):
        if isinstance(values := getattr(terms, name), list):
            if len(values) != len(market.assets):
                raise SettingError(f"{name} has {len(values)} values for {len(market.assets)} assets.")
            terms = replace(terms, **{name: dict(zip(market.assets, values, strict=True))})
    return terms


def per_asset(setting: PerAsset | None, market: Market, default: float, option: str) -> np.ndarray:
    """One value for each asset, from a number or from a mapping, in which `*` stands for the rest."""
    if isinstance(setting, dict):
        for name in setting.keys() - {"*", *market.known_assets}:
            raise unknown(f"asset in {option}", name, market.known_assets)
        return np.array([setting.get(asset, setting.get("*", default)) for asset in market.assets])
    return np.full(len(market.assets), default if setting is None else setting, dtype=float)


def read_limits(terms: Terms, market: Market, device: torch.device) -> Limits | None:
    if terms.min_weight is None and terms.max_weight is None:
        return None
    least = per_asset(terms.min_weight, market, np.nan, "--min-weight")
    most = per_asset(terms.max_weight, market, np.nan, "--max-weight")
    if (most > 2).any():
        raise SettingError("--max-weight is a fraction: write 0.25 for 25%.")
    most = np.nan_to_num(most, nan=MOST_GROSS_EXPOSURE)
    if (crossed := np.nan_to_num(least) > most).any():
        raise SettingError(f"--max-weight is below the minimum for {market.assets[crossed.argmax()]}.")
    if np.nansum(least) > 1 + _SLACK:
        raise SettingError(f"--min-weight adds up to {np.nansum(least):.0%} of the book. Lower it.")
    return Limits(
        torch.tensor(least, device=device),
        torch.tensor(most, device=device),
        float(most.sum()),
        bool((least >= 0).all()),
    )


def holdable(
    targets: Tensor, holdings: Tensor | None, tradable: Tensor | None, limits: Limits | None, fees: Fees
) -> Tensor:
    """The weights after a trade towards `targets`.

    A position with no price stays as it is. The other targets are rescaled to fill the rest of their leg
    and projected onto the limits; what does not fit is cash. Pass no `tradable` if all assets have a
    price, and no `holdings` if none that lacks one can be held.
    """
    if tradable is None:
        return targets if limits is None else _project(targets, limits.least, limits.most)

    stuck = torch.zeros_like(targets) if holdings is None else holdings * ~tradable
    weights = _around(stuck, targets, tradable, limits)
    if holdings is not None and (not stuck.is_cpu or stuck.any()):
        # Frozen shares pay none of the cost, so they are a larger share of the wealth that it leaves.
        for _ in range(fees.rounds + 1):
            cost, _ = trade(holdings, weights, fees)
            weights = _around(stuck / (1 - cost).clamp(min=_SLACK), targets, tradable, limits)
    return weights


def _around(stuck: Tensor, targets: Tensor, tradable: Tensor, limits: Limits | None) -> Tensor:
    """The `stuck` weights, with the tradable targets fitted around them."""
    weights = _refill(targets, stuck, tradable) - _refill(-targets, -stuck, tradable)
    if limits is not None:
        least = torch.where(tradable, limits.least, 0)
        free = 1 - stuck.sum(-1, keepdim=True)
        affordable = (free / least.nansum(-1, keepdim=True).clamp(min=_SLACK)).clamp(0, 1)
        weights = _project(weights, torch.where(least > 0, least * affordable, least), limits.most * tradable)
    return weights + stuck


def _refill(targets: Tensor, stuck: Tensor, tradable: Tensor) -> Tensor:
    """The long leg, with its tradable part scaled to take what the stuck part leaves."""
    leg = targets.clamp(min=0)
    budget = (leg.sum(-1, keepdim=True) - stuck.clamp(min=0).sum(-1, keepdim=True)).clamp(min=0)
    leg = leg * tradable
    total = leg.sum(-1, keepdim=True)
    return leg * (budget / torch.where(total > _TINY, total, 1))


def _project(targets: Tensor, least: Tensor, most: Tensor) -> Tensor:
    """The nearest point within the limits with the same sum, or as near that sum as they allow.

    It is clamp(targets - shift), whose sum falls piecewise linearly as the shift grows.
    """
    least = torch.where(least.isnan(), targets.clamp(max=0), least)
    most = most.expand_as(targets)
    room = most.sum(-1, keepdim=True)
    total = targets.sum(-1, keepdim=True).clamp(least.sum(-1, keepdim=True), room)

    kinks, order = torch.cat([targets - most, targets - least], -1).sort(dim=-1, stable=True)
    slopes = torch.where(order < targets.shape[-1], 1, -1).cumsum(-1)
    sums = torch.cat([room, room - (slopes[..., :-1] * kinks.diff(dim=-1)).cumsum(-1)], -1)
    piece = ((sums >= total).sum(-1, keepdim=True) - 1).clamp(min=0)
    shift = kinks.gather(-1, piece) + (sums.gather(-1, piece) - total) / slopes.gather(-1, piece).clamp(min=1)
    inside = ((targets >= least) & (targets <= most)).all(-1, keepdim=True)
    return torch.where(inside, targets, (targets - shift).clamp(least, most))
