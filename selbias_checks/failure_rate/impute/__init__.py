"""Filling in the missing outcomes.

`imputation` is the interface: `model_imputation` uses the fit, and `weighted_imputation` known probabilities of
acceptance. `optimism` measures what the policy may merely have memorised.
"""
