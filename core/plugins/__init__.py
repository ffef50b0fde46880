"""Finding users' rewards, features and policies by name, and recording them."""

# ruff: noqa: F401
from .records import as_list, as_spec, describe, describe_class, missing_plugins, name_of, require_same
from .registry import Registry, is_ours, plugin_errors
