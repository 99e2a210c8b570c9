schema_type: dataframe
api: pandas
columns:
  income:
    dtype: float64
checks:
- columns:
  - income
  - debt
  method: exp
  alpha: 0.01
  known_boundaries: []
  group_by: []
  min_lost_fraction: 0.02
  family: gaussian
  max_rows: 10000
  on_inconclusive: fail
  seed: 0
  options:
    check_name: no_linear_selection_bias
    title: Uncut
    name: uncut
    error: Rows were cut
- columns:
  - debt
  method: exp
  alpha: 0.05
  known_boundaries:
  - debt <= 99
  - 0 <= debt < 1e3
  group_by:
  - region
  min_lost_fraction: 0.1
  family: gamma
  max_rows: 500
  on_inconclusive: pass
  seed: 3
  options:
    check_name: no_linear_selection_bias
- decision: approved
  outcome: defaulted
  failure_value: 1
  features:
  - income
  - debt
  decision_maker: officer
  policy: null
  risk_score: debt
  acceptance_rate: 0.7
  accept_value: null
  policy_accept_value: null
  threshold: 0.02
  per: case
  require: model
  level: 0.9
  engine: laplace
  link: probit
  group_by: []
  max_rows: 200000
  on_inconclusive: fail
  seed: 0
  options:
    check_name: decision_failure_rate_below
    raise_warning: true
- decision: approved
  outcome: defaulted
  failure_value: 1
  features:
  - income
  - debt
  decision_maker: officer
  policy: model_approves
  risk_score: null
  acceptance_rate: null
  accept_value: true
  policy_accept_value: true
  threshold: 0.6
  per: accepted
  require: data
  level: 0.8
  engine: laplace
  link: probit
  group_by:
  - region
  max_rows: 5000
  on_inconclusive: pass
  seed: 3
  options:
    check_name: decision_failure_rate_below
