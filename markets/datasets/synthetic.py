"""Synthetic markets with a known optimal policy, as `synthetic:NAME` or `synthetic:NAME:assets=30,seed=1`.

In each, the mean of the next return is `drift + signal`, and the signal decays by a fixed factor per bar.
"""

from dataclasses import replace
from typing import Annotated, ClassVar

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.signal import lfilter

from ...core.errors import SettingError, unknown
from ...core.settings import Spec, build, settings, values_of
from ..market import Market

WARM_UP = 252
_MATCHED_BARS = 1000
_NIGHT = 0.3


@settings
class Process:
    """Independent Gaussian returns with zero mean: nothing can be learned."""

    name: ClassVar[str] = "noise"

    assets: Annotated[int, Field(ge=2, le=5000)] = 8
    """Number of assets."""
    bars: Annotated[int, Field(ge=2, le=200_000)] = 6503
    """Number of bars. By default, `train` gets 5,000 days after the features' first year."""
    seed: Annotated[int, Field(ge=0)] = 0
    """Each seed is another path of the same process."""
    noise: Annotated[float, Field(gt=0, le=0.1)] = 0.01
    """Standard deviation of the unpredictable part of a return, per bar."""
    volume: Annotated[float | None, Field(gt=0)] = None
    """Money traded in each asset on a usual bar. With it, the market has volumes and opens too."""

    @property
    def drift(self) -> np.ndarray:
        return np.zeros(self.assets)

    @property
    def variances(self) -> np.ndarray:
        return np.full(self.assets, self.noise**2)

    @property
    def decay(self) -> float:
        return 0.0

    def returns(self, rng: np.random.Generator) -> np.ndarray:
        return self.noise * rng.standard_normal((self.bars - 1, self.assets))

    def signals(self, returns: np.ndarray) -> np.ndarray:
        """After each row of returns, the best estimate of the next signal from that row and earlier ones."""
        return np.zeros_like(returns)

    def market(self) -> Market:
        returns = self.returns(np.random.default_rng([self.seed, self.assets]))
        with np.errstate(over="ignore"):
            prices = 100 * np.cumprod(np.vstack([np.ones(self.assets), 1 + returns]), axis=0)
        if not ((prices > 1e-300) & (prices < 1e300)).all():
            raise SettingError(f"These settings take the prices of synthetic:{self.name} out of range.")
        dates = pd.DatetimeIndex(
            np.busday_offset(np.datetime64("2000-01-03"), np.arange(self.bars)), name="date"
        )
        close = pd.DataFrame(prices, dates, [f"S{number + 1}" for number in range(self.assets)])
        given = ",".join(f"{name}={value}" for name, value in values_of(self).items() if value is not None)
        columns = {} if self.volume is None else self._opens_and_volumes(close, self.volume)
        return Market(close, 252.0, columns, source=f"synthetic:{self.name}:{given}")

    def _opens_and_volumes(self, close: pd.DataFrame, volume: float) -> dict[str, pd.DataFrame]:
        """The night has its share of the bar's variance, and says nothing of the day."""
        bridge, activity = np.random.default_rng([self.seed, self.assets, 1]).standard_normal(
            (2, *close.shape)
        )
        noise = np.sqrt(_NIGHT * (1 - _NIGHT) * self.variances) * bridge
        opens = close.shift().fillna(close) ** (1 - _NIGHT) * close**_NIGHT * np.exp(noise)
        return {"open": opens, "volume": volume * np.exp(0.4 * activity - 0.08) / close}

    def another_path(self, bars: int) -> "Process":
        return replace(self, bars=bars, seed=self.seed + 1_000_003)


@settings
class Trend(Process):
    """Momentum: each asset has a hidden expected return that follows a slow AR(1) process."""

    name: ClassVar[str] = "trend"

    persistence: Annotated[float, Field(gt=0, lt=1)] = 0.98
    """AR(1) coefficient of the hidden mean."""
    strength: Annotated[float, Field(gt=0, le=0.05)] = 0.0015
    """Standard deviation of the hidden mean, as a return per bar."""

    @property
    def decay(self) -> float:
        return self.persistence

    def returns(self, rng: np.random.Generator) -> np.ndarray:
        shocks = self.strength * rng.standard_normal((self.bars - 1, self.assets))
        shocks[1:] *= np.sqrt(1 - self.persistence**2)
        return _autoregression(shocks, self.persistence) + super().returns(rng)

    def signals(self, returns: np.ndarray) -> np.ndarray:
        """The Kalman filter, in its steady state."""
        shock, noise, kept = self.strength**2 * (1 - self.persistence**2), self.noise**2, self.persistence**2
        half = (noise * (1 - kept) - shock) / 2
        prior_variance = np.sqrt(half**2 + shock * noise) - half
        gain = prior_variance / (prior_variance + noise)
        return _autoregression(self.persistence * gain * returns, self.persistence * (1 - gain))


@settings
class Reversal(Process):
    """Mean reversion: part of each bar's return is reversed on the next."""

    name: ClassVar[str] = "reversal"

    autocorrelation: Annotated[float, Field(gt=-1, lt=1)] = -0.1
    """AR(1) coefficient of returns."""

    @property
    def decay(self) -> float:
        return self.autocorrelation

    def returns(self, rng: np.random.Generator) -> np.ndarray:
        return _autoregression(super().returns(rng), self.autocorrelation)

    def signals(self, returns: np.ndarray) -> np.ndarray:
        return self.autocorrelation * returns


@settings
class Echo(Process):
    """Part of each return comes again some bars later, so only a window of bars shows the signal."""

    name: ClassVar[str] = "echo"

    delay: Annotated[int, Field(ge=1, le=100)] = 7
    """Bars between a return and its echo."""
    autocorrelation: Annotated[float, Field(gt=-1, lt=1)] = 0.1
    """The share of a return that comes again."""

    def returns(self, rng: np.random.Generator) -> np.ndarray:
        feedback = [1, *[0] * (self.delay - 1), -self.autocorrelation]
        return np.asarray(lfilter([1], feedback, super().returns(rng), axis=0))

    def signals(self, returns: np.ndarray) -> np.ndarray:
        return self.autocorrelation * np.pad(returns, ((self.delay - 1, 0), (0, 0)))[: len(returns)]


@settings
class Regimes(Process):
    """Markov regime switching: half of the assets rise while the others fall, until they swap."""

    name: ClassVar[str] = "regimes"

    strength: Annotated[float, Field(gt=0, le=0.05)] = 0.003
    """Size of the drift, as a return per bar."""
    duration: Annotated[float, Field(ge=2)] = 100
    """Mean length of a regime, in bars."""

    @property
    def decay(self) -> float:
        return 1 - 2 / self.duration

    @property
    def _pattern(self) -> np.ndarray:
        return np.where(np.arange(self.assets) < self.assets / 2, self.strength, -self.strength)

    def returns(self, rng: np.random.Generator) -> np.ndarray:
        swaps = rng.integers(2) + np.cumsum(rng.random(self.bars - 1) < 1 / self.duration)
        return (1 - 2 * (swaps % 2))[:, None] * self._pattern + super().returns(rng)

    def signals(self, returns: np.ndarray) -> np.ndarray:
        """The forward filter of a hidden Markov chain, on the expected sign of the regime."""
        belief, beliefs = 0.0, []
        for evidence in returns @ self._pattern / self.noise**2:
            belief = self.decay * np.tanh(np.arctanh(belief) + evidence)
            beliefs.append(belief)
        return np.outer(beliefs, self._pattern)


@settings
class Kelly(Process):
    """Assets of rising volatility and no signal, whose growth-optimal weights are known and interior.

    The sample mean and covariance of every 1,000 bars equal the true ones, so the answer is in the data.
    """

    name: ClassVar[str] = "kelly"

    assets: Annotated[int, Field(ge=2, le=100)] = 3
    """Number of assets."""
    bars: Annotated[int, Field(ge=2, le=50_000)] = 25_253
    """Number of bars. So small an edge takes many to be statistically significant."""
    noise: Annotated[float, Field(gt=0, le=0.15)] = 0.15
    """The highest volatility, per bar. The lowest is 0.4 times it."""

    @property
    def weights(self) -> np.ndarray:
        """Each asset gets half of what the one before it gets."""
        shares = 0.5 ** np.arange(self.assets)
        return shares / shares.sum()

    @property
    def variances(self) -> np.ndarray:
        return (self.noise * np.linspace(0.4, 1, self.assets)) ** 2

    @property
    def drift(self) -> np.ndarray:
        return self.variances * self.weights

    def returns(self, rng: np.random.Generator) -> np.ndarray:
        draws = rng.standard_normal((self.bars - 1, self.assets))
        for block in np.split(draws, range(WARM_UP, len(draws), _MATCHED_BARS)):
            if len(block) > self.assets:
                block -= block.mean(axis=0)
                block[:] = np.linalg.solve(np.linalg.cholesky(block.T @ block / len(block)), block.T).T
        return self.drift + np.sqrt(self.variances) * draws


PROCESSES = {process.name: process for process in (Trend, Reversal, Echo, Regimes, Kelly, Process)}


def read_process(spec: str) -> Process:
    if (parsed := Spec.parse(spec.removeprefix("synthetic:"))).name not in PROCESSES:
        raise unknown("synthetic market", parsed.name, PROCESSES)
    return build(PROCESSES[parsed.name], parsed.settings)


def process_of(market: Market) -> Process | None:
    """The process behind a synthetic market, if all of its assets are there in their order."""
    synthetic = isinstance(market.source, str) and market.source.startswith("synthetic:")
    return read_process(str(market.source)) if synthetic and market.assets == market.known_assets else None


def load(name: str) -> Market:
    return read_process(name).market()


def _autoregression(shocks: np.ndarray, coefficient: float) -> np.ndarray:
    return np.asarray(lfilter([1], [1, -coefficient], shocks, axis=0))
