"""From counts and imputed outcomes to the figures of a result.

`summary` fills them in from `calculator`, `bounds`, `sensitivity` and `self_check`. `diagnostics` adds the warnings.
"""
