"""Policies: fixed rules, online strategies, learning agents and users' own."""

from .catalogue import make_policy
from .policy import Plan, Policy
from .registry import POLICIES
from .rl.outside_models import ModelPolicy
from .runs.run import Run, load_run
from .stepping import Observation
from .training import train

__all__ = [
    "POLICIES",
    "ModelPolicy",
    "Observation",
    "Plan",
    "Policy",
    "Run",
    "load_run",
    "make_policy",
    "train",
]
