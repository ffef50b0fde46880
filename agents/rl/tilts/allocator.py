"""From scores and holdings to target weights."""

import math

import torch
from torch import Tensor

from ....envs.lanes import State
from ....envs.observer import Observer
from ....envs.simulator.ledger import total

_OUTSIDE_SHARE = 0.01
"""What the assets outside the benchmark start with between them. From nothing they could not grow."""
_TINY = 1e-30
_LARGEST_EXPONENT = 60.0


class Allocator:
    """The aim is a softmax of the scores plus the log of the benchmark's weights, so no view means the benchmark.

    A position is sold only as far as it exceeds its aim by the factor exp(band): a no-trade band.
    An action is a score for each asset, one for cash if that is a choice, the log of a gain, and the band.
    The gain multiplies the others, so noise in an action is always in proportion to the agent's tilt.
    """

    def __init__(self, observer: Observer) -> None:
        self.observer, self._lanes, self.map = observer, observer.lanes, observer.interface.actions
        self.neutral = neutral_weights(observer)
        available = (
            torch.ones_like(self.neutral) if observer.availability is None else observer.availability.double()
        )
        even = available / total(available).clamp(min=1)
        prior = (
            even
            if self.map.long_short
            else torch.where(self.neutral > 0, self.neutral, _OUTSIDE_SHARE * even)
        )
        if self.map.with_cash:
            prior = torch.cat([prior, (1 - total(self.neutral)).clamp(min=_OUTSIDE_SHARE)], -1)
        self.prior = prior / total(prior).clamp(min=_TINY)
        self._log_prior = self.prior.log().clamp(min=-1e4)
        self._choices = None if observer.availability is None else self.prior > 0

    def targets(self, actions: Tensor, state: State, share: float = 1.0) -> Tensor:
        """`share` of the book follows the actions, and the rest holds the benchmark."""
        held = self._held(state)
        if share == 1:
            return self._own_targets(actions, state.decision, held)
        rest = (1 - share) * self.neutral.index_select(0, state.decision)
        return rest + share * self._own_targets(actions, state.decision, (held - rest) / max(share, _TINY))

    def scores_for(self, weights: Tensor, decisions: Tensor) -> Tensor:
        """The scores whose aim is `weights`, or those scaled to the gross exposure that is allowed."""
        if self.map.long_short:
            return weights / (weights.square().mean(-1, keepdim=True) + _TINY).sqrt() / 2
        prior = self.prior.index_select(0, decisions)[:, : weights.shape[1]].to(weights.dtype)
        multiples = weights / prior.clamp(min=1e-12)
        if not self.map.short_leg:
            return (multiples + 0.02).log()

        # Each multiple is u - c / u, where the u add up to the long leg. Bisection finds c.
        def long_part(log_c: Tensor) -> Tensor:
            return ((multiples / 2 / (log_c / 2).exp()).asinh() + log_c / 2).exp()

        with torch.no_grad():
            log_c = torch.zeros_like(weights[:, :1]) - 4
            for halving in range(16):
                log_c = log_c + 6 / 2**halving * (self.map.long_leg - total(prior * long_part(log_c))).sign()
        return long_part(log_c).log()

    def nearness_to_sale(self, actions: Tensor, weights: Tensor, decisions: Tensor) -> Tensor:
        """From 0 for a position at or below its aim to 1 for one at the band's edge."""
        aim, band = self._aim(actions, decisions)
        multiples = weights.abs() / (aim[:, : weights.shape[1]] * weights.sign()).clamp(min=1e-300)
        return (multiples.log() / (band + 1e-6)).clamp(0, 1)

    def _aim(self, actions: Tensor, decisions: Tensor) -> tuple[Tensor, Tensor]:
        logits, log_prior = (
            actions.double() * actions[:, -2:-1].exp(),
            self._log_prior.index_select(0, decisions),
        )
        scores, band = logits[:, :-2], logits[:, -1:].clamp(0, _LARGEST_EXPONENT)
        aim = _softmax(log_prior + scores)
        if self.map.short_leg:
            aim = self.map.long_leg * aim - self.map.short_leg * _softmax(log_prior - scores)
        if self.map.long_short:
            aim = aim * self.map.gross_exposure / total(aim.abs()).clamp(min=1e-12)
        return aim * self._choices.index_select(0, decisions) if self._choices is not None else aim, band

    def _own_targets(self, actions: Tensor, decisions: Tensor, held: Tensor) -> Tensor:
        aim, band = self._aim(actions, decisions)
        if self.map.with_cash:
            return _banded(aim, torch.cat([held, 1 - total(held)], -1).relu(), band.exp())[:, :-1]
        if not self.map.short_leg:
            return _banded(aim, held.relu(), band.exp())
        legs = torch.stack([aim, -aim]).relu()
        sizes = total(legs).clamp(min=1e-12)
        long, short = sizes * _banded(legs / sizes, torch.stack([held, -held]).relu() / sizes, band.exp())
        return long - short

    def _held(self, state: State) -> Tensor:
        """What the coming trade starts from, as far as that is known today."""
        held = self._lanes.seen_holdings(state)
        if not self._lanes.lag:
            return held
        latest = self._lanes.pending_targets(state)[:, 0]
        return torch.where((latest != 0).any(-1, keepdim=True), latest, held)


def neutral_weights(observer: Observer) -> Tensor:
    """By decision, what an agent with no view holds: the benchmark, or cash if it is long-short."""
    return observer.lanes.benchmark_weights * (not observer.interface.actions.long_short)


def _softmax(logits: Tensor) -> Tensor:
    # On a CPU, torch's own is several times as slow over many short rows.
    shares = (logits - logits.detach().amax(-1, keepdim=True)).mul_(math.log2(math.e)).clamp(min=-900).exp2_()
    return shares / total(shares)


def _banded(aim: Tensor, held: Tensor, slack: Tensor) -> Tensor:
    """What is sold goes to the assets that are below their aim. Both the aim and the result add up to 1."""
    kept = torch.minimum(held, aim * slack)
    wanted = (aim - kept).relu()
    weights = torch.addcmul(kept, wanted, (1 - total(kept)).relu() / total(wanted).clamp(min=1e-12))
    return weights / total(weights).clamp(min=1)
