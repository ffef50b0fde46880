"""Limits on the book, and the nearest targets that meet them."""
