"""Errors, settings, devices and plug-ins. Light to import, so that `--help` is quick."""

from .errors import DataError, FoliogymError, PluginError, RunError, SettingError

__all__ = ["DataError", "FoliogymError", "PluginError", "RunError", "SettingError"]
