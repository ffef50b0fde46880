"""What a backtest found: its tables, the verdict, and the files that hold them."""

import os
from functools import cached_property
from pathlib import Path

import pandas as pd

from ..core.errors import DataError
from ..core.notes import collected_notes
from ..core.quoting import as_text
from .factor_models import factor_regressions, forecast_regressions
from .performance import Performance
from .report.folder import REPORT, write_page, write_result
from .statistics.factor_returns import Factors
from .statistics.verdict import Verdict, judge


class Result(Performance):
    """What `backtest` gives. Start with `metrics`, `verdict` and `report()`."""

    @cached_property
    def verdict(self) -> Verdict:
        """What beat the benchmark by more than luck. Computed on first use."""
        return judge(self)

    def regressions(self, factors: Factors) -> dict[str, pd.DataFrame]:
        """The tables `factors`, of returns on these, and `forecasts`, for the policies that predict returns."""
        return {"factors": factor_regressions(self, factors), "forecasts": forecast_regressions(self)}

    def report(self, file: str | os.PathLike[str] = REPORT, factors: Factors | None = None) -> Path:
        """Write the verdict, tables and charts as one page that opens offline, with regressions on any `factors`."""
        from .report.page import render

        file = Path(file).expanduser()
        with collected_notes() as notes:
            regressions = None if factors is None else factor_regressions(self, factors)
        write_page(file, render(self, self.verdict, [*self.notes, *notes], regressions))
        return file

    def save(
        self, folder: str | os.PathLike[str], factors: Factors | None = None
    ) -> dict[str, pd.DataFrame] | None:
        """Write the tables, the notes and the report in `folder`, replacing an earlier result.

        With `factors`, the tables of `regressions` are written too, and returned.
        """
        from .report.page import render

        folder = Path(folder).expanduser()
        try:
            with collected_notes() as notes:
                regressions = {} if factors is None else self.regressions(factors)
        except DataError as error:  # The backtest may have taken long.
            self.save(folder)
            raise DataError(f"{error.message} The result is in {folder}, without regressions.") from error
        tables = {
            "metrics": self.metrics.join(self.verdict.table),
            "returns": self.returns,
            "seeds": self.seeds,
            "limits": self.limits.rename(index=as_text),
            "breaches": self.breaches.rename(index=as_text),
            "capacity": self.verdict.capacity,
        }
        sources = [file for policy in self.policies.values() for file in policy.input_files()]
        sources += self.scenario.input_files
        inputs = [source for source in (*sources, self.scenario.market.source) if source]
        by_policy = {label: (held, self.decisions.get(label)) for label, held in self.weights.items()}
        notes = [*self.notes, *notes]
        page = render(self, self.verdict, notes, regressions.get("factors"))
        write_result(folder, tables | regressions, by_policy, [*self.verdict.cautions, *notes], page, inputs)
        return regressions or None
