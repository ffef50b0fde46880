"""hedge-net's settings."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import BeforeValidator, Field

from ...core.settings import settings
from ...core.settings.layers import Layers
from ...features.leaks import LEAK_LIMIT


def _read_columns(value: Any) -> Any:
    return re.split("[+,]", str(value)) if isinstance(value, str | int) else value


def _read_source(value: Any) -> Any:
    """A saved run must find its panel from any folder."""
    return str(Path(value).expanduser().resolve()) if isinstance(value, str | os.PathLike) else value


Columns = Annotated[tuple[str, ...], BeforeValidator(_read_columns)]
Source = Annotated[str | pd.DataFrame | None, BeforeValidator(_read_source)]
Loss = Literal["hedge", "mse", "literal"]
Weighting = Literal["prediction", "terciles"]
InputScaling = Literal["ranks", "standard"]


@settings
class HedgeSettings:
    """The inputs, the network, its training and the portfolio construction."""

    panel: Source = None
    """File with date, asset and characteristics. Default: compute them from prices."""
    inputs: Columns | None = None
    """The characteristics to use, as in size+value. Default: all."""
    categorical: Columns | None = None
    """Columns of numbers that are categories, such as industry codes."""
    leak_limit: Annotated[float, Field(gt=0, le=0.9)] = LEAK_LIMIT
    """A panel's column with a higher rank correlation to the target is dropped as leakage."""
    scaling: InputScaling = "ranks"
    """Cross-sectional scaling within each month: ranks, or standard (z-scores)."""
    clean_target: bool = True
    """Winsorise each month's target returns at 1% and 99%, and demean them."""

    layers: Layers = (32, 64, 128)
    """Widths of the hidden layers, as in 32-64-128."""
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.5
    """Dropout rate after the first layer."""
    loss: Loss = "hedge"
    """hedge: minus the long-short return. mse. literal: the study's, which is unsound."""
    diversify: bool = True
    """In the hedge loss, divide the return by the portfolio's concentration."""
    optimiser: Literal["adam", "sgd"] = "adam"
    """adam or sgd."""
    learning_rate: Annotated[float, Field(gt=0)] = 1e-3
    """The optimiser's learning rate."""
    batch_months: Annotated[int, Field(ge=1)] = 4
    """Whole months in a minibatch."""
    batch_rows: Annotated[int | None, Field(ge=2)] = None
    """Use minibatches of this many rows from any months instead."""
    epochs: Annotated[int, Field(ge=1)] = 30
    """Maximum number of passes over the training months."""
    patience: Annotated[int, Field(ge=1)] = 5
    """Early stopping: epochs to wait for a lower validation loss."""
    validation: Annotated[float, Field(gt=0, le=0.9)] = 0.2
    """Last fraction of the months, held out to choose the epoch."""

    book: Weighting = "prediction"
    """Weights in proportion to the prediction, or equal in the outer terciles."""
    leg: Annotated[float, Field(gt=0, le=5)] = 1.0
    """Size of the long leg, and of the short one, as a fraction of wealth."""

    def __post_init__(self) -> None:
        if self.batch_rows is not None and self.loss == "hedge":
            raise ValueError("The hedge loss needs whole months, so it does not work with batch_rows")
