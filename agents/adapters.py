"""A function of an observation, or any object with `act`, `plan` or `fit`, as a `Policy`."""

# pyright: reportIncompatibleMethodOverride=false, reportAssignmentType=false

from typing import Any

from ..core.errors import SettingError
from ..envs import Scenario
from ..markets import Market
from .policy import Policy
from .stepping import Observation


class Adapter(Policy):
    def __init__(self, name: str, code: Any) -> None:
        self.__name__, self.code = name, code

    def plan(self, scenario: Scenario) -> Any:
        return self.code.plan(scenario) if self.plans else super().plan(scenario)

    def act(self, observation: Observation) -> Any:
        return getattr(self.code, "act", self.code)(observation)

    def fit(self, scenario: Scenario) -> Policy:
        return as_policy(self.__name__, self.code.fit(scenario) or self.code)

    def history(self, market: Market) -> Any:
        history = getattr(self.code, "history", 0)
        return history(market) if callable(history) else history

    def describe(self) -> str:
        return f"The plug-in {self.__name__}"

    is_plugin = True
    plans = property(lambda self: hasattr(self.code, "plan"))
    needs_fit = property(lambda self: hasattr(self.code, "fit") and self.fitted_until is None)
    fitted_until = property(lambda self: getattr(self.code, "fitted_until", None))
    hindsight = property(lambda self: bool(getattr(self.code, "hindsight", False)))


def as_policy(name: str, code: Any) -> Policy:
    if not (callable(code) or any(hasattr(code, method) for method in ("plan", "act", "fit"))):
        raise SettingError(f"'{name}' is not a policy: it needs a method act(observation) or plan(scenario).")
    return code if isinstance(code, Policy) else Adapter(name, code)
