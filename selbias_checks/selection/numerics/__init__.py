"""Numerical tools on plain arrays. They know nothing of tables or findings."""
