"""Failure rates under selective labels.

`estimate` runs the steps in turn: `log`, `fit`, `impute`, `rates` and `verdict`. With known probabilities of acceptance
it skips `fit`. `fields` describes what the `result` holds.
"""
