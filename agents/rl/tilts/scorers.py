"""Networks that score assets. Each maps (batch, assets, window, features) to (batch, assets), as a user's own does.

The last feature is 1 where an asset is available. All features of any other asset are 0.
"""

import torch
from torch import Tensor, nn


class MLP(nn.Module):
    """One small network for every asset, which also sees the mean over assets."""

    def __init__(self, features: int, window: int = 1, hidden: int = 16) -> None:
        super().__init__()
        self.own, self.market = (
            nn.Linear(window * features, hidden + 1),
            nn.Linear(window * features, hidden + 1, bias=False),
        )
        self.score = nn.Linear(hidden, 1)
        with torch.no_grad():
            self.own.weight[0], self.market.weight[0] = 0, 0
            self.score.weight *= 0.1

    def forward(self, inputs: Tensor) -> Tensor:
        inputs = inputs.flatten(2)
        mean = inputs.sum(1, keepdim=True) / inputs[..., -1:].sum(1, keepdim=True).clamp(min=1)
        units = self.own(inputs) + self.market(mean)
        # The first unit is linear, since most of what can be learned from prices is.
        return units[..., 0] + self.score(units[..., 1:].relu()).squeeze(-1)


class EIIE(nn.Module):
    """Two convolutions over each asset's window: a short one, then one over all of it.

    Jiang, Xu and Liang (2017), "A Deep Reinforcement Learning Framework for the Financial Portfolio Management Problem".
    """

    def __init__(self, features: int, window: int = 1, hidden: int = 16) -> None:
        super().__init__()
        self.width = min(window, 2)
        self.short = nn.Linear(self.width * features, 4)
        self.long = nn.Sequential(
            nn.Linear(4 * (window - self.width + 1), hidden), nn.ReLU(), nn.Linear(hidden, 1)
        )

    def forward(self, inputs: Tensor) -> Tensor:
        return self.long(self.short(inputs.unfold(2, self.width, 1).flatten(3)).relu().flatten(2)).squeeze(-1)


class LSTM(nn.Module):
    """An LSTM over each asset's window, scored from all of its states.

    After Zhang, Zohren and Roberts (2020), "Deep Learning for Portfolio Optimization".
    """

    def __init__(self, features: int, window: int = 1, hidden: int = 16) -> None:
        super().__init__()
        self.lstm, self.score = nn.LSTM(features, hidden, batch_first=True), nn.Linear(window * hidden, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.score(self.lstm(inputs.flatten(0, 1))[0].flatten(1)).view(inputs.shape[:2])


class Attention(nn.Module):
    """An encoder of each asset's window, then one layer of attention across the assets."""

    def __init__(self, features: int, window: int = 1, hidden: int = 16) -> None:
        super().__init__()
        self.encode, self.project = nn.Linear(window * features, hidden), nn.Linear(hidden, 3 * hidden)
        self.score = nn.Linear(hidden, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        encoded = self.encode(inputs.flatten(2)).relu()
        mask = 1e4 * (inputs[:, None, None, :, -1, -1] - 1)  # No asset attends to one that is not available.
        query, key, value = self.project(encoded[:, None]).chunk(3, -1)
        others = nn.functional.scaled_dot_product_attention(query, key, value, mask)
        return self.score(encoded + others[:, 0]).squeeze(-1)
