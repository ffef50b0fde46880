"""Time and memory estimates, to refuse an infeasible job early. Time is quadratic in the bars."""

from ....core.errors import SettingError
from ....envs import Scenario
from .engine import ExpertGrid

# Seconds on two CPU cores, rounded from runs on 20 to 269 assets.
_PER_COMPARISON, _PER_PRODUCT = 1e-8, 5e-11
_PER_MATCH, _PER_MATCH_AND_ASSET, _PER_PROBLEM_AND_ASSET = 5e-8, 6e-10, 1e-7
_PENALTY_SLOWDOWN, _GPU_SPEED_UP = 1.6, 30
_MOST_BYTES = 8e9


def require_feasible(grid: ExpertGrid, scenario: Scenario, max_hours: float) -> None:
    bars, assets = scenario.market.relatives.shape
    job = f"{grid.name} on {bars:,} bars of {assets:,} assets"
    if (seconds := estimated_seconds(grid, scenario)) > 3600 * max_hours:
        raise SettingError(
            f"{job} would take about {_duration(seconds)}, as each bar is compared with all before it. "
            "Give it a file with fewer or longer bars, use a strategy that keeps no history (olmar, ons), "
            f"or allow the time with {grid.name}:max_hours={_rounded(1.5 * seconds / 3600)}."
        )
    # Blocks of days shrink to fit, but no further than one day.
    size = 8 * (len(grid.windows) * bars + 4 * (grid.samples * len(grid.risks) + bars) * assets)
    if size > _MOST_BYTES:
        raise SettingError(
            f"{job} would need about {_rounded(size / 1e9)} GB of memory. Give it fewer bars, assets or experts."
        )


def estimated_seconds(grid: ExpertGrid, scenario: Scenario) -> float:
    days, assets = grid.days_to_run(scenario), len(scenario.market.assets)
    pairs, problems = float(days.sum()), grid.samples * len(grid.risks)
    problems *= _PENALTY_SLOWDOWN if any(grid.risks) else 1
    seconds = (
        pairs * sum(_PER_COMPARISON + _PER_PRODUCT * window * assets for window in grid.windows)
        + pairs * problems * grid.matched * (_PER_MATCH + _PER_MATCH_AND_ASSET * assets)
        + len(days) * problems * assets * _PER_PROBLEM_AND_ASSET
    )
    return seconds / (_GPU_SPEED_UP if scenario.device.type == "cuda" else 1)


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{_rounded(seconds)} seconds"


def _rounded(number: float) -> str:
    return f"{float(f'{number:.2g}'):g}"
