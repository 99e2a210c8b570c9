"""A batch against earlier ones: counts by batch, what to expect of them, the stored baseline and the backtest."""
