"""The network, and its training with early stopping."""

import copy
import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from ...core.errors import SettingError
from ...core.progress import progress
from .losses import loss_function
from .settings import HedgeSettings


class Months(NamedTuple):
    """Cross-sections, each padded to the largest: (months, assets, ...)."""

    inputs: Tensor
    returns: Tensor
    present: Tensor

    @classmethod
    def packed(cls, inputs: np.ndarray, returns: pd.Series, device: torch.device) -> "Months":
        months = returns.groupby(level="date")
        month, place = months.ngroup().to_numpy(), months.cumcount().to_numpy()
        parts = []
        for values in (inputs, returns.to_numpy(), np.ones(len(returns))):
            padded = np.zeros((month.max() + 1, place.max() + 1, *values.shape[1:]), np.float32)
            padded[month, place] = values
            parts.append(torch.from_numpy(padded).to(device))
        return cls(*parts)

    def at(self, months: slice | Tensor) -> "Months":
        return Months(*(part[months] for part in self))


def make_network(settings: HedgeSettings, inputs: int) -> nn.Sequential:
    widths, parts = [inputs, *settings.layers], []
    for depth, sizes in enumerate(pairwise(widths)):
        parts += [nn.Linear(*sizes), nn.ReLU(), *([] if depth else [nn.Dropout(settings.dropout)])]
    # The hedge loss ignores scale, so nothing else would bound the predictions.
    bound = [nn.Tanh()] if settings.loss == "hedge" else []
    return nn.Sequential(*parts, nn.Linear(widths[-1], 1), *bound, nn.Flatten(-2))


def train_network(settings: HedgeSettings, months: Months) -> tuple[nn.Sequential, pd.DataFrame]:
    """The network at its best epoch, and both losses by epoch. It syncs with the device once an epoch."""
    count = len(months.inputs)
    cut = min(max(round(count * (1 - settings.validation)), 1), count - 1)
    training, validation = months.at(slice(cut)), months.at(slice(cut, None))
    network = make_network(settings, months.inputs.shape[-1]).to(months.inputs.device)
    method = torch.optim.Adam if settings.optimiser == "adam" else torch.optim.SGD
    optimiser = method(network.parameters(), settings.learning_rate, fused=True)
    loss_of = loss_function(settings)

    curve, best, lowest, best_epoch = [], None, math.inf, 0
    with progress("Training hedge-net", settings.epochs) as advance:
        for epoch in range(1, settings.epochs + 1):
            network.train()
            losses = []
            for inputs, returns, present in _batches(settings, training):
                loss = loss_of(network(inputs), returns, present)
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                losses.append(loss.detach())
            network.eval()
            with torch.no_grad():
                predictions = torch.cat([network(inputs) for inputs in validation.inputs.split(8)])
                held_out = loss_of(predictions, validation.returns, validation.present)
            curve.append(torch.stack([torch.stack(losses).mean(), held_out]).tolist())
            advance(1)
            if -math.inf < curve[-1][1] < lowest:
                best, lowest, best_epoch = copy.deepcopy(network), curve[-1][1], epoch
            elif epoch - best_epoch >= settings.patience:
                break
    if best is None:
        raise SettingError("hedge-net's training diverged. Lower its learning_rate.")
    return best.cpu().requires_grad_(False), curve_table(curve)


def curve_table(losses: list[list[float]]) -> pd.DataFrame:
    epochs = pd.RangeIndex(1, len(losses) + 1, name="epoch")
    return pd.DataFrame(losses, epochs, ["training", "validation"], dtype=float)


def _batches(settings: HedgeSettings, months: Months) -> Iterator[Months]:
    device = months.inputs.device
    if settings.batch_rows is None:
        yield from map(months.at, torch.randperm(len(months.inputs)).to(device).split(settings.batch_months))
        return
    rows = months.present.flatten().nonzero().squeeze(1)
    flat = Months(*(part.flatten(0, 1) for part in months))
    for chosen in rows[torch.randperm(len(rows)).to(device)].split(settings.batch_rows):
        yield flat.at(chosen.unsqueeze(0))
