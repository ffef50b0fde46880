"""One portfolio fitted by a standard optimiser: the baselines of the quality-diversity paper."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from ...core.errors import optional_package
from ...core.progress import progress
from ...core.settings import settings
from .member_shares import sparse_weights
from .quality import TrackingError
from .sample import Sample, Solution
from .tracker import IterativeTracker

_GRADIENT_METHODS = {
    "sgd": torch.optim.SGD,
    "adam": torch.optim.Adam,
    "adamw": torch.optim.AdamW,
    "adamax": torch.optim.Adamax,
    "nadam": torch.optim.NAdam,
    "radam": torch.optim.RAdam,
    "rmsprop": torch.optim.RMSprop,
    "adagrad": torch.optim.Adagrad,
    "rprop": torch.optim.Rprop,
}
_RATES = (3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 1e-1)
_CMA_STEPS = (3e-4, 3e-3, 3e-2)


@settings
class OptimisedTracker(IterativeTracker):
    """An index tracker from one vector of logits, through sparsemax, fitted by a standard optimiser.

    The baselines of Yuksel, "Generative Meta-Learning Robust Quality-Diversity Portfolio" (GECCO 2023).
    """

    optimiser: Literal[
        "sgd", "adam", "adamw", "adamax", "nadam", "radam", "rmsprop", "adagrad", "rprop", "cma-es"
    ] = "rprop"
    """sgd, adam, adamw, adamax, nadam, radam, rmsprop, adagrad, rprop or cma-es."""
    learning_rate: Annotated[float | None, Field(gt=0, le=1e3)] = None
    """Learning rate, or CMA-ES's initial step size. Default: chosen on the validation set."""
    population: Annotated[int, Field(ge=4)] = 64
    """CMA-ES's population size."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.learning_rate is None and not self.validation:
            raise ValueError("With validation=0 there is nothing to choose a learning_rate on. Give one")

    def solve(self, sample: Sample) -> Solution:
        grid = _CMA_STEPS if self.optimiser == "cma-es" else _RATES
        rates, steps = grid if self.learning_rate is None else (self.learning_rate,), self.steps
        if self.validation:
            earlier, later = sample.split(self.validation)
            paths = self._paths(earlier, rates, steps).flatten(0, 1)
            errors = TrackingError(later, 0, self.shortfall).errors(paths)
            step, row = divmod(int(errors.argmin()), len(rates))
            rates, steps = rates[row : row + 1], step + 1
        path = self._paths(sample, rates, steps)[:, 0]
        # A rate that was stable on the earlier bars can overshoot on all of them.
        best = TrackingError(sample, self.recency, self.shortfall).errors(path).argmin()
        weights = path[best].double().cpu().numpy()
        return Solution(weights / weights.sum(), chosen={"steps": steps, "learning_rate": rates[0]})

    def _paths(self, sample: Sample, rates: Sequence[float], steps: int) -> Tensor:
        """The weights after each step at each rate: (steps, rates, assets)."""
        quality = TrackingError(sample, self.recency, self.shortfall)
        search = self._evolve if self.optimiser == "cma-es" and len(sample.columns) > 1 else self._descend
        path = []
        with progress(f"Fitting by {self.optimiser}", steps) as advance:
            for _, logits in zip(range(steps), search(sample, quality, rates), strict=False):
                path.append(logits)
                advance(1)
        return sparse_weights(torch.cat(path)).unflatten(0, (steps, -1))

    def _descend(self, sample: Sample, quality: TrackingError, rates: Sequence[float]) -> Iterator[Tensor]:
        """All rates run side by side, which reads the returns once for them all."""
        rows = [sample.active_returns.new_zeros(len(sample.columns), requires_grad=True) for _ in rates]
        optimiser = _GRADIENT_METHODS.get(self.optimiser, torch.optim.SGD)(
            [{"params": [row], "lr": rate} for row, rate in zip(rows, rates, strict=True)]
        )
        scale = None
        while True:
            optimiser.zero_grad()
            errors = quality.errors(sparse_weights(torch.stack(rows)))
            # In units of equal weight's error, one grid of rates suits any market.
            scale = errors.detach() + 1e-20 if scale is None else scale
            (errors / scale).sum().backward()
            optimiser.step()
            yield torch.stack(rows).detach()

    def _evolve(self, sample: Sample, quality: TrackingError, rates: Sequence[float]) -> Iterator[Tensor]:
        cma = optional_package("cma", "CMA-ES needs the cma package")

        def strategy(step: float) -> Any:
            rng = np.random.default_rng(sample.scenario.seed)
            options = {
                "popsize": self.population,
                "CMA_diagonal": True,  # A full covariance has millions of entries to learn.
                "randn": lambda *shape: rng.standard_normal(shape),
                "seed": np.nan,
                "verbose": -9,
            }
            return cma.CMAEvolutionStrategy(np.zeros(len(sample.columns)), step, options)

        def as_tensor(rows: list[np.ndarray]) -> Tensor:
            return torch.from_numpy(np.array(rows)).to(sample.active_returns)

        strategies = [strategy(rate) for rate in rates]
        while True:
            for search in strategies:
                candidates = search.ask()
                search.tell(candidates, quality.errors(sparse_weights(as_tensor(candidates))).tolist())
            yield as_tensor([search.mean for search in strategies])
