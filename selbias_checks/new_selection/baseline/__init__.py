"""The stored baseline: what it holds, and its file."""
