"""The `foliogym` command. This is the only layer that prints."""

from .app import main

__all__ = ["main"]
