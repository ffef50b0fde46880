"""From an agent's action to target weights."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ..core.errors import SettingError

LOGIT_SCALE = 8.0
"""Actions span -1 to 1. Scaled so, one of them can take 99% of a book of 80,000 assets."""

_SCALE = torch.tensor(LOGIT_SCALE, dtype=torch.float64)
_LOG2_E = math.log2(math.e)
_LESS_THAN_ANY_SHARE = 1e-9


@dataclass(frozen=True)
class ActionMap:
    """Softmax over the assets, over the assets and cash, or the difference of two opposite softmaxes."""

    with_cash: bool = False
    long_short: bool = False
    gross: float | None = None
    """Long plus short positions, as a multiple of wealth. Default: 2 for `long_short`, else 1."""

    def __post_init__(self) -> None:
        if self.with_cash and self.long_short:
            raise SettingError("--with-cash and --long-short exclude each other: a neutral book is all cash.")
        if not self.long_short and self.gross_exposure < 1:
            raise SettingError("--gross is at least 1, unless the book is --long-short.")
        if self.with_cash and self.short_leg:
            raise SettingError("--with-cash excludes --gross: a net-long book is fully invested.")

    @property
    def gross_exposure(self) -> float:
        return self.gross or (2 if self.long_short else 1)

    @property
    def short_leg(self) -> float:
        return (self.gross_exposure - (not self.long_short)) / 2

    @property
    def long_leg(self) -> float:
        return self.gross_exposure - self.short_leg

    def size(self, assets: int) -> int:
        return assets + self.with_cash

    def targets(self, actions: Tensor, available: Tensor | None) -> Tensor:
        """Weights in float64, zero where `available` is false. Cash, if a choice, is the last action."""
        logits = actions.clamp(-1, 1).double().mul_(_SCALE)
        if self.short_leg:
            return self.long_leg * _softmax(logits, available) - self.short_leg * _softmax(-logits, available)
        if not self.with_cash:
            return _softmax(logits, available)
        if available is not None:
            available = torch.nn.functional.pad(available, (0, 1), value=True)
        return _softmax(logits, available)[..., :-1]


def _softmax(logits: Tensor, available: Tensor | None) -> Tensor:
    if available is None and (len(logits) == 1 or not logits.is_cpu):
        return logits.softmax(-1)
    # On a CPU, torch's softmax is five times as slow as this over many short rows. The logits are bounded.
    shares = (logits * _LOG2_E).exp2_()
    if available is not None:
        shares = shares * available
    return shares / shares.sum(-1, keepdim=True).clamp(min=_LESS_THAN_ANY_SHARE)
