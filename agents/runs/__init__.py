"""Saved runs: their files, and opening, resuming and refitting them."""
