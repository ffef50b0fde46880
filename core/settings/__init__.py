"""Every setting, declared once. Light to import, so that `--help` is quick."""

# ruff: noqa: F401
from .agents import AgentSettings, LearnerSettings, PPOSettings
from .declaring import (
    as_pairs,
    build,
    configured,
    given_for,
    has_own_init,
    options_of,
    resolve,
    settings,
    stored_as,
    values_of,
    with_values,
)
from .jobs import (
    AllocateSettings,
    AuditSettings,
    BacktestSettings,
    Folds,
    RunPlugins,
    TrainSettings,
    TuneSettings,
)
from .keywords import Job, call_memory, describe_settings, takes
from .reading import Reading
from .shared import Assets, Cluster, Runtime, StoredDay, Terms, Tuned, Window
from .specs import Spec, names_a_file, parse_pairs, with_full_path
