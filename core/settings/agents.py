"""The settings of an agent and of its training. They are here so that `--help` needs no torch."""

from typing import Any, Literal

from .declaring import option, settings
from .shared import NamesOrPlugins


@settings
class AgentSettings:
    """What an agent sees, what it may do and what it is paid."""

    reward: Any = option("relative-return", "A name from `foliogym list`, or a plug-in (my.py:cautious).")
    features: NamesOrPlugins = option(
        ("default",),
        "Names from `foliogym list`, stockstats indicators, columns of the data or plug-ins, "
        "separated by commas. `default` stands for the standard set.",
    )
    lookback: int | None = option(
        None, "Bars in the covariance window. Default: a year of bars, from 24 to 252.", ge=2
    )
    with_cash: bool = option(False, "Let the agent hold cash.")
    long_short: bool = option(False, "Map the agent's logits to a dollar-neutral book.")
    episode_length: int | None = option(
        None, "Decisions in an episode, which then starts on a random day. Default: the whole window.", ge=1
    )


@settings
class LearnerSettings(AgentSettings):
    """How any network is trained in the env. The defaults are PPO's."""

    steps: int = option(1_000_000, "Environment steps to train for, rounded up to whole rollouts.", ge=1)
    seeds: int = option(
        1, "Agents to train, from consecutive seeds. The run holds the mean of their weights.", ge=1, le=1000
    )
    validation: float = option(
        0.2,
        "Share of the window held back at its end to choose the checkpoint. 0 keeps the last.",
        ge=0,
        le=0.5,
    )
    checkpoint_every: int = option(65_536, "Steps between validations and checkpoints.", ge=1)
    network: Literal["shared", "flat"] = option(
        "shared", "shared: one small encoder for all assets. flat: a dense network over the whole state."
    )
    hidden: int = option(16, "Width of the hidden layers.", ge=1)
    lanes: int = option(512, "Episodes that run side by side.", ge=1)
    rollout_steps: int = option(16, "Steps of each lane between updates.", ge=1)
    learning_rate: float = option(5e-3, "Adam's learning rate.", gt=0)
    final_learning_rate: float | None = option(None, "Move the learning rate linearly to this.", ge=0)


@settings
class ActorCriticSettings(LearnerSettings):
    """What the algorithms with a critic share."""

    gamma: float = option(0.0, "Discount. Prices ignore the agent, so little is lost at 0.", ge=0, le=1)
    exploration: float = option(0.4, "First standard deviation of actions, which span -1 to 1.", gt=0)
    scale_reward: bool = option(True, "Divide rewards by their spread.")


@settings
class OnPolicySettings(ActorCriticSettings):
    """What PPO and A2C share."""

    gae_lambda: float = option(0.95, "Lambda of the advantage estimate.", ge=0, le=1)
    entropy_weight: float = option(0.0, "Weight of the entropy bonus.", ge=0)
    value_weight: float = option(0.5, "Weight of the critic's loss.", ge=0)
    max_grad_norm: float = option(0.5, "Gradients are clipped to this norm.", gt=0)
    normalize_advantage: bool = option(True, "Standardise the advantages of each minibatch.")


@settings
class PPOSettings(OnPolicySettings):
    """PPO's update."""

    batch_size: int = option(2048, "Steps in a minibatch.", ge=2)
    epochs: int = option(1, "Passes over each rollout.", ge=1)
    clip_range: float = option(0.2, "PPO's clip range.", gt=0)
    final_clip_range: float | None = option(None, "Move the clip range linearly to this.", gt=0)
    bfloat16: bool | None = option(
        None, "Update in bfloat16. Default: for a flat network, on a CPU that has instructions for it."
    )
    value_clip_range: float | None = option(None, "Clip each change of the critic's values to this.", gt=0)
    target_kl: float | None = option(
        None, "End an update after the epoch whose KL passes 1.5 times this.", gt=0
    )
