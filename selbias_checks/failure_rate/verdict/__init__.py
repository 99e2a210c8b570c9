"""From the figures of a result and its limits to a verdict. It loads no numerical library, and fits nothing.

`compare` judges a rate by a limit, `advice` finds what would settle an inconclusive verdict, and `decide` fills in the
result with the words of `doubts`. `migration` opens the results of earlier releases.
"""
