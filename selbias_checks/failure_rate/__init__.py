"""Failure rates under selective labels.

`estimate` runs these steps in turn:

1. `decision_log` reads the table into `cases`, through `flags`, `features`, `maturity` and `value_rules`; `policies`
   says whom the policy accepts.
2. `counts` counts what is known over the whole table.
3. `fitting` fits `models` with `engines`, on a design that `shrinkage` and `curves` adapt; `unseen` finds the kinds of
   case that nobody accepted.
4. An `imputation` fills in the missing outcomes: `model_imputation` from that fit, or `weighted_imputation` from known
   probabilities, in which case step 3 is skipped.
5. `summary` fills in the result's `fields` from `rates`, `bounds` and `sensitivity`; `diagnostics` adds the warnings,
   with the tests in `assignment`.
6. `verdict` applies the limits.
"""
