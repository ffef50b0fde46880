"""Several seeds of one agent, held as one."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

from torch import Tensor

from ...core.settings import RunPlugins
from ...envs import Scenario
from ..planning import make_plan
from ..policy import Plan, Policy
from ..wrappers import Wrapper
from .network_agent import NetworkAgent


class Ensemble(Wrapper):
    """The mean of its members' target weights."""

    components: Sequence[NetworkAgent] = ()
    plans = True

    def __init__(self, members: Sequence[NetworkAgent]) -> None:
        self.policy, self.components = members[0], members

    def plan(self, scenario: Scenario) -> Plan:
        return make_plan(self, scenario).plan

    def fitted_parts(self, name: str = "") -> Iterator[tuple[str, Policy]]:
        for number, member in enumerate(self.components):
            yield from member.fitted_parts(f"{name} seed {number}")

    def to_record(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        records, weights = zip(*(member.to_record() for member in self.components), strict=True)
        tensors = {
            f"{number}/{name}": value for number, own in enumerate(weights) for name, value in own.items()
        }
        return {"members": records}, tensors

    @classmethod
    def from_record(cls, record: dict[str, Any], tensors: dict[str, Tensor], plugins: RunPlugins) -> Self:
        members = []
        for number, member in enumerate(record["members"]):
            own = {key.partition("/")[2]: tensors[key] for key in tensors if key.startswith(f"{number}/")}
            members.append(NetworkAgent.from_record(member, own, plugins))
        return cls(members)


def as_one(agents: Sequence[NetworkAgent]) -> Policy:
    return agents[0] if len(agents) == 1 else Ensemble(agents)
