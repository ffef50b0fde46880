"""The settings that commands share. Each field is a flag, a TOML key and a Python keyword."""

import datetime
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from .options import option, parse_pairs, settings


def _read_per_asset(value: Any) -> Any:
    if isinstance(value, str):
        return parse_pairs(value) if "=" in value else value
    return value.to_dict() if hasattr(value, "to_dict") else value


def _read_list(value: Any) -> Any:
    if isinstance(value, str):
        return [name.strip() for name in value.split(",") if name.strip()]
    return [value] if callable(value) else value


def _read_plugins(value: Any) -> Any:
    """As `_read_list`, but the commas between a plug-in's settings stay: my.py:f:a=1,b=2."""
    if not isinstance(value, str):
        return _read_list(value)
    specs: list[str] = []
    for part in _read_list(value):
        if specs and ":" in specs[-1] and "=" in specs[-1] and "=" in part and ":" not in part:
            specs[-1] += f",{part}"
        else:
            specs.append(part)
    return specs


def _read_day(value: Any) -> Any:
    return value.isoformat() if isinstance(value, datetime.date) else None if value is None else str(value)


def _read_number_or_name(value: Any) -> Any:
    try:
        return float(value)
    except (TypeError, ValueError):
        return value


PerAsset = Annotated[float | dict[str, float] | list[float], BeforeValidator(_read_per_asset)]
Names = Annotated[tuple[str, ...], BeforeValidator(_read_list)]
NamesOrPlugins = Annotated[tuple[Any, ...], BeforeValidator(_read_plugins)]
Day = Annotated[str | None, BeforeValidator(_read_day)]
NumberOrName = Annotated[float | str | None, BeforeValidator(_read_number_or_name)]
Schedule = Literal["daily", "weekly", "monthly", "quarterly", "yearly"]

DEFAULT_COST_BPS = 5.0


@settings
class DataSettings:
    """Which prices to use."""

    data: str | None = option(
        None,
        "Prices: files, a folder, a pattern, olps:NAME or synthetic:NAME. Default: 20 US stocks, 1990-2022, that come with skfolio.",
    )
    assets: Names | None = option(None, "Assets to trade, separated by commas. Default: all.")


@settings
class Window:
    """The days whose returns are earned. The first decision falls on the close before."""

    start: Day = option(None, "First day whose return is earned.")
    end: Day = option(None, "Last day whose return is earned.")


@settings
class Terms:
    """The terms of trading, the same for every policy."""

    benchmark: str | dict[str, float] = option(
        "equal", "equal, dragon, a ticker, weights (SPY=0.6,AGG=0.4) or outside prices (FILE:COLUMN)."
    )
    cost_bps: PerAsset = option(
        DEFAULT_COST_BPS, "Basis points paid on each unit bought or sold: a number, or SPY=1,EEM=8,*=5."
    )
    lag: int = option(0, "Bars between a decision and its trade.", ge=0)
    rebalance: Schedule | int = option(
        "daily", "daily (every bar), weekly, monthly, quarterly, yearly, or a number of bars."
    )
    cash_rate: NumberOrName = option(
        None, "Annual rate on cash (0.02), a ticker or FILE:COLUMN. Default: 0, or the Dragon's cash leg."
    )
    borrow_fee: float = option(0.0, "Annual fee on short positions (0.01 is 1%).", ge=0, le=1)
    min_weight: PerAsset | None = option(None, "Least weight after a trade: a number, or SPY=0.1,*=0.")
    max_weight: PerAsset | None = option(None, "Most weight after a trade: a number, or SPY=0.5,*=0.2.")


@settings
class Runtime:
    """Where the work runs, and its randomness."""

    seed: int = option(0, "Seed of all randomness.", ge=0, lt=2**31)
    device: Annotated[str, BeforeValidator(str)] = option(
        "auto", "cpu, cuda, cuda:N, or auto for the one that suits the job."
    )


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
        1, "Agents to train, from consecutive seeds. The run holds the mean of their weights.", ge=1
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


@settings
class Cluster:
    """Where seeds, folds and trials run."""

    cluster: str | None = option(None, "Address of a Dask scheduler (tcp://HOST:8786). Default: local cores.")


@settings
class Tuned:
    """What a search for settings has used up. The file that `foliogym tune` writes sets both."""

    trials: int = option(
        0, "Variants that were tried before these, which the verdict counts as luck's chances.", ge=0
    )
    tuned_until: Day = option(None, "Last day that the choice of settings saw. A test starts after it.")


@settings
class RunPlugins:
    """Code that saved runs need, and never import by themselves."""

    features: NamesOrPlugins = option((), "Feature plug-ins that the saved runs were trained with.")


@settings
class QuickAudit:
    """The check of plug-ins that see all prices at once."""

    audit: bool = option(True, "Refuse a plug-in policy whose plan changes with the future. Default: on.")


@settings
class Folds:
    """How policies that learn are refitted."""

    folds: int = option(
        5, "Test periods of equal length. Before each, policies that learn are refitted.", ge=1
    )
    train_years: float | None = option(
        None, "Fit on a rolling window of this many years. Default: on all earlier days.", gt=0
    )


@settings
class EvaluationSettings(Folds, RunPlugins, QuickAudit, Tuned):
    """What only a backtest needs."""

    in_sample: bool = option(False, "Allow a window that overlaps training. Such results are labelled.")
    walk_forward: bool = option(
        False, "Refit what learns before each of --folds. With no --start, the later half is tested."
    )
    reward: Any = option(None, "The reward plug-in of a saved run that --walk-forward refits.")


@settings
class TuningSettings(Folds):
    """How `tune` searches."""

    trials: int = option(32, "Settings to try, with those that the study has tried already.", ge=1)
    batch: int = option(4, "Trials that are proposed together and run side by side.", ge=1)
    score: Literal["sharpe", "information-ratio"] = option(
        "sharpe", "What is maximised, after costs: sharpe, or information-ratio against the benchmark."
    )


@settings
class AllocationSettings(RunPlugins, QuickAudit):
    """The account that `allocate` writes orders for."""

    holdings: Any = option(None, "CSV file with asset, then shares, value or weight, and price for quotes.")
    cash: float | None = option(None, "Cash beside holdings in shares or values. Default: 0.")
    wealth: float | None = option(None, "The account's size, for holdings in weights.", gt=0)


@settings
class AuditSettings(RunPlugins):
    """What `audit` tests, and how closely."""

    feature: Any = option(None, "A feature to test in place of a policy: a name, or a plug-in (my.py:gap).")
    cuts: int = option(40, "Days, evenly spread, after which the future is changed. Each is a rerun.", ge=2)


@settings
class TrainingJob:
    """What `foliogym train` trains, and where it goes."""

    agent: str = option(
        "ppo", "ppo, direct, a2c, sac, td3, ddpg, qd or hedge-net, with any settings: qd:population=32."
    )
    preset: str | None = option(
        None, "`published`: the settings that the method's authors gave. `gpu`: PPO in large batches."
    )
    out: str | None = option(None, "Folder for the run. Default: a new one under runs/.")
    overwrite: bool = option(False, "Replace a run that is already in that folder.")
    resume: bool = option(False, "Go on with the run in that folder, to its --steps or to more.")


@settings
class EvaluationOutput:
    """Where `foliogym evaluate` writes."""

    out: str | None = option(None, "Folder for report.html, metrics.csv, returns.csv and weights/.")
    factors: str | None = option(
        None, "Regress returns on the monthly factors in this file, such as French's."
    )


@settings
class TuningOutput:
    """Where `foliogym tune` writes."""

    out: str | None = option(None, "Folder of the study. One that is there goes on. Default: studies/NAME.")


@settings
class AllocationOutput:
    """Where `foliogym allocate` writes."""

    out: str | None = option(None, "CSV file for asset and weight, and any orders.")
