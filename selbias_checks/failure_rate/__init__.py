"""Failure rates under selective labels.

`estimate` runs these steps in turn:

1. `decision_log` reads the table into `cases`, through `flags`, `features`, `maturity`, `vintages` and `value_rules`;
   `policies` says whom the policy accepts.
2. `counts` counts what is known over the whole table, and `assignment` tests how cases went to decision makers.
3. `fitting` fits `models` with `engines`, on a design that `shrinkage` and `curves` adapt, and `skill` widens the
   draws; `unseen` finds the kinds of case that nobody accepted.
4. An `imputation` fills in the missing outcomes: `model_imputation` from that fit, or `weighted_imputation` from known
   probabilities, in which case step 3 is skipped. `optimism` measures what the policy may merely have memorised.
5. `summary` fills in the result's `fields` from `rates`, `bounds`, `sensitivity` and `self_check`; `diagnostics` adds
   the warnings.
6. `verdict` applies the limits, and `doubts` has its words.
"""
