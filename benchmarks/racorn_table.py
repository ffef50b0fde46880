"""The RACORN-K paper's table on DJIA, MSCI and SP500(O), and the same with trading costs.

python benchmarks/racorn_table.py [--plot FILE.png]
python benchmarks/racorn_table.py --check nyse_o

The published figures are shown, and checked, if FOLIOGYM_DATA has olps/published.csv.
"""

import argparse
import os
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from harness import data_file, hardware

from foliogym.evaluation import backtest
from foliogym.evaluation.metrics import performance

SETS = {"djia": "DJIA", "msci": "MSCI", "sp500": "SP500(O)"}
COSTS = (10, 25)
FIGURES = {"ret": "final_wealth", "sr": "sharpe", "mdd": "max_drawdown"}
CORNS = {"corn-k": "#333333", "racorn-k": "#0072b2", "racorn-c-k": "#d55e00"}


def scores(result):
    """The paper's figures by policy. It leaves out the first day."""
    returns = result.returns.drop(columns="benchmark").iloc[1:]
    rows = {name: performance(r.to_numpy(), np.zeros(len(r)), 252) for name, r in returns.items()}
    return pd.DataFrame(rows).T[list(FIGURES.values())].set_axis(list(FIGURES), axis=1)


def with_costs(dataset, free, cost_bps):
    """Costs never feed back into these strategies, so the weights that they chose are traded again."""
    policies = {name: "hold" if name == "hold" else free.weights[name] for name in free.policies}
    return backtest(f"olps:{dataset}", policies, cost_bps=cost_bps)


def print_table(header, rows):
    for cells in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(cells), "|")
    print()


def print_scores(ours):
    path = Path(os.environ.get("FOLIOGYM_DATA", "."), "olps", "published.csv")
    published = pd.read_csv(path, index_col=["dataset", "policy"]) if path.exists() else None
    rows, misses = [], []
    for name in ours["djia"].index:
        rows.append([f"`{name}`"])
        for dataset in SETS:
            figures = ours[dataset].loc[name]
            rows[-1].append(" / ".join(f"{value:.2f}" for value in figures))
            if published is not None:
                row = published.loc[dataset, name]
                rows[-1].append(" / ".join(f"{row[f'published_{key}']:.2f}" for key in FIGURES))
                misses += [
                    (dataset, name, key)
                    for key in FIGURES
                    if not abs(figures[key] - row[f"published_{key}"]) <= row[f"abs_tol_{key}"]
                ]
    columns = [
        cell for title in SETS.values() for cell in ([title] if published is None else [title, "published"])
    ]
    print_table(["RET / SR / MDD", *columns], rows)
    if published is not None:
        print(f"Figures outside their tolerance: {misses or 'none'}\n")
    return misses


def print_costs(results):
    wealth = {
        f"{SETS[dataset]}, {cost} bp": scores(with_costs(dataset, result, cost) if cost else result).ret
        for dataset, result in results.items()
        for cost in (0, *COSTS)
    }
    rows = [
        [f"`{name}`", *(f"{value:.2f}" for value in row)] for name, row in pd.DataFrame(wealth).iterrows()
    ]
    print_table(["RET", *wealth], rows)


def plot(results, path):
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(2, len(results), figsize=(13, 6), sharex="col", layout="constrained")
    for (dataset, result), (above, below) in zip(results.items(), axes.T, strict=True):
        returns = result.returns.iloc[1:]
        wealth = (1 + returns).cumprod()
        volatility = returns["equal"].rolling(21, center=True).std()
        rough = volatility > volatility.quantile(0.8)
        for name, colour in CORNS.items():
            above.plot(wealth[name], color=colour, linewidth=1, label=name)
            if name != "corn-k":
                below.plot(wealth[name] / wealth["corn-k"], color=colour, linewidth=1)
            print(
                f"{SETS[dataset]}, {name}, on volatile days: wealth x{(1 + returns[name][rough]).prod():.2f}, "
                f"volatility {returns[name][rough].std() * 252**0.5:.1%}"
            )
        below.axhline(1, color=CORNS["corn-k"], linewidth=1)
        for panel in (above, below):
            shade = {"color": "0.88", "linewidth": 0, "label": "most volatile fifth of days", "zorder": 0}
            panel.fill_between(rough.index, 0, 1, rough, transform=panel.get_xaxis_transform(), **shade)
        above.set(title=SETS[dataset], yscale="log" if wealth["corn-k"].max() > 5 else "linear")
        below.set_xlabel("Trading day")
    axes[0, 0].set_ylabel("Wealth, no costs")
    axes[1, 0].set_ylabel("Wealth relative to corn-k")
    axes[0, 1].legend(frameon=False)
    figure.savefig(path, dpi=100)


def check(dataset, only):
    """Final wealth against an independent implementation's, in olps/reference.csv."""
    reference = pd.read_csv(data_file("olps/reference.csv"), index_col=["dataset", "policy"]).loc[dataset]
    reference = reference.loc[only or reference.index]
    wealth = backtest(f"olps:{dataset}", list(reference.index), cost_bps=0).metrics.final_wealth
    table = reference[["final_wealth", "wealth_rtol"]].assign(
        ours=wealth, error=wealth / reference.final_wealth - 1
    )
    print(table.to_string())
    return list(table.index[~(table.error.abs() <= table.wealth_rtol)])


def reproduce(picture):
    start = time.perf_counter()
    results = {dataset: backtest(f"olps:{dataset}", "online", cost_bps=0) for dataset in SETS}
    ours = {dataset: scores(result) for dataset, result in results.items()}
    print(f"16 strategies on 3 sets: {time.perf_counter() - start:.1f} s ({hardware()})\n")
    misses = print_scores(ours)
    print_costs(results)
    if picture:
        plot(results, picture)
    return misses


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--plot", metavar="FILE", help="draw RACORN against CORN-K (needs matplotlib)")
    parser.add_argument("--check", nargs="+", metavar=("SET", "POLICY"), help=check.__doc__)
    arguments = parser.parse_args()
    failed = check(arguments.check[0], arguments.check[1:]) if arguments.check else reproduce(arguments.plot)
    sys.exit(f"Outside the tolerance: {failed}" if failed else 0)
