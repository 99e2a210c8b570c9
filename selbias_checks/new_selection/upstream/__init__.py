"""A table against the one that it was made from."""
