"""Optimisation over long-only weights."""
