"""Causal, scale-free features of a market."""

from .catalogue import DEFAULT_FEATURES, FEATURES, Feature, resolve_features
from .indicators import indicator
from .scaling import Scaling

__all__ = ["DEFAULT_FEATURES", "FEATURES", "Feature", "Scaling", "indicator", "resolve_features"]
