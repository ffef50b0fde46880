"""Several seeds of one agent, held as one."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor

from ...envs import Scenario
from ...features import Feature
from ...markets import Market
from ..policy import Plan, Policy, mean_plan
from .network_agent import NetworkAgent


class Ensemble(Policy):
    """The mean of its members' target weights. Each member decides as if it ran the book alone."""

    def __init__(self, members: Sequence[NetworkAgent]) -> None:
        self._members = members

    @property
    def components(self) -> Sequence[NetworkAgent]:
        return self._members

    @property
    def fitted_until(self) -> str:
        return self._members[0].fitted_until

    def history(self, market: Market) -> int:
        return self._members[0].history(market)

    def plan(self, scenario: Scenario) -> Plan:
        return mean_plan([member.plan(scenario) for member in self._members])

    def to_record(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        records, weights = zip(*(member.to_record() for member in self._members), strict=True)
        tensors = {
            f"{number}/{name}": value for number, own in enumerate(weights) for name, value in own.items()
        }
        return {"members": records}, tensors

    @classmethod
    def from_record(
        cls, record: dict[str, Any], tensors: dict[str, Tensor], plugins: Mapping[str, Feature]
    ) -> "Ensemble":
        members = []
        for number, member in enumerate(record["members"]):
            own = {
                key.partition("/")[2]: value for key, value in tensors.items() if key.startswith(f"{number}/")
            }
            members.append(NetworkAgent.from_record(member, own, plugins))
        return cls(members)


def as_one(agents: Sequence[NetworkAgent]) -> Policy:
    return agents[0] if len(agents) == 1 else Ensemble(agents)
