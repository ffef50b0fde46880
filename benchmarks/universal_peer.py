"""Times the named classes of universal-portfolios on prices from standard input. It runs in the peer's environment."""

import json
import sys
import timeit
import warnings

import pandas as pd
from universal import algos

warnings.simplefilter("ignore")
prices, seconds = pd.read_csv(sys.stdin), {}
for name in sys.argv[1:]:

    def run(rows=None, name=name):
        return getattr(algos, name)().run(prices.iloc[:rows], log_progress=False).total_wealth

    run(70)  # To warm up.
    seconds[name] = timeit.timeit(run, number=1)
    if seconds[name] < 2:
        seconds[name] = min(seconds[name], *timeit.repeat(run, number=1, repeat=2))
print(json.dumps(seconds))
