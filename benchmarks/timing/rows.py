"""What is timed. A row is a job's name, its size, our way of doing it, and any peers' ways."""

import shlex

from .processes import BENCHMARKS, command, ours, peer

SMALL, EIGHT, LARGE, WIDE = "1500x11", "3200x8", "5000x300", "3774x2134"
PLUGINS = BENCHMARKS / "timing" / "plugins.py"


def stepping():
    finrl = peer("FinRL", "finrl_steps", EIGHT, 2000)
    yield "Gymnasium env", EIGHT, ours("single_env", EIGHT, 2000), finrl
    yield "Vector env, 256 lanes", EIGHT, ours("vector_env", EIGHT, 600, 256), finrl
    yield "Vector env, 4,096 lanes", EIGHT, ours("vector_env", EIGHT, 600, 4096), finrl
    yield "SB3 `VecEnv`, 4,096 lanes", EIGHT, ours("sb3_env", EIGHT, 600, 4096), finrl
    finrl = peer("FinRL", "finrl_steps", "900x100", 600)
    yield "Gymnasium env", "900x100", ours("single_env", "900x100", 600), finrl
    yield "Vector env, 256 lanes", "900x100", ours("vector_env", "900x100", 600, 256), finrl


def training():
    peers = (
        peer("stock SB3", "sb3_published", EIGHT),
        peer("SBX", "sbx_published", EIGHT),
        peer("FinRL", "finrl_training", EIGHT),
    )
    published = {"steps": 1_024_000, "preset": "published"}
    yield "PPO, published settings", EIGHT, ours("train", EIGHT, "ppo", **published), *peers
    yield "The same in float32", EIGHT, ours("train", EIGHT, "ppo", bfloat16=False, **published), *peers
    train = "foliogym train --device cpu --out run --overwrite --data"
    line = f"{train} bars-{EIGHT}.csv --preset published --steps 4096000"
    yield "`train --preset published`, 4M steps", EIGHT, command(line, 4_096_000), *peers
    for size, steps in ((SMALL, 1_000_000), (LARGE, 250_000)):
        stock = peer("stock SB3", "sb3_default", size, 30 * 8192)
        yield "PPO, defaults", size, ours("train", size, "ppo", steps), stock
        yield "`direct`", size, ours("train", size, "direct", steps)
    line = f"{train} bars-{SMALL}.csv --reward {shlex.quote(f'{PLUGINS}:cautious')}"
    yield "`train --reward my.py:cautious`", SMALL, command(line, 1_000_000)
    yield "`a2c`", SMALL, ours("train", SMALL, "a2c", 500_000)
    yield "`sac`", SMALL, ours("train", SMALL, "sac", 30_000)


def fitting():
    for size in ("1500x40", WIDE):
        yield "`qd`", size, ours("fit", size, "qd", benchmark="S0")
        yield "`tracker`", size, ours("fit", size, "tracker", benchmark="S0")
        yield "`hedge-net`", size, ours("fit", size, "hedge-net")
    for size in ("1500x40", LARGE):
        exact = ours("fit", size, "least-squares:recency=0", benchmark="S0")
        yield "`least-squares`", size, exact, peer("skfolio", "skfolio_tracker", size)


def backtests():
    for size in ("5651x36", "3774x500", "500000x10"):
        yield (
            "Given weights, with costs",
            size,
            ours("given_weights", size),
            peer("vectorbt", "vectorbt", size),
        )
    finrl = peer("FinRL", "finrl_prediction", EIGHT)
    yield (
        "A flat PPO agent, with its features",
        EIGHT,
        ours("trained_agent", EIGHT, preset="published"),
        finrl,
    )
    for size in (SMALL, LARGE):
        yield "The default agent, with its features", size, ours("trained_agent", size)
        yield "A plug-in that acts", size, ours("backtest", size, f"{PLUGINS}:halfway")
        yield "A plug-in that plans, audited", size, ours("backtest", size, f"{PLUGINS}:InverseVolatility")


def online():
    # The peer's Anticor, BNN and CORN are one expert each, against our 29, 51 and 50.
    by_size = {
        "5651x36": ("eg", "ons", "olmar", "pamr", "cwmr", "up", "bcrp"),
        "507x30": ("anticor", "bnn", "corn-k"),
        "1500x500": ("eg", "olmar"),
    }
    for size, names in by_size.items():
        for name in names:
            theirs = "Anticor" if name == "anticor" else name.removesuffix("-k").upper()
            rival = peer("universal-portfolios", "universal", size, theirs)
            yield f"`{name}`", size, ours("backtest", size, name, cost_bps=0), rival
    for name, size in (
        ("ons", LARGE),
        ("ons", WIDE),
        ("corn-k", "5651x36"),
        ("corn-k", LARGE),
        ("racorn-k", SMALL),
    ):
        yield f"`{name}`", size, ours("backtest", size, name, cost_bps=0)


def optimisers():
    for size, bars in ((SMALL, 1), ("1500x200", 21)):
        theirs = peer("skfolio", "skfolio_rolling", size, "MeanRisk", bars)
        title = f"`min-variance`, {'daily' if bars == 1 else 'monthly'}"
        yield title, size, ours("backtest", size, "min-variance", rebalance=bars), theirs
    yield "`min-variance`, daily", WIDE, ours("backtest", WIDE, "min-variance")
    for size in (SMALL, "1500x200"):
        theirs = peer("skfolio", "skfolio_rolling", size, "HierarchicalRiskParity", 21)
        yield "`hrp`, monthly", size, ours("backtest", size, "hrp", rebalance=21), theirs


def features():
    size = "3780x30"
    peers = peer("FinRL", "finrl_features", size), peer("stockstats", "stockstats", size)
    yield "Indicators, covariances and env", size, ours("features", size), *peers
    summary = ours("features", LARGE, covariance="summary")
    yield "The same with a covariance summary", LARGE, summary, peer("stockstats", "stockstats", LARGE)


def reading():
    files = {
        "Wide CSV": ("closes-{}.csv", SMALL, "3774x500", WIDE, "37740x2134"),
        "Long CSV of bars": ("bars-{}.csv", "3774x50", "3774x500"),
        "A folder with a file for each asset": ("files-{}", "377x500", "3774x500"),
    }
    for title, (form, *sizes) in files.items():
        for size in sizes:
            name = form.format(size)
            yield title, size, ours("read", name), peer("pandas", "read_csv", name)


def analysis():
    for size in ("6300x30", LARGE):
        yield "The verdict on 20 policies", size, ours("verdict", size)
        yield "Their tables and report", size, ours("save", size)


def commands():
    yield "Importing torch and pandas", "", command("python -c 'import torch, pandas'")
    yield "`--help`", "", command("foliogym --help")
    yield "`list`", "", command("foliogym list")
    for size in (SMALL, LARGE):
        lines = {
            "evaluate eg ons --out DIR": "evaluate eg ons --out results",
            "evaluate weights.csv --factors FILE": f"evaluate weights-{size}.csv --factors factors-{size}.csv",
            "evaluate least-squares --walk-forward": "evaluate least-squares --walk-forward --benchmark S0",
            "allocate min-variance": "allocate min-variance",
            "audit olmar": "audit olmar",
        }
        for title, line in lines.items():
            yield f"`{title}`", size, command(f"foliogym {line} --data closes-{size}.csv")
        # A study that is there would go on, with nothing left to do.
        tune = f"foliogym tune eg eta=0.001..1:log --data closes-{size}.csv --out study"
        yield "`tune eg`, 32 trials", size, command(tune, fresh="study")


GROUPS = {
    group.__name__: group
    for group in (
        stepping,
        training,
        fitting,
        backtests,
        online,
        optimisers,
        features,
        reading,
        analysis,
        commands,
    )
}
