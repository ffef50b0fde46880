"""Policies that are made of others: saved runs, ensembles of seeds, and walk-forward folds."""

# pyright: reportIncompatibleMethodOverride=false

from operator import attrgetter
from typing import Any

from .policy import Policy


def _delegated(name: str) -> Any:
    return property(attrgetter(f"policy.{name}"))


class Wrapper(Policy):
    """Answers as its `policy` does, in all that a subclass does not define."""

    policy: Policy

    plan, stepper, history = map(_delegated, ("plan", "stepper", "history"))
    check_data, check, gains_from_gpu = map(_delegated, ("check_data", "check", "gains_from_gpu"))
    plans, is_plugin, has_typed_weights = map(_delegated, ("plans", "is_plugin", "has_typed_weights"))
    hindsight, fitted_until, terms = map(_delegated, ("hindsight", "fitted_until", "terms"))
    components, fitted_parts, describe = map(_delegated, ("components", "fitted_parts", "describe"))
    input_files, forecasts, to_record = map(_delegated, ("input_files", "forecasts", "to_record"))


class Fitted(Wrapper):
    """A user's policy after `fit`, with the last day that it saw."""

    fitted_until: Any = None

    def __init__(self, policy: Policy, day: str) -> None:
        self.policy, self.fitted_until = policy, day
