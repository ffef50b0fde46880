"""A network that learns a covariance, and holds the mean-variance portfolio that follows from it.

Bongiorno, Manolakis and Mantegna (2025) learn a minimum-variance portfolio end to end in a like way.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from ....envs.simulator.ledger import total

_HALF_LIVES = (1 / 40, 1 / 10, 1 / 3, 2)
"""As shares of the lookback."""
_ROUNDS = 7
_PACE = 4
"""The few parameters that all assets share must move further than a layer's weights."""


class RiskModel(nn.Module):
    """Volatilities from several horizons, shrunk correlations, and a linear view of expected returns."""

    def __init__(self, features: int, window: int = 1) -> None:
        super().__init__()
        self.adjust = nn.Linear(len(_HALF_LIVES) + 2, 2, bias=False)
        self.view = nn.Linear(window * features, 1)
        self.shared = nn.Parameter(torch.zeros(4))
        for parameter in self.parameters():
            nn.init.zeros_(parameter)

    def forward(
        self,
        inputs: Tensor,
        returns: Tensor,
        available: Tensor,
        *,
        invested: float,
        long_only: bool,
        views: bool,
    ) -> Tensor:
        """Weights that add up to `invested`, from `returns` of shape (batch, assets, lookback)."""
        volatility, common, specific = self._covariance(returns, available)
        expected = self.view(inputs.flatten(2)).squeeze(-1) * views
        wanted = torch.stack([torch.ones_like(expected), expected], -1) / volatility[..., None]

        def solution(held: Tensor) -> Tensor:
            least_risk, tilt = (_solve(common, specific, wanted, held) / volatility[..., None]).unbind(-1)
            return tilt + least_risk * (invested - total(tilt)) / total(least_risk).clamp(min=1e-12)

        if not long_only:
            return solution(available)
        # Dropping the short positions, again and again, comes close to the long-only optimum.
        with torch.no_grad():
            for _ in range(_ROUNDS):
                available = available * (solution(available) > 0)
        return solution(available).relu()

    def _covariance(self, returns: Tensor, available: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Volatilities, as multiples of the usual one, and the correlation as common commonᵀ + diag(specific)."""
        decay, clip, to_factor, to_identity = _PACE * self.shared
        shares = available / total(available).clamp(min=1)
        ages = torch.linspace(1, 0, returns.shape[-1], dtype=returns.dtype, device=returns.device)
        memories = torch.stack([(-ages * math.log(2) / life).softmax(0) for life in _HALF_LIVES], -1)
        log_volatilities = (returns.square() @ memories + 1e-12).log() / 2
        slow = log_volatilities[..., -1]
        usual, standard = total(slow * shares), returns / slow.exp()[..., None] * available[..., None]

        # Returns are softly clipped and weighted by age, and their correlation is shrunk towards one factor.
        limit, shrinkage = 3 * clip.exp(), (to_factor - 1).sigmoid()
        units = _unit((standard / limit).tanh() * (-ages * (1 + decay)).softmax(0).sqrt())
        loadings = (units * _unit(units.sum(1, keepdim=True))).sum(-1)
        common = torch.cat([(1 - shrinkage).sqrt() * units, shrinkage.sqrt() * loadings[..., None]], -1)

        # Each asset's risk is adjusted by its recent change, level, market loading and tails, each near unit scale.
        traits = torch.stack([2 * (slow - usual), 4 * loadings - 2, 10 * standard.abs().mean(-1) - 7.5], -1)
        traits = torch.cat([2 * (log_volatilities[..., :-1] - slow[..., None]), traits], -1).clamp(-3, 3)
        size, noise = self.adjust(traits - shares.unsqueeze(1) @ traits).unbind(-1)
        volatility = ((log_volatilities[..., -2:].mean(-1) - usual).clamp(-6, 6) + size / 4).exp()
        specific = shrinkage * (1 - loadings.square()).relu() + softplus(to_identity - 2.5 + noise) + 1e-4
        return volatility, common, specific


def _unit(vectors: Tensor) -> Tensor:
    return vectors * (total(vectors.square()) + 1e-20).rsqrt()


def _solve(common: Tensor, specific: Tensor, wanted: Tensor, held: Tensor) -> Tensor:
    """Solve (common commonᵀ + diag(specific)) x = wanted among the assets `held`, in the smaller dimension."""
    scale = (held / specific.sqrt())[..., None]
    scaled, wanted = common * scale, wanted * scale
    wide = scaled.shape[1] > scaled.shape[2]
    gram = scaled.mT @ scaled if wide else scaled @ scaled.mT
    root = torch.linalg.cholesky_ex(gram + torch.eye(gram.shape[-1], device=gram.device))[0]
    if wide:  # Woodbury's identity.
        return scale * (wanted - scaled @ torch.cholesky_solve(scaled.mT @ wanted, root))
    return scale * torch.cholesky_solve(wanted, root)
