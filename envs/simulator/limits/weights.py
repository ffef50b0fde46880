"""Bounds on single weights, and the nearest targets that meet them."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ....core.errors import SettingError, unknown
from ....core.settings import Terms
from ....core.settings.shared import MOST_GROSS_EXPOSURE
from ....markets import Market

_SLACK = 1e-9
_SPECK = 1e-3
"""A target below this share of the mean counts as left out."""


class Constraints(NamedTuple):
    least: Tensor
    """NaN where there is no minimum."""
    most: Tensor
    room: float
    """The most that a book without shorts can invest."""
    forbid_shorts: bool
    allow_shorts: bool
    """Whether a negative minimum asks for them."""
    room_is_set_by: str = "--max-weight"

    def require_room(self) -> None:
        """Refuse maxima that a fully invested book cannot meet."""
        if self.room < 1 - _SLACK:
            raise SettingError(
                f"{self.room_is_set_by} leaves room for only {self.room:z.0%} of a fully invested book. "
                "Widen it, or use policies that hold cash or sell short."
            )


def by_name(terms: Terms, market: Market) -> Terms:
    """The terms with each list in the assets' order made a mapping, which survives reordering."""
    for name in ("cost_bps", "min_weight", "max_weight"):
        if isinstance(values := getattr(terms, name), list):
            if len(values) != len(market.assets):
                raise SettingError(f"{name} has {len(values)} values for {len(market.assets)} assets.")
            terms = replace(terms, **{name: dict(zip(market.assets, values, strict=True))})
    return terms


def per_asset(setting: Any, market: Market, default: float, option: str) -> np.ndarray:
    """One value for each asset, from a number or from a mapping, in which `*` stands for the rest."""
    if isinstance(setting, dict):
        for name in setting.keys() - {"*", *market.known_assets}:
            raise unknown(f"asset in {option}", name, market.known_assets)
        return np.array([setting.get(asset, setting.get("*", default)) for asset in market.assets])
    return np.full(len(market.assets), default if setting is None else setting, dtype=float)


def read_constraints(terms: Terms, market: Market, device: torch.device) -> Constraints:
    least = per_asset(terms.min_weight, market, np.nan, "--min-weight")
    most = per_asset(terms.max_weight, market, np.nan, "--max-weight")
    for option, values in (("--min-weight", least), ("--max-weight", most)):
        if (np.abs(values) > 2).any():
            raise SettingError(f"{option} is a fraction: write 0.25 or 25%.")
    most = np.nan_to_num(most, nan=MOST_GROSS_EXPOSURE)
    if (crossed := np.nan_to_num(least) > most).any():
        raise SettingError(f"--max-weight is below the minimum for {market.assets[crossed.argmax()]}.")
    if np.nansum(least) > 1 + _SLACK:
        raise SettingError(f"--min-weight adds up to {np.nansum(least):.0%} of the book. Lower it.")
    return Constraints(
        torch.tensor(least, device=device),
        torch.tensor(most, device=device),
        float(most.sum()),
        bool((least >= 0).all()),
        bool((least < 0).any()),
    )


def apply_constraints(targets: Tensor, listed: Tensor | None, constraints: Constraints | None) -> Tensor:
    """The nearest targets that meet the constraints. Pass no `listed` if all assets can be held.

    What a cap takes off goes to the policy's other choices, or else to cash. Only a limit that demands it
    gives weight to an asset that the policy left out, or turns a position round.
    """
    if constraints is None:
        return targets
    return _project(targets, *wanted_bounds(targets, listed, constraints))


def wanted_bounds(targets: Tensor, listed: Tensor | None, constraints: Constraints) -> tuple[Tensor, Tensor]:
    """The bounds, narrowed to the positions that the targets ask for or that a bound demands."""
    least = torch.where(constraints.least.isnan(), targets.clamp(max=0), constraints.least)
    if listed is not None:
        least = torch.where(listed, least, least.clamp(max=0))
    # Solvers and mixtures leave specks of weight on assets that they do not want.
    speck = _SPECK * targets.detach().abs().mean(-1, keepdim=True)
    demanded = least.clamp(min=0).minimum(constraints.most)
    most = torch.where(
        targets > speck, constraints.most, targets.clamp(demanded, constraints.most.maximum(demanded))
    )
    least = torch.where(
        targets < -speck, least, torch.where(targets < 0, targets.maximum(least), demanded).minimum(most)
    )
    return least, most


def _project(targets: Tensor, least: Tensor, most: Tensor) -> Tensor:
    """The nearest point within the bounds with the same sum, or as near that sum as they allow.

    It is clamp(targets - shift), whose sum falls piecewise linearly as the shift grows.
    """
    room = most.sum(-1, keepdim=True)
    total = targets.sum(-1, keepdim=True).clamp(least.sum(-1, keepdim=True), room)

    kinks, order = torch.cat([targets - most, targets - least], -1).sort(dim=-1, stable=True)
    slopes = torch.where(order < targets.shape[-1], 1, -1).cumsum(-1)
    sums = torch.cat([room, room - (slopes[..., :-1] * kinks.diff(dim=-1)).cumsum(-1)], -1)
    piece = ((sums >= total).sum(-1, keepdim=True) - 1).clamp(min=0)
    shift = kinks.gather(-1, piece) + (sums.gather(-1, piece) - total) / slopes.gather(-1, piece).clamp(min=1)
    inside = ((targets >= least) & (targets <= most)).all(-1, keepdim=True)
    return torch.where(inside, targets, (targets - shift).clamp(least, most))
