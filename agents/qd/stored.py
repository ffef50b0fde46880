"""Loading a fitted tracker from a saved run."""

from typing import Any

import pandas as pd
from pydantic import BaseModel
from torch import Tensor

from ...core.errors import RunError
from ...core.plugins import missing_plugins
from ...core.settings import RunPlugins, StoredDay, build
from .least_squares import LeastSquares
from .optimised_tracker import OptimisedTracker
from .portfolio import TrackingPortfolio, is_built_in
from .quality import TRACKING_ERROR
from .quality_diversity import QualityDiversity
from .tracker import IterativeTracker, Tracker

_TRACKERS = (Tracker, IterativeTracker, LeastSquares, OptimisedTracker, QualityDiversity)


class _Record(BaseModel, strict=True):
    assets: list[str]
    members_assets: list[str] | None
    chosen: dict[str, Any]
    start: StoredDay
    end: StoredDay
    bars: int


def portfolio_from_record(
    record: dict[str, Any], tensors: dict[str, Tensor], plugins: RunPlugins
) -> TrackingPortfolio:
    own, cls = _Record.model_validate(record), {cls.__name__: cls for cls in _TRACKERS}[record["tracker"]]
    if not is_built_in(record["settings"].get("reward", TRACKING_ERROR)):
        raise RunError("This run names a reward in a file, and a run never imports code by itself.")
    if needed := record.get("needs_agent"):
        if plugins.agent is None:
            raise missing_plugins({"agent": [needed]})
        cls = plugins.agent
    weights = pd.Series(tensors["weights"].numpy(), own.assets)
    members = None
    if own.members_assets is not None:
        members = pd.DataFrame(tensors["members"].numpy(), columns=own.members_assets)
    tracker = build(cls, record["settings"])
    return TrackingPortfolio(tracker, weights, members, own.chosen, own.start, own.end, own.bars)
