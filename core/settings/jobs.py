"""The settings that belong to one command or a few."""

from typing import Annotated, Any, Literal

from pydantic import Field

from .declaring import settings
from .shared import MOST_GROSS_EXPOSURE, NamesOrPlugins, Tuned


@settings
class RunPlugins:
    """Code that saved runs need, and never import by themselves."""

    features: NamesOrPlugins = ()
    """Feature plug-ins that the saved runs were trained with."""


@settings
class Leverage:
    """How much of it a policy may ask for."""

    max_gross: Annotated[float | None, Field(ge=1, le=MOST_GROSS_EXPOSURE)] = None
    """Refuse weights whose long and short positions pass this multiple of wealth. Default: 4 for your own
    weights."""


@settings
class PlanChecks(Leverage):
    """The checks of what a policy decides."""

    audit: bool = True
    """Refuse a plug-in policy whose plan changes with the future. Default: on."""


@settings
class Folds:
    """How policies that learn are refitted."""

    folds: Annotated[int, Field(ge=1)] = 5
    """Test periods of equal length. Before each, policies that learn are refitted."""
    train_years: Annotated[float | None, Field(gt=0)] = None
    """Fit on a rolling window of this many years. Default: on all earlier days."""


@settings
class EvaluationSettings(Folds, RunPlugins, PlanChecks, Tuned):
    """What only a backtest needs."""

    in_sample: bool = False
    """Allow a window that overlaps training. Such results are labelled."""
    walk_forward: bool = False
    """Refit what learns before each of --folds. With no --start, the later half is tested."""
    reward: Any = None
    """The reward plug-in of a saved run that --walk-forward refits."""


@settings
class TuningSettings(Folds, Leverage):
    """How `tune` searches."""

    trials: Annotated[int, Field(ge=1)] = 32
    """Settings to try, with those that the study has tried already."""
    batch: Annotated[int, Field(ge=1)] = 4
    """Trials that are proposed together and run side by side."""
    score: Literal["sharpe", "information-ratio"] = "sharpe"
    """What is maximised, after costs: sharpe, or information-ratio against the benchmark."""


@settings
class AllocationSettings(RunPlugins, PlanChecks):
    """The account that `allocate` writes orders for."""

    holdings: Any = None
    """CSV file or workbook with asset, then shares, value or weight, and price for quotes."""
    cash: float | None = None
    """Cash beside holdings in shares or values. Default: 0."""
    wealth: Annotated[float | None, Field(gt=0)] = None
    """The account's size, for holdings in weights."""
    now: bool = False
    """Decide afresh at the last close, even if the policy would not trade there."""
    fractional: bool = False
    """Order parts of shares."""


@settings
class AuditSettings(RunPlugins):
    """What `audit` tests, and how closely."""

    feature: Any = None
    """A feature to test in place of a policy: a name, or a plug-in (my.py:gap)."""
    cuts: Annotated[int, Field(ge=2)] = 40
    """Days, evenly spread, after which the future is changed. Each is a rerun."""


@settings
class TrainingJob:
    """What `foliogym train` trains, and where it goes."""

    agent: str = "ppo"
    """ppo, direct, a2c, sac, td3, ddpg, qd or hedge-net, with any settings: qd:population=32."""
    preset: str | None = None
    """`published`: the settings that the method's authors gave. `gpu`: PPO in large batches."""
    out: str | None = None
    """Folder for the run. Default: a new one under runs/."""
    overwrite: bool = False
    """Replace a run that is already in that folder."""
    resume: bool = False
    """Go on with the run in that folder, to its --steps or to more."""


@settings
class EvaluationOutput:
    """Where `foliogym evaluate` writes."""

    out: str | None = None
    """Folder for report.html and the tables behind it."""
    factors: str | None = None
    """Regress returns on the monthly factors in this file, such as French's."""


@settings
class TuningOutput:
    """Where `foliogym tune` writes."""

    out: str | None = None
    """Folder of the study. One that is there goes on. Default: studies/NAME."""


@settings
class AllocationOutput:
    """Where `foliogym allocate` writes."""

    out: str | None = None
    """CSV file for asset and weight, and any orders."""
