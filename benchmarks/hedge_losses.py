"""The hedge-loss study's experiment on a monthly panel: train on 2001-2014, test from 2015.

python benchmarks/hedge_losses.py losses|factors [--device cuda]
"""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

import pandas as pd
from harness import data_file

from foliogym.agents import train
from foliogym.evaluation import backtest
from foliogym.evaluation.factor_models import factor_regressions, forecast_regressions
from foliogym.evaluation.factor_sorts import tercile_factors
from foliogym.evaluation.statistics.factor_returns import read_factors
from foliogym.features.panels import panel_prices

PANEL, FACTORS = "panel_price_chars_monthly.parquet", "ff5_mom_monthly.csv.gz"
SEEDS = 5
SETTINGS = ("loss=hedge", "loss=mse", "loss=literal", "preset=published")


def figures(prices, fitted):
    """One trained network's results, with the study's book of terciles and with the default one."""
    books = {
        book: replace(fitted, settings=replace(fitted.settings, book=book))
        for book in ("terciles", "prediction")
    }
    free, paid = backtest(prices, books, cost_bps=0), backtest(prices, books, cost_bps=10, borrow_fee=0.01)
    regressions = factor_regressions(free, data_file(FACTORS)).loc["terciles"]
    return {
        "mean": 1200 * free.returns.terciles.mean(),
        "sharpe": free.metrics.sharpe.terciles,
        "net": 1200 * paid.returns.terciles.mean(),
        "by_prediction": 1200 * free.returns.prediction.mean(),
        **{f"{model}_alpha": 100 * regressions.alpha[model] for model in ("CAPM", "FF5")},
        **{f"{model}_t": regressions.alpha_t[model] for model in ("CAPM", "FF5")},
        "rank_correlation": forecast_regressions(free).rank_correlation.terciles,
        "net_exposure_1e-15": 1e15 * paid.weights["prediction"].sum(axis=1).abs().max(),
        "months": regressions.months["CAPM"],
    }


def losses(device):
    prices, rows, curves = panel_prices(data_file(PANEL)), {}, {}
    for setting in SETTINGS:
        for seed in range(SEEDS):
            agent = f"hedge-net:panel={data_file(PANEL)},{setting}"
            fitted = train(prices, agent, end="2014", seed=seed, device=device).policy
            rows[setting, seed], curves[setting, seed] = figures(prices, fitted), fitted.curve
    table = pd.DataFrame(rows).T
    print("Percent a year, by seed:", table.round(3).to_string(), sep="\n")
    print("Means:", table.groupby(level=0, sort=False).mean().round(3).to_string(), sep="\n")
    draw(curves)


def draw(curves):
    import matplotlib.pyplot as plt

    figure, panels = plt.subplots(1, 3, figsize=(9, 2.8), layout="constrained")
    for setting, axes in zip(SETTINGS, panels, strict=False):
        for seed in range(SEEDS):
            for name, colour in (("training", "tab:blue"), ("validation", "tab:orange")):
                axes.plot(
                    curves[setting, seed][name], color=colour, linewidth=1, label=None if seed else name
                )
        axes.set(title=setting, xlabel="Epoch")
    panels[0].legend(frameon=False)
    figure.savefig(Path(__file__).parents[1] / "docs" / "images" / "hedge-net-curves.png", dpi=100)


def factors(_):
    found, french = tercile_factors(data_file(PANEL)), read_factors(data_file(FACTORS))
    print(
        found.alphas.loc["all"].assign(cluster=found.clusters(5)).sort_values("cluster").round(3).to_string()
    )
    momentum = found.returns["all", "ret_12_1"].to_period("M")
    print(f"Momentum correlates {momentum.corr(french.mom):.3f} with French's.")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (losses, factors)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    logging.getLogger("foliogym").setLevel(logging.ERROR)  # Each fit would name the targets.
    parts[options.part](options.device)
