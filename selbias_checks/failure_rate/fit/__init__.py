"""The models of decisions and outcomes, and their posterior.

`fitting` fits `models` with `engines`, on a design that `shrinkage` and `curves` adapt. `skill` widens the draws, and
`unseen` finds the kinds of case that nobody accepted.
"""
