"""Synthetic logs, whose structure is known."""
