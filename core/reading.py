"""Options that settle what a price file leaves ambiguous."""

from .options import settings


@settings
class Reading:
    """Each field is a flag, a TOML key and a keyword of `load_market`, and is kept in saved runs."""
