"""The network that turns noise into a population of portfolios. No market data enter it."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

NOISE = 16
_CONTEXT = 2
_TANH_GAIN = 5 / 3


class Generator(nn.Module):
    """A convolution pools the population's noise, an LSTM carries it on, and an MLP decodes both."""

    def __init__(self, assets: int, layers: Sequence[int], output_gain: float) -> None:
        super().__init__()
        convolution = nn.Conv1d(NOISE, _CONTEXT, kernel_size=5, padding=3, bias=False)
        nn.init.normal_(convolution.weight, std=0.01)
        self.summary = nn.Sequential(
            convolution, nn.BatchNorm1d(_CONTEXT, track_running_stats=False), nn.Mish()
        )
        self.memory = nn.LSTM(1, _CONTEXT, num_layers=2)
        self.state: tuple[Tensor, Tensor] | None = None
        """The LSTM's state, detached between generations."""

        dense = [nn.Linear(*sizes) for sizes in pairwise([NOISE + _CONTEXT, *layers, assets])]
        for layer in dense:
            nn.init.xavier_uniform_(layer.weight, output_gain if layer is dense[-1] else _TANH_GAIN)
            nn.init.zeros_(layer.bias)
        self.decoder = nn.Sequential(
            *(part for layer in dense[:-1] for part in (layer, nn.Tanh())), dense[-1]
        )
        self.noise_scale = nn.Parameter(torch.zeros(assets))

    def forward(self, noise: Tensor) -> Tensor:
        """Logits, (population, assets), from noise, (population, NOISE)."""
        summary = self.summary(noise.T.unsqueeze(0)).mean(-1)
        outputs, (hidden, cell) = self.memory(summary.view(_CONTEXT, 1, 1), self.state)
        self.state = hidden.detach(), cell.detach()
        return self.decoder(torch.cat([noise, outputs[-1].expand(len(noise), -1)], 1))

    def corrupted(self, logits: Tensor, dropout: float) -> Tensor:
        """The logits with Gaussian noise of a learned scale per asset, then dropout."""
        return nn.functional.dropout(logits.addcmul(torch.randn_like(logits), self.noise_scale), dropout)
