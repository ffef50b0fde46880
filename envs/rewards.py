"""The built-in rewards, and the checks around a user's own."""

import copy
from typing import Any

import torch
from torch import Tensor

from ..core.errors import PluginError
from ..core.plugins import Registry, plugin_errors
from ..core.settings import configured
from .step import Step

REWARDS = Registry(
    "reward",
    "rewards",
    __package__ or "",
    {
        "relative-return": ".rewards:relative_return",
        "relative-log-return": ".rewards:relative_log_return",
        "return": ".rewards:plain_return",
        "log-return": ".rewards:log_return",
        "portfolio-value": ".rewards:portfolio_value",
        "differential-sharpe": ".rewards:DifferentialSharpe",
        "drawdown": ".rewards:drawdown",
        "tracking-error": ".rewards:tracking_error",
        "variance": ".rewards:variance",
        "mean-variance": ".rewards:mean_variance",
    },
)

_WORST_RETURN = -1 + 1e-6  # Keeps the log return finite at bankruptcy.


def relative_return(step: Step) -> Tensor:
    """Active return: the agent's return minus the benchmark's."""
    return step.portfolio_return - step.benchmark_return


def relative_log_return(step: Step) -> Tensor:
    """Active log return: the agent's log return minus the benchmark's."""
    return log_return(step) - step.benchmark_return.clamp(min=_WORST_RETURN).log1p()


def plain_return(step: Step) -> Tensor:
    """The agent's simple return, net of costs."""
    return step.portfolio_return


def log_return(step: Step) -> Tensor:
    """The agent's log return, whose optimum is the growth-optimal (Kelly) portfolio.

    Kelly (1956).
    """
    return step.portfolio_return.clamp(min=_WORST_RETURN).log1p()


def portfolio_value(step: Step) -> Tensor:
    """Portfolio value, from 1 at the episode's start: FinRL's reward, and a poor one."""
    return step.wealth


def drawdown(step: Step, penalty: float = 1.0) -> Tensor:
    """The agent's return, less `penalty` times any increase in its drawdown."""
    return step.portfolio_return - penalty * (step.drawdown - step.previous_drawdown).clamp(min=0)


def tracking_error(step: Step) -> Tensor:
    """Minus the squared active return."""
    return -relative_return(step).square()


def variance(step: Step) -> Tensor:
    """Minus the realised variance. Its optimum is the minimum-variance portfolio."""
    return -step.variance


def mean_variance(step: Step, risk_aversion: float = 5.0) -> Tensor:
    """The agent's return, less half of `risk_aversion` times its realised variance."""
    return step.portfolio_return - risk_aversion / 2 * step.variance


class DifferentialSharpe:
    """The step's effect on an exponentially weighted Sharpe ratio with a memory of `horizon` steps.

    The differential Sharpe ratio of Moody and Saffell (2001), with the running mean floored at zero and the
    current step counted in the variance.
    """

    _INITIAL_SECOND_MOMENT = 0.01**2

    def __init__(self, horizon: float = 100.0) -> None:
        if not horizon > 1:
            raise ValueError("horizon must be above 1")
        self.rate = 1 / horizon
        self.moments: Tensor | None = None

    def reset(self, mask: Tensor) -> None:
        if self.moments is None or self.moments.shape[1] != len(mask):
            self.moments = mask.new_zeros(2, len(mask), dtype=torch.float64)
        self.moments[0].masked_fill_(mask, 0)
        self.moments[1].masked_fill_(mask, self._INITIAL_SECOND_MOMENT)

    def __call__(self, step: Step) -> Tensor:
        assert self.moments is not None
        excess = step.portfolio_return - step.cash_return
        # With a negative running mean, the published formula rewards risk, and smaller losses than usual.
        mean, second = self.moments[0].clamp(min=0), self.moments[1].clone()
        self.moments.lerp_(torch.stack([excess, excess.square()]).detach(), self.rate)
        # Counting this step in the variance bounds the reward after a period of low volatility.
        variance = (self.moments[1] - self.moments[0].square()).clamp(min=1e-12)
        return (second * (excess - mean) - mean * (excess.square() - second) / 2) / variance**1.5


class Reward:
    """A reward from its name, `file.py:name`, a function, a class or an object, with output checks."""

    def __init__(self, spec: Any) -> None:
        self.name, self.source, values = REWARDS.resolve(spec)
        self.built_in = getattr(self.source, "__module__", None) == __name__
        if not callable(self.source):
            raise PluginError(f"The reward '{self.name}' must be a function of a step, or a class.")
        with plugin_errors("reward", self.name):
            self.function: Any = configured(self.source, values)
            if self.function is self.source and hasattr(self.source, "reset"):
                self.function = copy.deepcopy(self.source)  # Envs must not share its state.
        self._finite: Tensor | None = None

    @property
    def memory(self) -> dict[str, Any]:
        """The live attributes of a reward that has state; empty for a plain function."""
        return vars(self.function) if hasattr(self.function, "reset") else {}

    def reset(self, mask: Tensor) -> None:
        if hasattr(self.function, "reset"):
            with plugin_errors("reward", self.name):
                self.function.reset(mask)

    def __call__(self, step: Step) -> Tensor:
        if self.built_in:
            return self.function(step)
        with plugin_errors("reward", self.name):
            reward = self.function(step)
        if not isinstance(reward, Tensor) or reward.shape != step.wealth.shape:
            got = (
                f"shape {tuple(reward.shape)}" if isinstance(reward, Tensor) else f"a {type(reward).__name__}"
            )
            raise PluginError(
                f"The reward '{self.name}' gave {got}, not a tensor with one value per lane, "
                f"{tuple(step.wealth.shape)}."
            )
        finite = reward.isfinite().all()
        self._finite = finite if self._finite is None else self._finite & finite
        if reward.is_cpu:
            self.verify()
        return reward.double()

    def verify(self) -> None:
        """Raise if any reward so far was NaN or infinite. On a GPU this syncs, so steps do not call it."""
        finite, self._finite = self._finite, None
        if finite is not None and not finite.is_meta and not finite:
            raise PluginError(f"The reward '{self.name}' gave NaN or infinity.")
