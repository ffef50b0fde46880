"""The quality-diversity paper's experiment: fit on 2009-2019, track a fund through 2020-2023.

python benchmarks/qd_tracking.py PART [--funds RTH,RYH,VGT] [--only POLICY ...] [--device cuda]
"""

import argparse
import time
from pathlib import Path

import numpy as np
from harness import data_file, hardware

from foliogym.agents import train
from foliogym.agents.baselines.fixed import Fixed
from foliogym.evaluation import backtest
from foliogym.markets import load_market

PAPERS_FUNDS = "RTH,RYH,VGT"
OTHER_FUNDS = "SPY,DIA,QQQ,IWM,RSP,XLB,XLE,XLF,XLI,XLK,XLP,XLU,XLV,XLY"
OPTIMISERS = ("sgd", "adam", "adamw", "adamax", "nadam", "radam", "rmsprop", "adagrad", "rprop", "cma-es")
EXACT = ["least-squares", "least-squares:recency=0.5", "least-squares:recency=0"]
CHANGES = (
    "output_gain=1.667",
    "link=softmax",
    "recency=0",
    "validation=0",
    "diversity=0",
    "diversity=1.5,combine=weights",
    "combine=inverse-variance,live=126",
)
# Each part has its funds, its seeds and its policies.
PARTS = {
    "default": (PAPERS_FUNDS, 3, ["qd"]),
    "published": (PAPERS_FUNDS, 1, ["qd:preset=published"]),
    "rivals": (
        PAPERS_FUNDS,
        1,
        [*EXACT, "least-squares:holdings=40", *(f"tracker:optimiser={name}" for name in OPTIMISERS)],
    ),
    "others": (OTHER_FUNDS, 1, ["qd", *EXACT]),
    "parts": ("RTH,VGT", 1, ["qd", *(f"qd:{change}" for change in CHANGES)]),
    "picture": ("VGT", 1, ["qd"]),
}


def track(market, fund, agent, seed, device):
    """The fitted policy, its backtest, and the seconds that fitting took."""
    benchmark = f"{data_file('track_targets_close.csv.gz')}:{fund}"
    start = time.perf_counter()
    run = train(market, agent, end="2019", benchmark=benchmark, cost_bps=0, seed=seed, device=device)
    seconds = time.perf_counter() - start
    return run.policy, backtest(market, {"it": run}, end="2023"), seconds


def measure(market, fund, agent, seed, device):
    _, result, seconds = track(market, fund, agent, seed, device)
    error = np.mean((result.returns.it - result.returns.benchmark) ** 2)
    return 1e6 * error, (result.weights["it"] > 1e-4).sum(axis=1).mean(), seconds


def draw(market, fund, agent, device):
    import matplotlib.pyplot as plt

    policy, result, _ = track(market, fund, agent, 0, device)
    members = {f"member-{number}": Fixed(weights=row.to_dict()) for number, row in policy.members.iterrows()}
    held = market.select(list(policy.members))
    wealth = (1 + result.returns).cumprod()
    theirs = (1 + backtest(held, members, start="2020", cost_bps=0).returns[list(members)]).cumprod()

    figure, axes = plt.subplots(figsize=(8, 3.6), layout="constrained")
    axes.plot(theirs, color="tab:orange", linewidth=0.4, alpha=0.25)[0].set_label(f"{len(members)} members")
    axes.plot(wealth.it, color="tab:red", linewidth=1, label=f"ensemble of {len(policy.weights)} stocks")
    axes.plot(wealth.benchmark, color="black", linewidth=1, label=fund)
    axes.set(ylabel="Wealth", title=f"qd fitted on 2009-2019, tracking {fund}")
    axes.legend(frameon=False).legend_handles[0].set(alpha=1, linewidth=1)
    figure.savefig(Path(__file__).parents[1] / "docs" / "images" / "qd-members.png", dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--funds")
    parser.add_argument("--only", nargs="+", help="policies to run in place of the part's")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    funds, seeds, agents = PARTS[options.part]
    funds, agents = (options.funds or funds).split(","), options.only or agents
    market = load_market(data_file("us_stocks_close_2009_2023.parquet"))
    if options.part == "picture":
        return draw(market, funds[0], agents[0], options.device)

    print(f"Mean squared error x 1e-6 (holdings above 0.01%). {hardware()}, {options.device}.")
    print("| Policy |", " | ".join(funds), "| Mean | Seconds a fit |")
    train(market.select(market.assets[:5]), "qd:steps=2", device=options.device)  # Loads the libraries.
    for agent in agents:
        runs = np.array([[measure(market, f, agent, s, options.device) for s in range(seeds)] for f in funds])
        means = [*runs.mean(axis=1), runs.mean(axis=(0, 1))]
        cells = " | ".join(f"{error:.1f} ({held:.0f})" for error, held, _ in means)
        print(f"| `{agent}` | {cells} | {means[-1][2]:.1f} |", flush=True)
        if seeds > 1:
            print("Errors by fund and seed:", runs[..., 0].round(1).tolist())
            print(f"The slowest fit took {runs[..., 2].max():.1f} s.")


if __name__ == "__main__":
    main()
