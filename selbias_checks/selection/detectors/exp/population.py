"""A recovered population, taken back to the columns' own units."""

import numpy as np

from selbias_checks.selection.data.sample import Sample
from selbias_checks.selection.findings.finding import Population
from selbias_checks.selection.numerics.shape import Floats


def describe_population(
    sample: Sample, family: str, mean: Floats, covariance: Floats, parameters: dict[str, Floats] | None = None
) -> Population:
    """`mean` and `covariance` are standardised; `parameters` hold one value a column, in its own units."""

    def by_column(values: Floats) -> dict[str, float | None]:
        return {name: float(x) if np.isfinite(x) else None for name, x in zip(sample.names, values, strict=True)}

    with np.errstate(over="ignore"):
        own_mean = sample.center + sample.scale * mean
        own_covariance = covariance * sample.scale * sample.scale[:, None]
    return Population(
        family=family,
        mean=by_column(own_mean),
        covariance=tuple(tuple(float(f"{x:.7g}") if np.isfinite(x) else None for x in row) for row in own_covariance),
        parameters={
            name: {key: float(values[j]) for key, values in parameters.items()} for j, name in enumerate(sample.names)
        }
        if parameters
        else {},
    )
