"""Fixed weights and classical optimisers, to compare agents with."""
