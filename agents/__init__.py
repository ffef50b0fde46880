"""Policies: fixed rules, online strategies, learning agents and users' own."""

from .catalogue import POLICIES, make_policy
from .custom import Observation
from .models import ModelPolicy
from .policy import Plan, Policy
from .runs import Run, load_run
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
