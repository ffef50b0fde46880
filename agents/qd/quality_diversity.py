"""The quality-diversity generator as a policy."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

import torch
from pydantic import Field
from torch import Tensor

from ...core.compute.memory import require_memory
from ...core.compute.seeding import seeded
from ...core.errors import SettingError
from ...core.progress import progress
from ...core.settings import settings, with_values
from ...core.settings.layers import Layers, weights_in
from ...envs import REWARDS
from .generator import NOISE, Generator
from .member_shares import BY_RESIDUALS, Combination, largest_correlations, member_shares, sparse_weights
from .quality import TRACKING_ERROR, EnvReward, TrackingError
from .sample import Sample, Solution
from .tracker import IterativeTracker

_PUBLISHED = {
    "population": 1024,
    "layers": (512, 1024),
    "output_gain": 5 / 3,
    "link": "softmax",
    "dropout": 0.75,
    "shortfall": True,
    "recency": 0.5,
    "loss": "product",
    "learning_rate": 1e-3,
    "steps": 50,
    # The paper picks the best iteration on the test period, which is look-ahead.
    "validation": 0.0,
}


@settings
class QualityDiversity(IterativeTracker):
    """Quality-diversity index tracking: a sparse ensemble of accurate, decorrelated portfolios.

    Yuksel, "Generative Meta-Learning Robust Quality-Diversity Portfolio" (GECCO 2023). The defaults differ
    from the paper's settings, which `preset=published` restores.
    """

    reward: Any = TRACKING_ERROR
    """The quality term: any differentiable reward."""
    population: Annotated[int, Field(ge=2)] = 64
    """Population size: portfolios in each generation."""
    layers: Layers = (64, 128)
    """Widths of the decoder's hidden layers, as in 64-128."""
    output_gain: Annotated[float, Field(gt=0)] = 0.01
    """Gain of the output layer's Xavier initialisation."""
    link: Literal["sparsemax", "softmax"] = "sparsemax"
    """The map from logits to weights in training: sparsemax or softmax."""
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """Dropout rate on the logits in training."""
    days_kept: Annotated[float, Field(gt=0, le=1)] = 0.25
    """Fraction of bars sampled for each member's loss in a generation."""
    loss: Literal["sum", "product", "log-product"] = "sum"
    """sum: log error + diversity x correlation. product: error x correlation. Or the log of that."""
    diversity: Annotated[float, Field(ge=0)] = 0.3
    """Weight of the members' largest correlation in the sum."""
    learning_rate: Annotated[float, Field(gt=0)] = 2e-4
    """AdamW's learning rate."""
    combine: Combination = "logits"
    """The mean of logits or of weights; or inverse-variance, correlation or min-variance."""
    live: Annotated[int | None, Field(ge=3)] = None
    """Reweight the members at each decision, on a trailing window of this many bars. Default: once."""

    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"published": _PUBLISHED}

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.live is not None and self.combine not in BY_RESIDUALS:
            raise ValueError(f"live needs combine to be one of {', '.join(BY_RESIDUALS)}")
        if self.reward != TRACKING_ERROR and (self.loss != "sum" or self.shortfall):
            raise ValueError(f"Only the reward {TRACKING_ERROR} works with shortfall or a product loss")

    def portable(self) -> Self:
        return with_values(self, reward=REWARDS.portable(self.reward))

    def solve(self, sample: Sample) -> Solution:
        bars, assets = sample.active_returns.shape
        per_member = self.steps * NOISE + 8 * (self.population + bars + assets + sum(self.layers))
        size = self.population * per_member + 4 * weights_in([NOISE, *self.layers, assets])
        require_memory(size, "qd", "Lower its population, layers or steps.")
        steps = self.steps
        if self.validation:
            earlier, later = sample.split(self.validation)
            ensembles, _ = self._evolve(earlier, steps, "Choosing qd's iteration")
            # Early ensembles are noisy: a step that validates well by chance does not repeat in the refit.
            burn_in = steps // 2
            errors = self._quality(later, recency=0).errors(ensembles[burn_in:])
            steps = burn_in + int(errors.argmin()) + 1
        _, logits = self._evolve(sample, steps, "Fitting qd")

        logits = logits.double()
        members = sparse_weights(logits).cpu().numpy()
        if self.combine == "logits":
            weights = sparse_weights(logits.mean(0)).cpu().numpy()
        else:
            weights = member_shares(self.combine, sample.active_returns.cpu().numpy() @ members.T) @ members
        if self.live is not None:  # Any member may come to be held, so all count towards a cap on holdings.
            weights = members.mean(axis=0)
        return Solution(weights, members, {"steps": steps})

    def _quality(self, sample: Sample, recency: float) -> TrackingError | EnvReward:
        if self.reward == TRACKING_ERROR:
            return TrackingError(sample, recency, self.shortfall)
        return EnvReward(sample, self.reward)

    def _evolve(self, sample: Sample, steps: int, task: str) -> tuple[Tensor, Tensor]:
        """The ensemble after each step, and the last generation's logits. No step syncs with the device."""
        device, quality = sample.scenario.device, self._quality(sample, self.recency)
        with seeded(sample.scenario.seed, device), progress(task, steps) as advance:
            generator = Generator(len(sample.columns), self.layers, self.output_gain).to(device)
            optimiser = torch.optim.AdamW(generator.parameters(), self.learning_rate, fused=True)
            # Drawn first and in full, so that a refit sees the same noise as the validation run.
            noise = torch.randn(self.steps + 1, self.population, NOISE).to(device)
            logits, ensembles = generator(noise[0]), []
            for step in range(1, steps + 1):
                optimiser.zero_grad()
                self._loss(generator.corrupted(logits, self.dropout), sample, quality).backward()
                torch.nn.utils.clip_grad_norm_(generator.parameters(), 1.0, foreach=True)
                optimiser.step()
                logits = generator(noise[step])
                # Sparsemax leaves weights as they are, so both kinds of mean can pass through it below.
                clean = logits.detach().nan_to_num(0)
                ensembles.append((clean if self.combine == "logits" else sparse_weights(clean)).mean(0))
                advance(1)
        if isinstance(quality, EnvReward):
            quality.verify()
        if not logits.isfinite().all():
            raise SettingError("qd's training diverged. Lower its learning_rate, or check its reward.")
        return sparse_weights(torch.stack(ensembles)), logits.detach()

    def _loss(self, logits: Tensor, sample: Sample, quality: TrackingError | EnvReward) -> Tensor:
        # Sparsemax cannot index with NaN, and a divergence is reported at the end.
        weights = sparse_weights(logits.nan_to_num(0)) if self.link == "sparsemax" else logits.softmax(-1)
        residuals = sample.residuals(weights)
        sampled = residuals * (torch.rand_like(residuals) < self.days_kept) / self.days_kept
        if self.loss == "sum":
            return quality.loss(weights, sampled) + self.diversity * largest_correlations(residuals).mean()
        assert isinstance(quality, TrackingError)
        product = (quality.of_residuals(sampled) * largest_correlations(sampled)).mean()
        return product if self.loss == "product" else product.clamp(min=1e-20).log()
