"""The settings of an agent and of its training. They are here so that `--help` needs no torch."""

from typing import Annotated, Any

from pydantic import Field

from .declaring import settings
from .shared import MOST_GROSS_EXPOSURE, NamesOrPlugins


@settings
class AgentSettings:
    """An agent's observation, action and reward."""

    reward: Any = "relative-return"
    """What the agent maximises: a name from `foliogym list`, or a plug-in (my.py:cautious)."""
    features: NamesOrPlugins = ("default",)
    """What the agent observes: names from `foliogym list`, stockstats indicators, columns of the data, files of
    signals or plug-ins, separated by commas. `default` stands for the standard set."""
    lookback: Annotated[int | None, Field(ge=2)] = None
    """Bars in the covariance window. Default: a year of bars, from 24 to 252."""
    with_cash: bool = False
    """Let the agent hold cash."""
    long_short: bool = False
    """Hold a dollar-neutral portfolio of long and short positions."""
    gross: Annotated[float | None, Field(gt=0, le=MOST_GROSS_EXPOSURE)] = None
    """Gross exposure, long plus short, as a multiple of wealth. With --long-short the default is 2. With a negative
    --min-weight the book is net long, and 1.6 is 130/30."""
    window: Annotated[int, Field(ge=1, le=1000)] = 1
    """Bars of each feature that are observed."""
    episode_length: Annotated[int | None, Field(ge=1)] = None
    """Decisions in an episode, which then starts on a random day. Default: the whole window."""


@settings
class LearnerSettings(AgentSettings):
    """How any network is trained in the env. The defaults are PPO's, with the network mlp."""

    steps: Annotated[int, Field(ge=1)] = 1_000_000
    """Environment steps to train for, rounded up to whole rollouts."""
    seeds: Annotated[int, Field(ge=1, le=1000)] = 1
    """Agents to train, from consecutive seeds. The run holds the mean of their weights."""
    validation: Annotated[float, Field(ge=0, le=0.5)] = 0.33
    """Share of the days in a held-out fold, which decide how far the agent departs from its benchmark. 0 holds all
    that was learned."""
    checkpoint_every: Annotated[int, Field(ge=1)] = 131_072
    """Steps between validations and checkpoints."""
    network: Any = "auto"
    """mlp, risk, eiie, lstm, attention, shared, flat, or your own (my.py:Net). auto is risk for a reward about risk,
    and else mlp."""
    hidden: Annotated[int, Field(ge=1)] = 16
    """Width of the hidden layers."""
    lanes: Annotated[int, Field(ge=1)] = 192
    """Parallel environments (num_envs)."""
    rollout_steps: Annotated[int, Field(ge=1)] = 32
    """Steps of each environment between updates (n_steps)."""
    learning_rate: Annotated[float, Field(gt=0)] = 0.01
    """Adam's learning rate."""
    final_learning_rate: Annotated[float | None, Field(ge=0)] = None
    """Anneal the learning rate linearly to this."""


@settings
class ActorCriticSettings(LearnerSettings):
    """What the algorithms with a critic share."""

    gamma: Annotated[float, Field(ge=0, le=1)] = 0.99
    """Discount factor."""
    exploration: Annotated[float, Field(gt=0)] = 0.3
    """Standard deviation of the action noise, relative to that of the scores."""
    scale_reward: bool = True
    """Divide rewards by their standard deviation. Default: on."""


@settings
class OnPolicySettings(ActorCriticSettings):
    """What PPO and A2C share."""

    gae_lambda: Annotated[float, Field(ge=0, le=1)] = 0.9
    """Lambda of generalised advantage estimation."""
    entropy_weight: Annotated[float, Field(ge=0)] = 0.0
    """Weight of the entropy bonus (ent_coef)."""
    value_weight: Annotated[float, Field(ge=0)] = 0.5
    """Weight of the value loss (vf_coef)."""
    max_grad_norm: Annotated[float, Field(gt=0)] = 0.5
    """Gradients are clipped to this norm."""
    normalize_advantage: bool = True
    """Standardise the advantages of each minibatch. Default: on."""


@settings
class PPOSettings(OnPolicySettings):
    """PPO's update."""

    group_size: Annotated[int, Field(ge=1)] = 2
    """Environments that trade the same days, so that market noise cancels between them."""
    batch_size: Annotated[int, Field(ge=2)] = 16_384
    """Steps in a minibatch."""
    epochs: Annotated[int, Field(ge=1)] = 1
    """Passes over each rollout (n_epochs)."""
    clip_range: Annotated[float, Field(gt=0)] = 0.2
    """PPO's clip range."""
    final_clip_range: Annotated[float | None, Field(gt=0)] = None
    """Anneal the clip range linearly to this."""
    bfloat16: bool | None = None
    """Update in bfloat16. Default: for a flat network, on a CPU that has instructions for it."""
    value_clip_range: Annotated[float | None, Field(gt=0)] = None
    """Clip range of the value function (clip_range_vf)."""
    target_kl: Annotated[float | None, Field(gt=0)] = None
    """End an update after the epoch whose KL divergence passes 1.5 times this."""
