"""Failure rates under selective labels.

`estimate` runs these steps in turn:

1. `decision_log` reads the table into `cases`, through `flags` and `features`; `policies` says whom the policy accepts.
2. `counts` counts what is known over the whole table.
3. `fitting` fits `models` with `engines`.
4. `summary` fills in the result from `rates` (`imputation` and `bounds`), `sensitivity` and `diagnostics`.
5. `verdict` applies the threshold.
"""
