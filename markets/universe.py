"""Point-in-time membership of an index or another universe."""

from collections.abc import Sequence

import numpy as np
import pandas as pd


def membership(spells: pd.DataFrame, dates: pd.Index, assets: Sequence[str]) -> np.ndarray:
    """By close and asset: a member can be bought at the close of a spell's start, and is sold at that of its end."""
    columns = pd.Index(assets).get_indexer(pd.Index(spells.asset))
    changes = np.zeros((len(dates) + 1, len(assets)), dtype=np.int32)
    for days, change in ((spells.start, 1), (spells.end, -1)):
        known = (columns >= 0) & days.notna().to_numpy()
        np.add.at(changes, (dates.searchsorted(days[known].to_numpy()), columns[known]), change)
    return changes.cumsum(axis=0)[:-1] > 0
