import doctest
import importlib
import inspect
import pkgutil

import pytest
from source_tree import MODULES

import foliogym

PUBLIC = [
    *(f"foliogym:{name}" for name in foliogym.__all__ if name != "__version__"),
    *(f"foliogym.envs:{name}" for name in ("PortfolioEnv", "PortfolioVectorEnv", "Scenario", "make_batch")),
    "foliogym.envs.sb3_env:PortfolioVecEnv",
    "foliogym.agents:ModelPolicy",
    "foliogym.agents:make_policy",
    "foliogym.agents.hedge.hedge_net:HedgeNet",
    "foliogym.evaluation.edge:edge_captured",
    "foliogym.evaluation.factor_models:factor_regressions",
    "foliogym.evaluation.factor_sorts:tercile_factors",
    "foliogym.features.characteristics:characteristic_panel",
    "foliogym.features.panels:panel_prices",
]


@pytest.mark.parametrize("name", [name for name, file in MODULES.items() if ">>>" in file.read_text("utf-8")])
def test_the_examples_in_a_module_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, tried = doctest.testmod(importlib.import_module(name), optionflags=doctest.NORMALIZE_WHITESPACE)
    assert tried and not failed


@pytest.mark.parametrize("place", PUBLIC)
def test_what_users_call_has_an_example_and_states_its_parameters(place):
    public = pkgutil.resolve_name(place)
    text = inspect.getdoc(public)
    assert ">>>" in text
    for name in inspect.signature(public).parameters if inspect.isfunction(public) else ():
        assert f" {name}: " in text or f"*{name}: " in text
