"""Every setting, declared once. Light to import, so that `--help` is quick."""
