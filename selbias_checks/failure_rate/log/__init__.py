"""From a table to what is known without a model.

`decision_log` reads the table into `cases`, through `flags`, `features`, `maturity`, `vintages` and `value_rules`.
`policies` says whom the policy accepts, `counts` counts over the whole table, and `assignment` tests how cases went to
decision makers.
"""
