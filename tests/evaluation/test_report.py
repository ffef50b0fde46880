import html
import json
import re
import shutil
import tomllib

import numpy as np
import pandas as pd
import pytest
from samples import random_prices

from foliogym.core.errors import DataError
from foliogym.evaluation import backtest

MARKUP = "</script><b id=planted>A&B</b>"


def chart_numbers(file):
    text = file.read_text(encoding="utf-8")
    return json.loads(re.search(r'<script id="data" type="application/json">(.*?)</script>', text)[1])


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@pytest.fixture
def visit(browser):
    """Opens a report, and afterwards holds it to no error and no request but for its own file."""
    page, faults = browser.new_page(viewport={"width": 390, "height": 800}, offline=True), []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on(
        "request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url)
    )

    def go(file):
        page.goto(file.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert page.locator(".chart:not(.js-plotly-plot)").count() == 0
        return page

    yield go
    page.close()
    assert not faults


def test_every_section_works_in_a_browser_and_names_stay_text(visit, tmp_path):
    prices = random_prices(900, 6).rename(columns={"A0": MARKUP})
    months = pd.date_range("2015-01-31", periods=48, freq="ME", name="date")
    factors = pd.DataFrame(
        np.random.default_rng(0).normal(0, 0.03, (48, 3)), months, ["Mkt-RF", "SMB", "HML"]
    )
    policies = ["ppo:steps=64,lanes=4,seeds=2,lookback=20,batch_size=64", "qd:steps=4", "hedge-net:epochs=2"]
    result = backtest(prices, [*policies, "pamr", "best-stock"], start="2017-03", benchmark={MARKUP: 1.0})
    result.save(tmp_path, factors)
    page = visit(tmp_path / "report.html")

    assert page.inner_text("h1") == result.verdict.sentence
    charts = page.locator(".chart").evaluate_all("charts => charts.map(chart => chart.id)")
    assert charts == [
        "wealth",
        "lead",
        "drawdown",
        "turnover",
        "costs",
        "weights",
        "seeds",
        "curves",
        "members",
    ]

    page.select_option("#weights-choice", "benchmark")
    assert page.locator("#weights .legendtext").all_text_contents() == [MARKUP]
    assert MARKUP in page.inner_text("header") and page.locator("#planted").count() == 0
    page.select_option("#curves-choice", "hedge-net")
    assert page.text_content("#curves .xtitle") == "Epoch"
    page.select_option("#factors-choice", "FF3")
    assert page.locator("#factors tbody tr:visible").count() == 6

    for ascending in (False, True):
        page.click("#figures button:text-is('CAGR')")
        expected = result.metrics.cagr.sort_values(ascending=ascending).index
        assert page.locator("#figures .name").all_inner_texts() == list(expected)
    page.click("#chips button:text-is('pamr')")
    assert "pamr" not in page.evaluate("document.getElementById('drawdown').data.map(line => line.name)")


def test_odd_results_still_draw(visit, tmp_path):
    prices = random_prices(60, 3)
    prices.iloc[30:, 1] *= 3
    results = [
        backtest(prices[:2], []),
        backtest(
            prices.reset_index(drop=True), ["fixed:A0=2,A1=-1"], cost_bps={"A0": 1, "*": 9}, jumps="real"
        ),
    ]
    for number, result in enumerate(results):
        page = visit(result.report(tmp_path / f"{number}.html"))
        assert page.inner_text("h1") == result.verdict.sentence
    assert "lost everything" in page.inner_text("header")


def test_thinned_charts_keep_the_end_the_trough_and_the_whole_book(tmp_path):
    result = backtest(random_prices(1500, 200), ["random", "fixed:A0=1.5,A1=-0.5"])
    file = result.report(tmp_path / "report.html")
    for label, own in chart_numbers(file)["policies"].items():
        figures, bands = result.metrics.loc[label], own["weights"]["bands"]
        assert own["wealth"][-1] == pytest.approx(figures.final_wealth, rel=1e-5)
        assert -min(own["drawdown"]) == pytest.approx(figures.max_drawdown, rel=1e-3)
        assert np.mean(own["turnover"]) == pytest.approx(figures.turnover, rel=0.01)
        sides = [band[side] for band in bands for side in ("long", "short") if band[side]]
        np.testing.assert_allclose(np.sum(sides, axis=0), 1, atol=0.01)
        assert len(bands) <= 11
    assert file.stat().st_size < 6e6


def test_the_cost_line_matches_a_backtest_at_that_cost(market, tmp_path):
    page = backtest(market, ["pamr"]).report(tmp_path / "report.html")
    free, per_bp = chart_numbers(page)["policies"]["pamr"]["costLine"]
    dear = backtest(market, ["pamr"], cost_bps=50).verdict.table.lead["pamr"]
    assert free - 50 * per_bp == pytest.approx(dear, rel=0.005)


def test_the_settings_repeat_the_run(tmp_path):
    random_prices(300, 4).to_csv(tmp_path / "prices.csv")
    terms = {"cost_bps": {"A0": 1, "*": 9}, "rebalance": "weekly", "lag": 1, "max_weight": 0.5, "seed": 3}
    result = backtest(
        tmp_path / "prices.csv", ["random"], assets=["A2", "A0", "A1"], start="2015-03", **terms
    )
    text = result.report(tmp_path / "report.html").read_text(encoding="utf-8")
    config = re.search(r'<pre id="config">(.*?)</pre>', text, re.DOTALL)[1]
    options = tomllib.loads(html.unescape(config))
    pd.testing.assert_frame_equal(
        backtest(options.pop("data"), ["random"], **options).returns, result.returns
    )


def test_refused_factors_keep_the_tables_and_leave_no_stale_page(market, tmp_path):
    backtest(market, ["hold"]).save(tmp_path)
    assert (tmp_path / "report.html").exists()
    with pytest.raises(DataError, match="Mkt-RF"):
        (result := backtest(market, ["eg"])).save(tmp_path, market.close)
    assert list(pd.read_csv(tmp_path / "metrics.csv").policy) == ["eg", "benchmark"]
    assert (tmp_path / "report.html").read_bytes() == result.report(tmp_path / "new.html").read_bytes()


def test_walk_forward_shows_each_fold_and_seed(market, tmp_path):
    agent = "ppo:steps=64,lanes=4,seeds=2,lookback=20,batch_size=64"
    result = backtest(market, [agent], walk_forward=True, folds=2)
    file = result.report(tmp_path / "report.html")
    names = [line["name"] for line in chart_numbers(file)["curves"]["ppo"]["lines"]]
    assert names == [f"fold {fold} seed {seed}" for fold in (1, 2) for seed in (0, 1)]
    assert "walk_forward = true\nfolds = 2" in file.read_text(encoding="utf-8")
