"""What networks read about each day of a scenario."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ....envs.observer import Observer
from .allocator import Allocator

_MONTH = 21
_PIECE_VALUES = 2**20


class Days:
    """All that a scorer reads in a scenario. None of it depends on the holdings, so lanes on one day share it."""

    def __init__(self, observer: Observer) -> None:
        self.observer, self.allocator = observer, Allocator(observer)
        self.count = observer.lanes.decisions

    def features(self, decisions: Tensor) -> Tensor:
        return self.observer.windows(decisions).permute(0, 3, 1, 2).contiguous()

    def piece_size(self, values_per_asset: int) -> int:
        """How many to compute together. On a CPU, pieces that fit in the cache are quicker."""
        most = _PIECE_VALUES * (1 if self.observer.rows.is_cpu else 64)
        return max(most // (values_per_asset * len(self.observer.interface.assets)), 1)

    @cached_property
    def risk_is_known(self) -> Tensor:
        scenario = self.observer.lanes.scenario
        known = scenario.market.risk_is_known(self.observer.interface.lookback)[scenario.observed_days]
        return torch.tensor(known, device=scenario.device)

    def returns(self, decisions: Tensor, *, active: bool) -> Tensor:
        """The lookback's returns, less the benchmark's if `active`: (decisions, assets, lookback)."""
        windows = self._returns.index_select(0, self.observer.rows.index_select(0, decisions))
        return windows[:, :-1] - windows[:, -1:] if active else windows[:, :-1]

    @cached_property
    def calm(self) -> Tensor:
        """By decision, the usual variance of returns over that of the last month."""
        squares = self._returns[:, :-1, -_MONTH:].square().mean((1, 2)).index_select(0, self.observer.rows)
        return (squares.median() / squares).nan_to_num(1).clamp(0.02, 3)

    @cached_property
    def _returns(self) -> Tensor:
        scenario, lookback = self.observer.lanes.scenario, self.observer.interface.lookback
        table = np.column_stack([scenario.market.relatives - 1, scenario.benchmark.history])
        padded = torch.tensor(
            np.pad(table, ((lookback - 1, 0), (0, 0))), dtype=torch.float32, device=scenario.device
        )
        return padded.unfold(0, lookback, 1)
