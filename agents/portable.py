"""Making a policy ready for workers that cannot see this machine's files."""

from dataclasses import replace
from typing import Any

import torch

from ..core.compute.devices import pick_device
from ..core.errors import SettingError
from ..core.plugins.registry import is_file_spec, plugin_errors
from ..core.settings.agents import AgentSettings
from ..core.settings.declaring import configured
from ..envs import REWARDS
from ..features.catalogue import load_plugin
from ..features.panels import read_panel
from .hedge.settings import HedgeSettings
from .policy import Policy


def portable(policy: Policy) -> Policy:
    """The policy with its plug-ins' code, or its panel, in place of their files' names."""
    if isinstance(policy, HedgeSettings) and isinstance(policy.panel, str):
        return replace(policy, panel=read_panel(policy.panel))
    if not isinstance(policy, AgentSettings):
        return policy
    reward = policy.reward
    if _names_file(reward):
        name, code, values = REWARDS.resolve(reward)
        with plugin_errors("reward", name):
            reward = configured(code, values)
    features = tuple(load_plugin(spec) if _names_file(spec) else spec for spec in policy.features)
    return replace(policy, reward=reward, features=features)


def fitting_device(device: str, cluster: str | None) -> torch.device:
    if cluster is not None and device.startswith("cuda"):
        raise SettingError("A cluster's workers fit on their CPUs. Leave out --device or --cluster.")
    return pick_device(device, parallel=cluster is None)


def _names_file(spec: Any) -> bool:
    return isinstance(spec, str) and is_file_spec(spec)
