"""All settings of each job: `train`, `backtest`, `tune`, `allocate` and `audit`."""

from dataclasses import field
from typing import Annotated, Any, Literal

from pydantic import Field

from .declaring import settings
from .keywords import Job
from .reading import Reading
from .shared import (
    MOST_GROSS_EXPOSURE,
    Assets,
    Cluster,
    Folder,
    NamesOrPlugins,
    Runtime,
    Terms,
    Tuned,
    Window,
)
from .units import MONEY


@settings
class CommonSettings(Job, Cluster, Runtime, Reading, Terms, Window, Assets):
    """What every job takes. A dataclass lists the fields of its last base first."""


@settings
class Leverage:
    """How much of it a policy may ask for."""

    max_gross: Annotated[float | None, Field(ge=1, le=MOST_GROSS_EXPOSURE)] = None
    """Refuse weights whose gross exposure, long plus short, passes this multiple of wealth. Default: 4 for your
    own weights."""


@settings
class RunPlugins:
    """Code that saved runs need, and never import by themselves."""

    features: NamesOrPlugins = ()
    """The feature plug-ins that the saved runs were trained with, or newer tables of their signals."""
    network: Any = None
    """The network plug-in that the saved runs were trained with."""
    agent: Any = None
    """Your own agent class (my.py:MyAgent), if a saved run of it is refitted."""


@settings
class PlanChecks(Leverage):
    """The checks of what a policy decides."""

    audit: bool = True
    """Test a plug-in policy for look-ahead, and refuse it if it fails. Default: on."""


@settings
class Folds:
    """How policies that learn are refitted."""

    folds: Annotated[int, Field(ge=1)] = 5
    """Test periods of equal length. Before each, policies that learn are refitted."""
    train_years: Annotated[float | None, Field(gt=0)] = None
    """Fit on a rolling window of this many years. Default: on all earlier days."""


@settings
class TrainSettings(Tuned, CommonSettings):
    """Those of `train`, apart from the agent's own."""

    agent: Any = field(default="ppo", kw_only=False)
    """ppo, direct, a2c, sac, td3, ddpg, qd or hedge-net, with any settings (qd:population=32), or your own subclass
    (my.py:MyAgent)."""
    preset: str | None = None
    """A set of agent settings: published for those of the method's authors, or gpu for PPO in large batches."""
    out: Folder = None
    """Folder to save the run in. The command's default is a new one under runs/."""
    overwrite: bool = False
    """Replace a run that is already in that folder."""
    resume: bool = False
    """Go on from the checkpoint in that folder, to its --steps or to more. The run supplies all that is not given."""


@settings
class BacktestSettings(Tuned, RunPlugins, PlanChecks, Folds, CommonSettings):
    """Those of `backtest` and `foliogym evaluate`."""

    walk_forward: bool = False
    """Refit what learns before each of --folds. With no --start, the later half is tested."""
    in_sample: bool = False
    """Allow a window that overlaps training. Such results are labelled."""
    reward: Any = None
    """The reward plug-in of a saved run that --walk-forward refits."""


@settings
class TuneSettings(Leverage, Folds, CommonSettings):
    """Those of `tune`."""

    out: Folder = None
    """Folder of the study. One that is there goes on. The command's default is studies/NAME."""
    trials: Annotated[int, Field(ge=1)] = 32
    """Settings to try, with those that the study has tried already."""
    batch: Annotated[int, Field(ge=1)] = 4
    """Trials that are proposed together and run in parallel."""
    score: Literal["sharpe", "information-ratio"] = "sharpe"
    """What to maximise, after costs: sharpe, or information-ratio against the benchmark."""


@settings
class AllocateSettings(RunPlugins, PlanChecks, CommonSettings):
    """Those of `allocate`."""

    holdings: Any = None
    """What you hold now: a CSV file or workbook with asset, then shares, value or weight, and price for quotes.
    In Python also a DataFrame, or weights by asset."""
    cash: Annotated[float | None, MONEY] = None
    """Money in the account beside holdings in shares or values. Default: 0."""
    wealth: Annotated[float | None, Field(gt=0), MONEY] = None
    """The account's size in money, for holdings in weights."""
    now: bool = False
    """Decide afresh at the last close, even if the policy would not trade there."""
    fractional: bool = False
    """Order fractional shares."""


@settings
class AuditSettings(RunPlugins, CommonSettings):
    """Those of `audit`."""

    feature: Any = None
    """A feature to test in place of a policy: a name, a file of signals, or a plug-in (my.py:gap)."""
    cuts: Annotated[int, Field(ge=2)] = 40
    """Days, evenly spread, after which the future is changed. Each is a rerun."""
