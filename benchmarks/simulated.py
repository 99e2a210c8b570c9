"""False alarms, power and calibration of the selection-bias check on simulated tables."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import stats

import selbias_checks as sb
from benchmarks.cuts import cut_is_found, random_score
from benchmarks.markdown import repeats, share, table

Shape = Callable[[np.ndarray, np.random.Generator], np.ndarray]
SHAPES: dict[str, Shape] = {
    "Gaussian": lambda z, rng: z,
    "Heavy tails": lambda z, rng: z * np.sqrt(3 / rng.chisquare(3, (len(z), 1))),
    "Lognormal": lambda z, rng: np.exp(0.7 * z),
    "Gamma": lambda z, rng: stats.gamma.ppf(stats.norm.cdf(z), 4),
    "Proportions": lambda z, rng: stats.beta.ppf(stats.norm.cdf(z), 2, 1),
    "Clusters": lambda z, rng: z + rng.normal(0, 2, (4, z.shape[1]))[rng.integers(4, size=len(z))],
    "Coarse grid": lambda z, rng: np.round(40 + 3 * z),
    "Clipped": lambda z, rng: np.clip(10 + z, 9, 11.5),
    "Heaped": lambda z, rng: np.where(rng.random(z.shape) < 0.3, (3 * np.exp(0.6 * z)).round(), 3 * np.exp(0.6 * z)),
    "Counts": lambda z, rng: rng.poisson(10 * np.exp(0.4 * z)).astype(float),
}


def draw(shape: str, rows: int, rng: np.random.Generator, columns: int = 3) -> pd.DataFrame:
    loadings = np.hstack([rng.normal(size=(columns, columns)), np.eye(columns)])
    z = rng.normal(size=(rows, 2 * columns)) @ loadings.T / np.linalg.norm(loadings, axis=1)
    return pd.DataFrame(SHAPES[shape](z, rng)).add_prefix("x")


def by_shape(count: int, rng: np.random.Generator) -> str:
    rows, alarms = [], []
    for shape in SHAPES:
        clean = [
            not sb.detect_selection_bias(draw(shape, (300, 1000, 10_000)[i % 3], rng)).passed for i in range(count)
        ]
        frames = [draw(shape, 1500, rng) for _ in range(count // 2)]
        hard = [cut_is_found(frame, random_score(frame, rng)) for frame in frames]
        leaky = [cut_is_found(frame, random_score(frame, rng), slipped=rng.random(1500) < 0.045) for frame in frames]
        rows.append([shape, share(clean), share(hard), share(leaky)])
        alarms += clean
    header = ["Shape", "False alarms", "Cut found", "Cut found with 1.5% exceptions"]
    return table(header, [*rows, ["All", share(alarms), "", ""]])


def by_size(count: int, rng: np.random.Generator) -> str:
    sizes = (200, 500, 2000, 10_000)

    def hard(rows: int, lost: float) -> bool:
        frame = draw("Gaussian", round(rows / (1 - lost)), rng)
        return cut_is_found(frame, random_score(frame, rng), lost)

    def noisy(rows: int, noise: float, method: str) -> bool:
        frame = draw("Gaussian", 2 * rows, rng)
        kept = stats.zscore(random_score(frame, rng)) > rng.normal(0, noise, 2 * rows)
        return sb.detect_selection_bias(frame[kept], method=method).verdict == "fail"

    trials: dict[str, Callable[[int], bool]] = {
        **{f"Hard, {lost:.0%} lost": lambda rows, lost=lost: hard(rows, lost) for lost in (0.05, 0.1, 0.25, 0.5)},
        "Noise 0.3, half lost": lambda rows: noisy(rows, 0.3, "auto"),
        "Noise 0.6, half lost": lambda rows: noisy(rows, 0.6, "auto"),
        "Noise 0.6, half lost, `exp`": lambda rows: noisy(rows, 0.6, "exp"),
    }
    rates = ([name, *(share([trial(n) for _ in range(count)]) for n in sizes)] for name, trial in trials.items())
    return table(["Cut", *(f"{rows:,} rows" for rows in sizes)], rates)


def calibration(count: int, rng: np.random.Generator) -> str:
    rows = []
    for method, shape, columns in (("exp", "Gaussian", 3), ("exp", "Gaussian", 8), ("inv", "Heavy tails", 3)):
        frames = (draw(shape, 700, rng, columns) for _ in range(count))
        p_values = np.array([sb.detect_selection_bias(frame, method=method).p_value for frame in frames])
        rows.append([f"`{method}`", shape, str(columns), share(p_values <= 0.1), share(p_values <= 0.01)])
    return table(["Method", "Shape", "Columns", "p ≤ 0.1", "p ≤ 0.01"], rows)


def lost_fraction(count: int, rng: np.random.Generator) -> str:
    rows = []
    for method, noise in (("exp", 0.0), ("exp", 0.3), ("edge", 0.0), ("inv", 0.0)):
        errors, covered = [], []
        for _ in range(count):
            frame = draw("Gaussian", 3000, rng)
            score = stats.zscore(random_score(frame, rng)) + rng.normal(0, noise, 3000)
            lost = rng.uniform(0.1, 0.5)
            result = sb.detect_selection_bias(frame[score > np.quantile(score, lost)], method=method)
            errors.append(result.lost_fraction - lost)
            if interval := result.lost_fraction_interval:
                covered.append(interval[0] <= lost <= interval[1])
        figures = f"{100 * np.median(np.abs(errors)):.1f}", f"{100 * np.median(errors):+.1f}"
        rows.append([f"`{method}`", f"{noise:g}", *figures, share(covered) if covered else ""])
    return table(["Method", "Noise", "Median error (points)", "Median bias", "90% interval covers"], rows)


def report(scale: float = 1.0) -> str:
    rng = np.random.default_rng(0)
    shapes, sizes, nulls, losses = (repeats(full, scale) for full in (18, 10, 150, 30))
    return f"""## Simulated tables

Three correlated columns, under `auto`. False alarms are among {shapes} untouched tables of each shape, with 300, 1,000 or
10,000 rows. Cuts on several columns are made and judged as above, in {shapes // 2} tables of 1,500 rows. The decision was
fitted on other draws from these shapes.

{by_shape(shapes, rng)}

How many kept rows it takes: the share of {sizes} Gaussian tables in which `auto` finds a hard cut, or fails on a noisy one.
Noise is added to a score of unit standard deviation before the cut.

{by_size(sizes, rng)}

P-values on {nulls:,} untouched tables of 700 rows that meet the method's assumption:

{calibration(nulls, rng)}

The lost fraction, in {losses} Gaussian tables of 3,000 rows from which 10% to 50% were removed:

{lost_fraction(losses, rng)}
"""
