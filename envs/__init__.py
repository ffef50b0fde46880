"""The environment. Importing this registers `Portfolio-v0` with Gymnasium."""

import gymnasium

from .batch import BatchedEnv, make_batch
from .gym_env import PortfolioEnv, PortfolioVectorEnv
from .rewards import REWARDS
from .scenario import Scenario
from .step import Step

gymnasium.register(
    "Portfolio-v0",
    entry_point=f"{__name__}:PortfolioEnv",
    vector_entry_point=f"{__name__}:PortfolioVectorEnv",
)

__all__ = ["REWARDS", "BatchedEnv", "PortfolioEnv", "PortfolioVectorEnv", "Scenario", "Step", "make_batch"]
