"""A table against its earlier batches, or against the table that it was drawn from."""
