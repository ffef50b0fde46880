"""Each page's commands and code run as they stand, in order, on small files and with training cut short."""

import os
import re
import shlex
import shutil
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from panel_samples import planted_panel
from samples import as_ohlcv, random_prices
from yahoo import Yahoo

from foliogym.agents import train
from foliogym.agents.qd.tracker import IterativeTracker, Tracker
from foliogym.agents.rl.learner import Learner
from foliogym.cli import main
from foliogym.cli.app import app
from foliogym.markets import loading

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
PRICES = pd.DataFrame(
    random_prices(2600, 6).to_numpy(),
    pd.bdate_range(end="2022-12-28", periods=2600, name="date"),
    ["AAPL", "JNJ", "JPM", "KO", "MSFT", "XOM"],
)
PLUGINS = """
def gap(market):
    return market.close.diff()

class MyPolicy:
    def plan(self, scenario):
        return scenario.market.close.notna() / 10
"""


def blocks(page):
    return re.findall(
        r"^```(\w+)\n(.*?)^```", PAGES[page].read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


def cut_short(monkeypatch):
    for cls, short in ((Learner, Learner), (Tracker, IterativeTracker)):

        def fit(policy, *arguments, fit=cls.fit, short=short):
            return fit(replace(policy, steps=2) if isinstance(policy, short) else policy, *arguments)

        monkeypatch.setattr(cls, "fit", fit)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)  # Workers would not be cut short.


@pytest.fixture(scope="module")
def readers_files(tmp_path_factory):
    """All that the manual takes its reader to have."""
    folder, recent = tmp_path_factory.mktemp("manual"), PRICES.iloc[-700:]
    index = PRICES.mean(axis=1)
    tables = {
        "example.csv": PRICES,
        "prices.csv": PRICES.loc["2017":],
        **dict.fromkeys(["stocks.csv", "members.csv", "dow30.csv"], recent),
        "funds.csv": index.rename("VGT"),
        "spy.csv": index.rename("SPY"),
        "factors.csv": 100 * recent.pct_change().iloc[1:],
        "bars.csv": as_ohlcv(recent).set_index("date"),
        "daily.csv": recent.stack().rename("Clsprc").rename_axis(["Trddt", "Stkcd"]),
        "exports/AAPL.csv": recent.AAPL.rename("close"),
        "exports/KO.csv": recent.KO.rename("close"),
        "F-F_Research_Data_5_Factors_2x3.csv": pd.DataFrame(
            np.random.default_rng(0).normal(0, 3, (300, 6)),
            pd.period_range(end="2022-12", periods=300, freq="M").strftime("%Y%m"),
            ["Mkt-RF", "SMB", "HML", "RMW", "CMA", "RF"],
        ),
    }
    (folder / "exports").mkdir()
    for name, table in tables.items():
        table.to_csv(folder / name)
    recent.iloc[:100].to_excel(folder / "prices.xlsx")
    PRICES.to_parquet(folder / "stocks.parquet")
    recent.add_prefix("coin-").to_parquet(folder / "coins.parquet")
    write_panel(folder / "panel.csv")
    (folder / "my.py").write_text(PLUGINS)
    shutil.copytree(ROOT / "examples", folder / "examples")
    train(folder / "prices.csv", steps=1, out=folder / "trained")
    return folder


def write_panel(path):
    panel, months = planted_panel(120, 18), pd.date_range(end="2022-11-30", periods=120, freq="ME")
    panel = panel.assign(
        date=months[pd.factorize(panel.date)[0]],
        asset=panel.asset.replace(dict(zip(panel.asset.unique(), PRICES, strict=False))),
        ret_exc_lead1m=panel.ret_lead1m,
        **{
            name: np.random.default_rng(n).random(len(panel))
            for n, name in enumerate(["debt_to_equity", *"abc"])
        },
    )
    panel.to_csv(path, index=False)


def run_command(words, capsys):
    program, *arguments = words
    needs_data = any("olps:" in word for word in arguments) and not os.environ.get("FOLIOGYM_DATA")
    if program == "foliogym" and (needs_data or "--cluster" in arguments):  # Other tests start a cluster.
        app.parse_args(arguments, exit_on_error=False)
    elif program == "foliogym":
        main(arguments)
        printed = capsys.readouterr()
        assert printed.out or printed.err
        if arguments[0] == "evaluate":
            assert "Verdict: " in printed.out
        if "--out" in arguments:
            assert Path(arguments[arguments.index("--out") + 1]).exists()
    elif program == "make":
        assert f"\n{arguments[0]}:" in (ROOT / "Makefile").read_text()
    elif program == "pip":
        extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
        assert arguments[1] in (".", *(f".[{extra}]" for extra in extras))
    elif program.endswith("python"):
        assert (ROOT / arguments[0]).is_file()
    else:
        assert program == "dask"


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)])
def test_a_page_runs(page, readers_files, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(readers_files, tmp_path / "reader"))
    monkeypatch.setattr(loading, "_example_file", lambda: Path("example.csv"))
    Yahoo(PRICES.AAPL.iloc[-300:], monkeypatch, tmp_path / "yfinance")
    cut_short(monkeypatch)
    if not any("--out runs/ppo" in text for _, text in blocks(page)):
        shutil.copytree("trained", "runs/ppo")
    for language, text in blocks(page):
        if language == "csv":
            Path("held.csv").write_text(text)

    names = {"__name__": "manual"}
    for language, text in blocks(page):
        if language == "python":
            exec(text, names)
        elif language == "sh":
            for line in text.splitlines():
                run_command(shlex.split(line, comments=True), capsys)


@pytest.mark.parametrize("page", PAGES)
def test_the_flags_scripts_and_links_of_a_page_exist(page):
    text = PAGES[page].read_text(encoding="utf-8")
    commands = [app[name] for name in app if not name.startswith("-")]
    flags = {
        name for command in commands for flag in command.assemble_argument_collection() for name in flag.names
    }
    scripts = "".join(script.read_text() for script in (ROOT / "benchmarks").glob("*.py"))
    for flag in (
        set(re.findall(r"(?<![\w-])--[a-z][a-z0-9-]*", text.replace("--no-", "--")))
        - flags
        - {"--help", "--host", "--nworkers", "--nthreads"}
    ):
        assert f'"{flag}"' in scripts
    for script in re.findall(r"benchmarks/[\w./]+\.\w+", text):
        assert (ROOT / script).is_file()
    for file, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = PAGES[page].parent / (file or page)
        assert target.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
