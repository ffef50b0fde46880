"""foliogym as an installed package, and packages that plug into it."""

import inspect
import json
import pydoc
import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import version

import pandas as pd
import pytest
from samples import random_prices
from source_tree import LAYERS, ROOT

import foliogym
from foliogym.cli import main
from foliogym.cli.app import app
from foliogym.core import RunError, SettingError
from foliogym.core.plugins.records import installed

PRICES = random_prices(120, 3)
SCRIPT = """
import foliogym
from foliogym import Policy, allocate, audit, backtest, load_market, load_run, train, tune

class Mine(Policy):
    def act(self, observation):
        return {observation.assets[0]: 1.0}

market = load_market("prices.csv", ["A", "B"], jumps="real")
run = train(market, "ppo", steps=1000, cost_bps={"A": 1, "*": 5}, end=2020, out="runs/a", features=["default"])
result = backtest(market, [load_run("runs/a"), Mine], rebalance="monthly", cash_rate="2%", max_weight=0.5)
sentence: str = result.verdict.sentence + foliogym.__version__ + run.record.data.end
due: bool = allocate(market, run, holdings={"A": 1}).due
best: dict = tune(market, "eg", {"eta": "0.1..1"}, trials=4).best
leak = audit(market, "eg", cuts=5)

backtest(market, "eg", cost=5)  # wrong
foliogym.train(market, steps="many")  # wrong
load_market(jumps="maybe")  # wrong
result.metric  # wrong
foliogym.fit  # wrong
"""
EXTRAS_PROJECT = """
[project]
name = "extras"
version = "1"
entry-points."foliogym.rewards".thrifty = "extras:cautious"
entry-points."foliogym.features".move = "extras:change"
entry-points."foliogym.policies" = { first = "extras:first_asset", tiny = "extras:Tiny", broken = "extras:missing" }
"""
EXTRAS = """
from foliogym.agents.rl.direct import DirectAgent

def cautious(step, penalty=0.01):
    return step.portfolio_return - penalty * step.turnover

def change(market, bars=5):
    return market.close.pct_change(bars)

def first_asset(observation, share=1.0):
    "All in the first asset."
    return {observation.assets[0]: share}

class Tiny(DirectAgent):
    steps, lanes, lookback = 64, 4, 24
"""


def install(source, site):
    """Build a wheel, with no download, and unpack it as an installer does."""
    build = "import setuptools.build_meta as backend; backend.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    zipfile.ZipFile(next(source.glob("dist/*.whl"))).extractall(site)


def test_a_users_script_type_checks_against_the_wheel(tmp_path):
    source, site, project = (tmp_path / name for name in ("source", "site", "project"))
    for folder in ["foliogym", *LAYERS]:
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, source)
    install(source, site)
    assert (site / "foliogym" / "py.typed").exists()
    project.mkdir()
    (project / "script.py").write_text(SCRIPT)
    (project / "pyrightconfig.json").write_text(json.dumps({"extraPaths": [str(site)]}))
    command = [sys.executable, "-m", "pyright", "--outputjson", "--pythonpath", sys.executable]
    found = json.loads(subprocess.run(command, cwd=project, capture_output=True).stdout)["generalDiagnostics"]
    wrong = [number for number, line in enumerate(SCRIPT.splitlines()) if line.endswith("# wrong")]
    assert sorted({problem["range"]["start"]["line"] for problem in found}) == wrong, found


def test_the_import_is_lazy_and_has_the_version():
    code = "import sys, foliogym; print(foliogym.__version__, {'torch', 'pandas'} & set(sys.modules))"
    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True) == f"{version('foliogym')} set()\n"
    )


@pytest.mark.parametrize("name", ["train", "backtest", "allocate", "tune", "audit"])
def test_help_shows_each_flag_as_a_keyword_with_its_type_default_and_meaning(name):
    function, command = getattr(foliogym, name), app["evaluate" if name == "backtest" else name]
    flags = {
        flag.name[2:].replace("-", "_")
        for flag in command.assemble_argument_collection()
        if flag.name[0] == "-"
    }
    assert (
        flags - {"config", "data", "out", "factors", "policy"}
        <= inspect.signature(function).parameters.keys()
    )
    text = " ".join(pydoc.plain(pydoc.render_doc(function)).split())
    assert "lag: int = 0" in text and "cost_bps: Transaction cost, in basis points" in text
    assert "--" not in text and "**" not in text


def test_an_error_names_keywords_in_python_and_flags_on_the_command_line(capsys):
    with pytest.raises(SettingError, match="`folds` needs `walk_forward=True`"):
        foliogym.backtest(PRICES, "eg", folds=2)
    with pytest.raises(SystemExit):
        main(["evaluate", "eg", "--folds", "2"])
    assert "--folds needs --walk-forward" in capsys.readouterr().err


@pytest.fixture(scope="module")
def extras(tmp_path_factory):
    source, site = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("site")
    (source / "pyproject.toml").write_text(EXTRAS_PROJECT)
    (source / "extras.py").write_text(EXTRAS)
    install(source, site)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        installed.cache_clear()
        yield
    installed.cache_clear()


def test_an_installed_package_adds_policies(extras, capsys):
    returns = foliogym.backtest(PRICES, ["first:share=0.5", "fixed:A0=0.5"]).returns
    pd.testing.assert_series_equal(returns["first"], returns["fixed"], check_names=False)
    with pytest.raises(foliogym.core.PluginError, match="The policy 'broken' failed"):
        foliogym.backtest(PRICES, "broken")
    main(["list", "policies"])
    listing = capsys.readouterr().out
    assert "All in the first asset." in listing and "The policy 'broken' failed" in listing


def test_an_installed_agent_reward_and_feature_are_trained_saved_and_named_again(extras, tmp_path):
    plugins = {"agent": "tiny", "reward": "thrifty:penalty=0.1", "features": "holdings,move:bars=3"}
    run = foliogym.train(PRICES, out=tmp_path, **plugins)
    with pytest.raises(RunError, match="Add `features='move:bars=3'`"):
        foliogym.load_run(tmp_path)
    opened = foliogym.load_run(tmp_path, features="move:bars=3")
    pd.testing.assert_frame_equal(*(foliogym.backtest(PRICES, one).returns for one in (run, opened)))
    refitted = foliogym.backtest(PRICES, tmp_path, walk_forward=True, folds=1, **plugins)
    assert [type(policy).__name__ for policy in refitted.asked.values()] == ["Tiny"]
