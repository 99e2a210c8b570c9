schema_type: dataframe
api: pandas
columns: {}
checks:
- baseline: null
  batch_by: null
  every: null
  lookback: 28
  batch: null
  timezone: null
  upstream: raw.parquet
  key:
  - id
  volume: true
  known_regions: []
  exclude: []
  min_lost_fraction: null
  alpha: 0.01
  max_rows: 10000
  on_inconclusive: fail
  seed: 0
  options:
    check_name: no_new_selection_bias
