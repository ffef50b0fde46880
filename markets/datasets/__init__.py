"""Data sets that `--data` takes by name."""
