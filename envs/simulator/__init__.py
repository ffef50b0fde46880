"""The simulator: what trades cost, what may be held, and what a portfolio becomes."""
