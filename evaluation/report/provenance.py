"""What is needed to repeat a backtest."""

from importlib.metadata import version

from ...core.settings import values_of
from ...core.settings.units import as_toml
from ..performance import Performance

_LIBRARIES = ("foliogym", "torch", "numpy", "pandas", "arch")


def config_text(result: Performance) -> str:
    """The data, window and terms as a file for `--config`."""
    scenario, market, settings = result.scenario, result.scenario.market, result.settings
    folds = {"walk_forward": True, "folds": settings.folds, "train_years": settings.train_years}
    values = {
        "data": market.source,
        **market.reading,
        "assets": market.assets if market.assets != market.known_assets else None,
        "start": market.day(scenario.first + 1),
        "end": market.day(-1),
        **values_of(scenario.terms),
        **(folds if settings.walk_forward else {}),
        "tuned_until": settings.tuned_until,
        "max_gross": settings.max_gross,
        "seed": scenario.seed,
        "trials": result.trials,
        "in_sample": bool(result.metrics.in_sample.any()) or None,
    }
    return as_toml(values).rstrip()


def describe_software(result: Performance) -> str:
    libraries = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    closes, _, dates = result.scenario.market.digest.partition("-")
    return f"{libraries}, on {result.scenario.device}. Digests of the closes and the dates: {closes[:16]}, {dates}."
