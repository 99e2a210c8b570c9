"""Proposing the boundaries that a team accepts once, so that only new cuts fail."""
