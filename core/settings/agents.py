"""The settings of an agent and of its training. They are here so that `--help` needs no torch."""

from typing import Annotated, Any, Literal

from pydantic import Field

from .declaring import settings
from .shared import NamesOrPlugins


@settings
class AgentSettings:
    """What an agent sees, what it may do and what it is paid."""

    reward: Any = "relative-return"
    """A name from `foliogym list`, or a plug-in (my.py:cautious)."""
    features: NamesOrPlugins = ("default",)
    """Names from `foliogym list`, stockstats indicators, columns of the data or plug-ins, separated by
    commas. `default` stands for the standard set."""
    lookback: Annotated[int | None, Field(ge=2)] = None
    """Bars in the covariance window. Default: a year of bars, from 24 to 252."""
    with_cash: bool = False
    """Let the agent hold cash."""
    long_short: bool = False
    """Map the agent's logits to a dollar-neutral book."""
    episode_length: Annotated[int | None, Field(ge=1)] = None
    """Decisions in an episode, which then starts on a random day. Default: the whole window."""


@settings
class LearnerSettings(AgentSettings):
    """How any network is trained in the env. The defaults are PPO's."""

    steps: Annotated[int, Field(ge=1)] = 1_000_000
    """Environment steps to train for, rounded up to whole rollouts."""
    seeds: Annotated[int, Field(ge=1, le=1000)] = 1
    """Agents to train, from consecutive seeds. The run holds the mean of their weights."""
    validation: Annotated[float, Field(ge=0, le=0.5)] = 0.2
    """Share of the window held back at its end to choose the checkpoint. 0 keeps the last."""
    checkpoint_every: Annotated[int, Field(ge=1)] = 65_536
    """Steps between validations and checkpoints."""
    network: Literal["shared", "flat"] = "shared"
    """shared: one small encoder for all assets. flat: a dense network over the whole state."""
    hidden: Annotated[int, Field(ge=1)] = 16
    """Width of the hidden layers."""
    lanes: Annotated[int, Field(ge=1)] = 512
    """Episodes that run side by side."""
    rollout_steps: Annotated[int, Field(ge=1)] = 16
    """Steps of each lane between updates."""
    learning_rate: Annotated[float, Field(gt=0)] = 5e-3
    """Adam's learning rate."""
    final_learning_rate: Annotated[float | None, Field(ge=0)] = None
    """Move the learning rate linearly to this."""


@settings
class ActorCriticSettings(LearnerSettings):
    """What the algorithms with a critic share."""

    gamma: Annotated[float, Field(ge=0, le=1)] = 0.0
    """Discount. Prices ignore the agent, so little is lost at 0."""
    exploration: Annotated[float, Field(gt=0)] = 0.4
    """First standard deviation of actions, which span -1 to 1."""
    scale_reward: bool = True
    """Divide rewards by their spread."""


@settings
class OnPolicySettings(ActorCriticSettings):
    """What PPO and A2C share."""

    gae_lambda: Annotated[float, Field(ge=0, le=1)] = 0.95
    """Lambda of the advantage estimate."""
    entropy_weight: Annotated[float, Field(ge=0)] = 0.0
    """Weight of the entropy bonus."""
    value_weight: Annotated[float, Field(ge=0)] = 0.5
    """Weight of the critic's loss."""
    max_grad_norm: Annotated[float, Field(gt=0)] = 0.5
    """Gradients are clipped to this norm."""
    normalize_advantage: bool = True
    """Standardise the advantages of each minibatch."""


@settings
class PPOSettings(OnPolicySettings):
    """PPO's update."""

    batch_size: Annotated[int, Field(ge=2)] = 2048
    """Steps in a minibatch."""
    epochs: Annotated[int, Field(ge=1)] = 1
    """Passes over each rollout."""
    clip_range: Annotated[float, Field(gt=0)] = 0.2
    """PPO's clip range."""
    final_clip_range: Annotated[float | None, Field(gt=0)] = None
    """Move the clip range linearly to this."""
    bfloat16: bool | None = None
    """Update in bfloat16. Default: for a flat network, on a CPU that has instructions for it."""
    value_clip_range: Annotated[float | None, Field(gt=0)] = None
    """Clip each change of the critic's values to this."""
    target_kl: Annotated[float | None, Field(gt=0)] = None
    """End an update after the epoch whose KL passes 1.5 times this."""
