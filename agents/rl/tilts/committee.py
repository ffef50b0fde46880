"""A network for each fold of the days. Each is judged on the fold that it has not seen, and the agent takes their mean."""

import copy
import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from ....core.errors import PluginError, SettingError
from ....core.plugins import is_ours, name_of, plugin_errors
from ....core.settings import LearnerSettings
from ....envs.interface import Interface
from ....envs.lanes import State
from ....envs.observer import Observer
from .days import Days
from .member import Member


class Committee(nn.Module):
    """`folds` members. Member k does not learn from the k-th of that many equal stretches of the days."""

    def __init__(self, network: Any, interface: Interface, hidden: int, folds: int, reward: str) -> None:
        super().__init__()
        scorers = [_build(network, interface, hidden) for _ in range(folds)]
        self.members, self.is_plugin = (
            nn.ModuleList(Member(one, reward) for one in scorers),
            not is_ours(scorers[0]),
        )
        self.is_risk_model = bool(self.members[0].is_risk_model)
        if self.is_plugin:
            self._try_out(interface)

    def actions(self, days: Days, members: Tensor, decisions: Tensor, *, refresh: bool = False) -> Tensor:
        """The action of each of `members` at its decision. Each pair is computed once."""
        pairs, places = torch.unique(members * days.count + decisions, return_inverse=True)
        counts = torch.bincount(pairs // days.count, minlength=len(self.members)).tolist()
        shares = zip(self.members, (pairs % days.count).split(counts), strict=True)
        return torch.cat([one(days, own, refresh=refresh) for one, own in shares if len(own)])[places]

    @torch.no_grad()
    def held_out_decider(self, days: Days) -> Callable[[State], Tensor]:
        """Each day is decided by the member that has not learned from it."""
        decisions = torch.arange(days.count, device=days.observer.rows.device)
        actions = (
            copy.deepcopy(self).eval().actions(days, decisions * len(self.members) // days.count, decisions)
        )
        return lambda state: days.allocator.targets(actions.index_select(0, state.decision), state)

    @torch.no_grad()
    def decider(self, observer: Observer, share: float) -> Callable[[State], Tensor]:
        days, device = Days(observer), observer.rows.device
        # In float32, a day's rounding would depend on the days that are computed with it. A user's network may need
        # float32, and so gets one day at a time.
        own = copy.deepcopy(self).eval().to(device, torch.float32 if self.is_plugin else torch.float64)
        batches = torch.arange(days.count, device=device).split(1 if self.is_plugin else days.count)
        each = (torch.cat([member(days, batch) for batch in batches]) for member in own.members)
        # The mean of what each would apply, at a gain of 1.
        actions = torch.stack([one * one[:, -2:-1].exp() for one in each]).mean(0)
        actions[:, -2] = 0
        return lambda state: days.allocator.targets(actions.index_select(0, state.decision), state, share)

    @torch.no_grad()
    def _try_out(self, interface: Interface) -> None:
        """This builds any lazy layers. A network that mixes the rows of a batch would see later days."""
        inputs = torch.rand(2, len(interface.assets), interface.window, interface.rows // interface.window)
        inputs[..., -1] = 1
        member: Any
        for member in self.eval().members:
            together, alone = (member.checked_scores(batch.clone())[0] for batch in (inputs, inputs[:1]))
            if not torch.allclose(together, alone, rtol=1e-3, atol=1e-5):
                raise PluginError(
                    f"The network '{name_of(member.scorer)}' is random, or its scores depend on other days of the batch."
                )
        self.train()


def _build(network: Any, interface: Interface, hidden: int) -> nn.Module:
    """`Net(features)`, with the `window` if it takes one, and `hidden` unless it has a width of its own."""
    taken = {
        name: one
        for name, one in inspect.signature(network).parameters.items()
        if name not in getattr(network, "keywords", {})
    }
    arguments = {"window": interface.window} if "window" in taken else {}
    if hidden != LearnerSettings.hidden and "hidden" not in taken:
        raise SettingError(f"The network '{name_of(network)}' takes no --hidden.")
    if "hidden" in taken and (
        hidden != LearnerSettings.hidden or taken["hidden"].default is inspect.Parameter.empty
    ):
        arguments["hidden"] = hidden
    with plugin_errors("network", name_of(network)):
        scorer = network(interface.rows // interface.window, **arguments)
    if not isinstance(scorer, nn.Module):
        raise PluginError(f"The network '{name_of(network)}' must give a torch module, as Net(features).")
    return scorer
