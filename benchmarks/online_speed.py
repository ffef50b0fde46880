"""Whole backtests of the online strategies, beside universal-portfolios.

python benchmarks/online_speed.py            # the comparison
python benchmarks/online_speed.py --large    # CORN-K on NYSE(O), and on a file of closes if one follows
"""

import argparse
import json
import subprocess
import time
from pathlib import Path

from harness import best_seconds, hardware, peer_python
from peak_memory import peak_gigabytes

from foliogym.evaluation import backtest
from foliogym.markets import load_market

# Ours, and the peer's class. Its Anticor, BNN and CORN are one expert each, against our 29, 51 and 50.
PAIRS = {
    "nyse_o": {
        "eg": "EG",
        "ons": "ONS",
        "olmar": "OLMAR",
        "pamr": "PAMR",
        "cwmr": "CWMR",
        "up": "UP",
        "bcrp": "BCRP",
    },
    "djia": {"anticor": "Anticor", "bnn": "BNN", "corn-k": "CORN"},
}


def peer_seconds(market, classes):
    python = peer_python("universal-portfolios", "universal-portfolios==0.4.17", "six")
    command = [python, Path(__file__).with_name("universal_peer.py"), *classes]
    done = subprocess.run(
        command, input=market.close.to_csv(index=False), stdout=subprocess.PIPE, text=True, check=True
    )
    return json.loads(done.stdout.splitlines()[-1])


def compare(device):
    print("| Data | Policy | foliogym (s) | universal-portfolios (s) | Ratio |\n|---|---|---|---|---|")
    for dataset, pairs in PAIRS.items():
        close = load_market(f"olps:{dataset}").close
        theirs = peer_seconds(load_market(close), pairs.values())
        for name, peer in pairs.items():
            # Both sides start from a DataFrame of prices and end with the final wealth.
            ours = best_seconds(lambda n=name, c=close: backtest(c, n, cost_bps=0, device=device).metrics)
            print(
                f"| {dataset} | {name} | {ours:.4f} | {theirs[peer]:.3f} | {theirs[peer] / ours:.1f} |",
                flush=True,
            )


def large(sources, device):
    backtest("olps:djia", "corn-k", device=device)
    for source in ["olps:nyse_o", *sources]:
        market, start = load_market(source), time.perf_counter()
        wealth = backtest(market, "corn-k", cost_bps=0, device=device).metrics.final_wealth["corn-k"]
        seconds = time.perf_counter() - start
        print(f"corn-k on {market}: {seconds:.2f} s, {peak_gigabytes():.2f} GB, final wealth {wealth:.4g}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--large", nargs="*", metavar="FILE")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    print(hardware())
    if arguments.large is None:
        compare(arguments.device)
    else:
        large(arguments.large, arguments.device)
