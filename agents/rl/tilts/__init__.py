"""Agents that start from the benchmark: a network scores the assets, and a fixed rule turns scores into trades."""
