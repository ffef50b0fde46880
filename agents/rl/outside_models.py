"""Models that were trained outside `train`: those of Stable-Baselines3 and sb3-contrib, and plain functions."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
import torch
from torch import Tensor

from ...core.errors import SettingError
from ...core.notes import note
from ...core.plugins import name_of, plugin_errors
from ...envs.interface import Interface, ObservationSpace
from ...envs.lanes import State
from ...envs.observer import Observer
from ...markets import Market
from ...markets.calendar import require_same_bars
from .agent import Agent

_USE_A_FUNCTION = (
    "Pass ModelPolicy(function, env), with a function from the env's own observation to its own action."
)


class ModelPolicy(Agent):
    """A Stable-Baselines3 model, or any function from an observation array to an action.

    `env` is the foliogym env that it was trained on. A model that saw that env's own observations
    remembers it, with its window and terms, also after `save` and `load`.

    >>> from foliogym import backtest
    >>> from foliogym.envs import PortfolioEnv
    >>> env = PortfolioEnv(assets="AAPL,KO", end=2021)
    >>> result = backtest(policies={"no-view": ModelPolicy(lambda observation: [0, 0], env)}, assets="AAPL,KO")
    >>> str(result.returns.index[0].date())
    '2022-01-03'
    """

    def __init__(self, model: Any, env: Any = None) -> None:
        self.model = model
        is_sb3 = hasattr(model, "predict") and hasattr(model, "observation_space")
        if is_sb3 and env is None and not hasattr(model, "learn"):
            raise SettingError("Pass the model, not its policy, which does not know how it was trained.")
        met, last = _interfaces_of(model) if is_sb3 else ([], None)
        last = last if env is None else env.unwrapped.batch.interface
        if last is None and not met:
            raise SettingError(
                f"This model was not trained on a foliogym env's own observations. {_USE_A_FUNCTION}"
            )
        if last is None and any((one.terms, one.scaling) != (met[0].terms, met[0].scaling) for one in met):
            raise SettingError(
                "This model has met envs with different terms or scaling. "
                "Pass ModelPolicy(model, env), with the env that it last learned in."
            )
        last = last or met[-1]
        # Row numbers sort as numbers do if the shorter comes first.
        last_day = max(
            (one.seen_until for one in (*met, last)), key=lambda day: (day.isdigit() and len(day), day)
        )
        self.interface = replace(last, seen_until=last_day)
        self._carries_state = is_sb3
        if is_sb3:
            _refuse_wrappers(model, self.interface)

    def check_data(self, market: Market) -> None:
        if self.interface.periods_per_year is None:
            note(
                "This model does not know the terms that it was trained on. Give costs, lag and schedule again."
            )
        else:
            require_same_bars("This model", self.interface.periods_per_year, market.periods_per_year)

    def decider(self, observer: Observer) -> Callable[[State], Tensor]:
        normaliser, memory, device = _normaliser_of(self.model), None, observer.rows.device

        def act(observations: Tensor) -> Tensor:
            nonlocal memory
            observation = observations[0].cpu().numpy()
            with plugin_errors("policy", name_of(self.model)):
                if normaliser is not None:
                    observation = normaliser.normalize_obs(observation)
                if self._carries_state:
                    action, memory = self.model.predict(observation, state=memory, deterministic=True)
                elif hasattr(self.model, "predict"):
                    action = self.model.predict(observation, deterministic=True)[0]
                else:
                    action = self.model(observation)
                action = action if isinstance(action, Tensor) else torch.from_numpy(np.array(action))
                return action.to(device).view(1, self.interface.actions.size(len(self.interface.assets)))

        return lambda state: self.interface.actions.targets(act(observer(state)), observer.available(state))


def _interfaces_of(model: Any) -> tuple[list[Interface], Interface | None]:
    """Those of all envs that the model may have learned in, and that of the last if it is known for sure."""
    if not isinstance(space := model.observation_space, ObservationSpace):
        return [], None
    # Giving a model an env clears its last observation, and only training sets it again.
    if getattr(model, "_last_obs", None) is None:
        return [space.interface, *space.successors[:-1]], None
    spaces = [] if model.get_env() is None else model.get_env().get_attr("observation_space")
    if not (live := [one.interface for one in spaces if isinstance(one, ObservationSpace)]):
        return [space.interface, *space.successors], None
    # Models that were built on one env share its space. One that never left that env has met no other.
    never_left = live[0] is space.interface and space.interface not in space.successors
    return [space.interface, *(() if never_left else space.successors), *live], live[0]


def _normaliser_of(model: Any) -> Any:
    return getattr(model, "get_vec_normalize_env", lambda: None)()


def _refuse_wrappers(model: Any, interface: Interface) -> None:
    """A backtest has no wrappers, so the model would see or do other things than in training."""
    env = getattr(model, "env", None)
    kinds = (gymnasium.ActionWrapper, gymnasium.ObservationWrapper)
    wrapped = env is not None and any(any(env.env_is_wrapped(kind)) for kind in kinds)
    spaces = model.action_space, model.observation_space.shape
    if wrapped or spaces != (interface.action_space(), interface.observation_space().shape):
        raise SettingError(
            f"This model was trained behind a wrapper that changes actions or observations. {_USE_A_FUNCTION}"
        )
    if _normaliser_of(model) is not None:
        return
    raw = _looks_raw(getattr(model, "_last_obs", None), interface)
    # VecNormalize leaves this attribute behind, and so does any off-policy algorithm.
    if raw is False or (raw is None and getattr(model, "_last_original_obs", None) is not None):
        raise SettingError(
            "This model may have been trained on normalised observations, and has no VecNormalize now. If so, "
            f"load it with env=VecNormalize.load(...); if not, load it with no env. Or: {_USE_A_FUNCTION}"
        )


def _looks_raw(observations: np.ndarray | None, interface: Interface) -> bool | None:
    """Whether these are the env's own, going by the fields that have few values. None if they do not tell."""
    fields = {} if observations is None else interface.unpack(observations)
    if "available" in fields:
        return bool(np.isin(fields["available"], (0, 1)).all() and fields["available"].any())
    if "month" in fields and fields["month"].any():
        months = 5.5 * fields["month"][fields["month"] != 0] + 6.5
        return bool(np.allclose(months, months.round(), atol=1e-4))
    return None
