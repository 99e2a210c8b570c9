"""Replaced by `storage`."""

from selbias_checks.storage import write_whole as write_atomically

__all__ = ["write_atomically"]
