"""Tables in files, which DuckDB reads."""
