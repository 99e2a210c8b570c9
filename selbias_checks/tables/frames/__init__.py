"""Tables held in memory: pandas, Polars and Arrow."""
