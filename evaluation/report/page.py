"""The report's text and tables, and the page that holds them."""

from typing import Any

import jinja2
import numpy as np
import pandas as pd
from plotly.offline import get_plotlyjs

from ..performance import BENCHMARK, Performance
from ..statistics.newey_west import LAGS
from ..statistics.verdict import Verdict
from .charts import chart_data
from .display import (
    FACTORS,
    LIMITS,
    OWN,
    RELATIVE,
    book_columns,
    describe_terms,
    describe_window,
    luck_columns,
    mark,
    shown_limits,
)
from .provenance import config_text, describe_software

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__name__.rpartition(".")[0], "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}


def render(
    result: Performance, verdict: Verdict, notes: list[str], regressions: pd.DataFrame | None = None
) -> str:
    rows = _rows(result, verdict)
    regressions = None if regressions is None else regressions.reset_index()
    return _TEMPLATES.get_template("page.html").render(
        verdict=verdict,
        notes=notes,
        window=describe_window(result),
        terms=describe_terms(result),
        source=result.scenario.market.source,
        rows=rows,
        holders=[row["label"] for row in rows if row["label"] in result.books],
        luck=luck_columns(verdict.table),
        book=book_columns(result.metrics),
        limits=shown_limits(result.limits).reset_index().to_dict("records"),
        limit_columns=LIMITS,
        figures=OWN | RELATIVE,
        years=_years(result),
        regressions=regressions,
        factor_columns={
            key: FACTORS[key] for key in FACTORS if regressions is not None and key in regressions
        },
        lags=LAGS,
        config=config_text(result),
        policies={label: policy.describe() for label, policy in result.asked.items()},
        software=describe_software(result),
        charts=chart_data(result, verdict) | {"order": [row["label"] for row in rows]},
        plotly=get_plotlyjs(),
    )


def _rows(result: Performance, verdict: Verdict) -> list[dict[str, Any]]:
    """The policies, the strongest evidence first and the benchmark last, each with its interval on one scale."""
    table = result.metrics.join(verdict.table)
    order = table.drop(BENCHMARK).sort_values(["p_value", "lead"], ascending=[True, False]).index
    reach = np.nan_to_num(table[["lead_low", "lead_high"]].abs().to_numpy()).max() or 1.0
    rows = []
    for label in [*order, BENCHMARK]:
        row = table.loc[label].to_dict()
        ends = np.array([row["lead_low"], row["lead"], row["lead_high"]])
        places = None if np.isnan(ends).any() else (50 + 50 * ends / reach).round(1).tolist()
        tag = mark(row) or ("beat it" if label in verdict.winners else "static" if row["static"] else "")
        rows.append(row | {"label": label, "tag": tag, "places": places})
    return rows


def _years(result: Performance) -> pd.DataFrame:
    """Compounded returns by calendar year, or by years from the start where there are no dates."""
    returns = result.returns
    if isinstance(returns.index, pd.DatetimeIndex):
        years = returns.index.year.to_numpy()
    else:
        years = 1 + (np.arange(len(returns)) // result.scenario.periods_per_year).astype(int)
    return (1 + returns).groupby(years).prod() - 1
