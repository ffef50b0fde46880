"""From a network's scores to an action of the allocator."""

from contextlib import nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from ....core.errors import PluginError
from ....core.plugins import is_ours, name_of, plugin_errors
from ....envs.simulator.ledger import total
from .days import Days
from .risk import RiskModel

_PACE = 10
"""A member's own few numbers must move further than a layer's weights."""
_LEAST_GAIN, _MOST_GAIN, _WIDEST_BAND, _LARGEST_SCORE = 0.25, 8.0, 1.5, 20.0


class Member(nn.Module):
    """A scorer, and the gain, band and score for cash that foliogym learns around any.

    Scores are divided by their recent spread, and the gain and band are bounded. Left free, they wander to where the
    softmax is a step, or nothing is traded, and there is no gradient to bring them back.
    """

    spread: Tensor

    def __init__(self, scorer: nn.Module, reward: str) -> None:
        super().__init__()
        self.scorer, self._reward, self.is_risk_model = scorer, reward, isinstance(scorer, RiskModel)
        self.gain, self.band, self.cash = (nn.Parameter(torch.zeros(())) for _ in range(3))
        self.register_buffer("spread", torch.zeros(()))

    def forward(self, days: Days, decisions: Tensor, *, refresh: bool = False) -> Tensor:
        """The actions at these decisions. With `refresh`, the spread is measured again on them."""
        scores, band = self._in_pieces(days, decisions), _WIDEST_BAND * (_PACE * self.band - 2).sigmoid()
        gain = torch.ones_like(band)
        if not self.is_risk_model:
            spread = (scores.square().mean() + 1e-24).sqrt()
            if refresh:
                self.spread.lerp_(spread.detach(), torch.where(self.spread > 0, 0.5, 1.0))
            if (
                spread.requires_grad
            ):  # A factor of 1, whose gradient keeps the scorer from changing its scale.
                scores = scores * (spread.detach() / spread)
            scores = (scores / self.spread.clamp(min=1e-12)).clamp(-_LARGEST_SCORE, _LARGEST_SCORE)
            gain = _LEAST_GAIN + _MOST_GAIN * (_PACE * self.gain - 4).sigmoid()
        rest = torch.stack([_PACE * self.cash, gain.log(), band][not days.allocator.map.with_cash :])
        return torch.cat([scores, rest.expand(len(scores), -1)], -1)

    def raw_scores(self, days: Days, decisions: Tensor) -> Tensor:
        inputs, book = days.features(decisions).to(self.gain.dtype), days.allocator.map
        available = inputs[:, :, -1, -1].clone()
        if not self.is_risk_model:
            scores = self.checked_scores(inputs) * available
            mean = total(scores) / total(available).clamp(min=1)
            return scores if book.with_cash else scores - available * mean
        available = available * days.risk_is_known.index_select(0, decisions)
        weights = self.scorer(
            inputs,
            days.returns(decisions, active=self._reward == "tracking-error").to(inputs.dtype),
            available,
            invested=float(not book.long_short),
            long_only=not book.short_leg,
            views=book.long_short or self._reward not in ("variance", "tracking-error"),
        )
        scores = days.allocator.scores_for(weights, decisions)
        return scores if book.short_leg else scores - _LARGEST_SCORE * (1 - available)

    def checked_scores(self, inputs: Tensor) -> Tensor:
        with nullcontext() if is_ours(self.scorer) else plugin_errors("network", name_of(self.scorer)):
            scores = self.scorer(inputs)
        if (shape := tuple(getattr(scores, "shape", ()))) != inputs.shape[:2]:
            wanted = f"{tuple(inputs.shape[:2])} (batch, assets)"
            raise PluginError(f"The network '{name_of(self.scorer)}' gave shape {shape}, not {wanted}.")
        if not is_ours(self.scorer) and not scores.is_meta and not scores.isfinite().all():
            raise PluginError(f"The network '{name_of(self.scorer)}' gave NaN or infinity.")
        return scores

    def _in_pieces(self, days: Days, decisions: Tensor) -> Tensor:
        """Where the pieces are many, their activations are computed again for the gradient, not kept."""
        interface = days.observer.interface
        pieces = decisions.split(
            days.piece_size(interface.lookback if self.is_risk_model else interface.rows)
        )
        lean = len(pieces) > 16 and torch.is_grad_enabled()
        score: Any = partial(checkpoint, self.raw_scores, use_reentrant=False) if lean else self.raw_scores
        return torch.cat([score(days, piece) for piece in pieces])
