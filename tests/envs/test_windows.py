import pytest
import torch

from foliogym.core.settings import Terms, Window
from foliogym.envs.scenario import Scenario, choose_window


@pytest.mark.parametrize(
    ("asked", "rule", "rows"),
    [
        ({}, {}, (0, 399)),
        ({}, {"history": 99, "keep_back": True}, (99, 339)),
        ({}, {"history": 99, "share": 0.2}, (339, 399)),
        ({}, {"share": 0.5}, (199, 399)),
        ({}, {"history": 99, "used": 150, "share": 0.2}, (150, 399)),
        ({}, {"history": 99, "used": 50}, (99, 399)),
        ({"start": 11, "end": 20}, {"history": 99, "used": 150, "keep_back": True}, (10, 20)),
    ],
)
def test_the_rule_for_a_jobs_days(market, asked, rule, rows):
    whole = Scenario.of(market, Terms(), torch.device("cpu"))
    scenario = choose_window(whole, Window(**{name: market.day(row) for name, row in asked.items()}), **rule)
    assert (scenario.first, scenario.last) == rows
