"""A long-short portfolio from a neural network, as a policy that `train` and `backtest` can fit."""

import logging
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from ...core.compute.memory import require_memory
from ...core.compute.seeding import seeded
from ...core.errors import SettingError
from ...core.settings import settings, with_values
from ...core.settings.layers import weights_in
from ...envs import Scenario
from ...features.characteristics import month_starts
from ...features.panels import read_panel
from ...markets import Market
from ..policy import Policy
from .inputs import Encoding, load_characteristics
from .learning import Months, train_network
from .portfolio import HedgePortfolio, history_needed, realised_returns
from .settings import HedgeSettings

logger = logging.getLogger(__name__)

_FEWEST_MONTHS = 6
_PUBLISHED = {
    "loss": "literal",
    "optimiser": "sgd",
    "batch_rows": 256,
    "scaling": "standard",
    "clean_target": False,
    "book": "terciles",
}


@settings
class HedgeNet(HedgeSettings, Policy):
    """A dollar-neutral long-short portfolio, rebalanced monthly, from a network on characteristics.

    The method follows Connor McDowall's study of a hedge-portfolio loss. The defaults differ from the study's
    settings, which `preset=published` restores.

    Args:
        panel: A file or DataFrame of characteristics by date and asset. Default: compute them from prices.
        inputs: The characteristics to use. Default: all.
        layers: Widths of the hidden layers.
        loss: `hedge` (minus the long-short return), `mse`, or `literal` (the study's).
        book: Weights in proportion to the `prediction`, or equal in the top and bottom `terciles`.
        leg: Size of each leg, as a fraction of wealth.
        **options: The other fields of `HedgeSettings`, which `foliogym list policies` describes.

    >>> import foliogym
    >>> net = HedgeNet(layers=(4,), epochs=1)
    >>> result = foliogym.backtest("synthetic:noise:assets=6,bars=560", {"net": net}, start="2002-01")
    >>> result.policies["net"].forecasts(result.scenario).columns.tolist()
    ['predicted', 'realised']
    """

    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"published": _PUBLISHED}

    can_be_saved = True

    def portable(self) -> Self:
        return with_values(self, panel=read_panel(self.panel)) if isinstance(self.panel, str) else self

    def history(self, market: Market) -> int:
        return history_needed(self, market)

    def fit(self, scenario: Scenario) -> HedgePortfolio:
        market = scenario.market
        rows = month_starts(market, scenario.first, scenario.last + 1 - scenario.terms.lag)
        _require_months(len(rows) - 1)
        table = load_characteristics(self, market, rows[:-1])
        table = table[table.groupby(level="date").transform("size").to_numpy() > 1]
        _require_months(len(table.index.unique("date")))
        returns = realised_returns(scenario, rows).reindex(table.index)

        encoding = Encoding.fitted(self, table, returns)
        activations = len(table) * self.validation * max(self.layers, default=1)
        size = 4 * weights_in([encoding.width, *self.layers]) + activations
        require_memory(size, "hedge-net", "Give it narrower layers.")
        if self.clean_target:
            months = returns.groupby(level="date")
            returns = returns.clip(months.transform("quantile", 0.01), months.transform("quantile", 0.99))
            returns -= returns.groupby(level="date").transform("mean")
        with seeded(scenario.seed, scenario.device):
            network, curve = train_network(self, Months.packed(encoding(table), returns, scenario.device))
        best = int(curve["validation"].argmin())
        logger.info(
            "hedge-net: %s rows of %d inputs. Kept epoch %s of %d, with loss %.3g in training and %.3g in validation.",
            f"{len(table):,}",
            encoding.width,
            best + 1,
            len(curve),
            *curve.iloc[best],
        )
        return HedgePortfolio(self, encoding, network, curve, market.day(-1))


def _require_months(months: int) -> None:
    if months < _FEWEST_MONTHS:
        raise SettingError(
            f"hedge-net needs {_FEWEST_MONTHS} months with two assets or more to learn from, and has {months}. "
            "Give more data, or a later --start."
        )
