"""The decision-rate plots of Kaltenpoth and Vreeken (2023), Figures 2 and 3."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.optimize import nnls
from scipy.spatial.distance import pdist
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel

import selbias_checks as sb
from benchmarks import dcd
from benchmarks.markdown import DOCS, repeats, table

NETWORKS, ROWS = 300, 1000
KMM_ROWS = 400
TURN = np.radians(15)

Guess = tuple[float, np.ndarray, np.ndarray]
"""A confidence, the boundary's coefficients, and which columns are affected."""


@dataclass(frozen=True)
class Problem:
    rows: np.ndarray
    truth: np.ndarray
    other_rows: np.ndarray
    """Selected by a slightly turned boundary. Only kernel mean matching sees them."""


def problem(rng: np.random.Generator, columns: int, density: float, heavy: bool) -> Problem:
    """A random linear network whose last node is hidden and decides which rows are kept."""
    while True:
        noise = rng.normal(size=(15 * ROWS, columns + 1))
        nodes = noise * np.sqrt(3 / rng.chisquare(3, (len(noise), 1))) if heavy else noise
        for child in range(1, columns + 1):
            weights = rng.normal(size=child) * (rng.random(child) < density)
            nodes[:, child] += nodes[:, :child] @ weights
        if not weights.any():
            continue
        x, score = nodes[:, :-1], nodes[:, -1] + rng.normal(0, abs(weights[weights.nonzero()][0]))
        aside = np.linalg.qr(np.column_stack([weights, rng.normal(size=columns)]))[0][:, 1] * np.linalg.norm(weights)
        turned = score + x @ ((np.cos(TURN) - 1) * weights + np.sin(TURN) * aside)
        rows, other_rows = x[score > 0][:ROWS], x[::-1][turned[::-1] > 0][:ROWS]
        if len(rows) == len(other_rows) == ROWS:
            return Problem(rows, weights, other_rows)


def detector(method: str) -> Callable[[Problem, np.random.Generator], Guess]:
    def guess(task: Problem, rng: np.random.Generator) -> Guess:
        frame = pd.DataFrame(task.rows).add_prefix("x")
        result = sb.detect_selection_bias(frame, method=method)
        coefficients = np.array([result.boundary.coefficients.get(name, 0.0) for name in frame])
        return result.confidence, coefficients, frame.columns.isin(result.affected_columns)

    return guess


def match_kernel_means(rows: np.ndarray, other_rows: np.ndarray) -> tuple[float, np.ndarray, float]:
    """Weight the other sample to match this one, and draw a line against the rows whose weights change most.

    Returns the size of the change, and the line's slopes and intercept.
    """
    center, spread = rows.mean(axis=0), rows.std(axis=0)
    own, other = (rows - center) / spread, (other_rows[:KMM_ROWS] - center) / spread
    count, gamma = len(other), 1 / np.median(pdist(other, "sqeuclidean"))
    kernel, target = rbf_kernel(other, gamma=gamma), count * rbf_kernel(other, own, gamma=gamma).mean(axis=1)
    ridge = 0.1  # Towards equal weights.
    root = np.linalg.cholesky(kernel + ridge * np.eye(count))
    weights = nnls(root.T, np.linalg.solve(root, target + ridge), maxiter=50 * count)[0]
    changed = other[np.argsort(-np.abs(weights - 1))[: count // 5]]
    labels = np.arange(len(own) + len(changed)) < len(own)
    line = LogisticRegression(class_weight="balanced").fit(np.vstack([own, changed]), labels)
    slopes = line.coef_[0] / spread
    return (weights - 1) @ kernel @ (weights - 1), slopes, line.intercept_[0] - slopes @ center


def kernel_mean_matching(task: Problem, rng: np.random.Generator) -> Guess:
    change, slopes, _ = match_kernel_means(task.rows, task.other_rows)
    influence = np.abs(slopes * task.rows.std(axis=0))
    return change, slopes, influence > 0.3 * influence.max()


def causal_discovery(task: Problem, rng: np.random.Generator) -> Guess:
    """DCD names the columns that have a bidirected edge, and draws no boundary."""
    correlations = np.abs(dcd.discover(task.rows, rng).bidirected)
    return correlations.max(), np.full(len(correlations), np.nan), correlations.any(axis=0)


def at_random(task: Problem, rng: np.random.Generator) -> Guess:
    return rng.random(), rng.normal(size=len(task.truth)), rng.random(len(task.truth)) < 0.5


METHODS = {
    "EXP": (detector("exp"), "#0072B2", "-"),
    "INV": (detector("inv"), "#D55E00", "--"),
    "KMM": (kernel_mean_matching, "#009E73", "-."),
    "DCD": (causal_discovery, "#CC79A7", "-"),
    "Random": (at_random, "#777777", ":"),
}


def cosine(guess: Guess, truth: np.ndarray) -> float:
    return abs(guess[1] @ truth) / np.linalg.norm(guess[1]) / np.linalg.norm(truth)


def jaccard(guess: Guess, truth: np.ndarray) -> float:
    return np.sum(guess[2] & (truth != 0)) / np.sum(guess[2] | (truth != 0))


MEASURES = {"Cosine, 3 columns": (cosine, 3, 1.0), "Jaccard, 10 columns": (jaccard, 10, 0.3)}


def trial(name: str, population: str, number: int) -> dict[str, tuple[float, float]]:
    """Each method's confidence and score on one network. DCD has no cosine."""
    measure, columns, density = MEASURES[name]
    rng = np.random.default_rng([columns, population == "t", number])
    task = problem(rng, columns, density, population == "t")
    guesses = {
        label: method(task, rng) for label, (method, *_) in METHODS.items() if label != "DCD" or measure is jaccard
    }
    return {label: (guess[0], measure(guess, task.truth)) for label, guess in guesses.items()}


def report(scale: float = 1.0) -> str:
    count = repeats(NETWORKS, scale)
    figure, lines = Figure(figsize=(9, 6), layout="constrained"), []
    panels = figure.subplots(2, 2, sharex=True, sharey=True)
    for axes, (name, population) in zip(panels.flat, itertools.product(MEASURES, ("Gaussian", "t")), strict=True):
        trials, cells = [trial(name, population, number) for number in range(count)], dict.fromkeys(METHODS, "")
        for label in trials[0]:
            ranked = sorted((outcomes[label] for outcomes in trials), key=lambda outcome: -outcome[0])
            curve = np.cumsum([score for _, score in ranked]) / np.arange(1, count + 1)
            _, colour, dashes = METHODS[label]
            axes.plot(np.arange(1, count + 1) / count, curve, dashes, color=colour, label=label)
            cells[label] = f"{curve[-1]:.2f} / {curve[count // 2 - 1]:.2f}"
        lines.append([name, population, *cells.values()])
        axes.set(title=f"{population} population", xlabel="Decision rate", ylabel=name, xlim=(0.02, 1), ylim=(0, 1.02))
        axes.label_outer()
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    if scale == 1:
        figure.savefig(DOCS / "images" / "decision-rates.png", dpi=100)
    return f"""## The paper's experiments

{count} random linear networks for each panel, with {ROWS:,} rows kept by a hidden node; the t has 3 degrees of freedom. Each
method ranks its answers by confidence, and the curve is the mean over the most confident share. The cosine compares
the boundary with the true one, and the Jaccard index the affected columns with the hidden node's parents.

![Cosine and Jaccard index against decision rate, for each method](images/decision-rates.png)

The mean over all networks / over the more confident half:

{table(["Measure", "Population", *METHODS], lines)}

Kernel mean matching (KMM) also gets a second sample, selected by a boundary turned by 15 degrees. The paper gives
that idea in its main text; the angle and the step from weights to a boundary are ours.

DCD (Bhattacharya and others, "Differentiable Causal Discovery Under Unmeasured Confounding", AISTATS 2021) fits a causal
graph and draws no boundary, so it has no cosine. As in the paper, a column counts as affected if it has a bidirected edge.
The paper's main text gives no settings, and [our implementation](../benchmarks/dcd.py) uses these:

| Setting | Value | From |
| --- | --- | --- |
| Cost of an edge; the smallest and largest edge | {dcd.EDGE_COST}; {dcd.LEAST_EDGE} and {dcd.LARGEST_EDGE:g}, on unscaled columns | The defaults of DCD's code |
| Random starts, of which the lowest BIC is kept | {dcd.STARTS} | The same |
| Graphs | Ancestral | Our choice of its three classes |
| Budget | {dcd.ROUNDS} rounds of {dcd.STEPS} L-BFGS steps, until the constraint is under {dcd.TOLERANCE:g} | Ours, and far smaller than its code's |
| Confidence | The largest correlation of two errors | Ours |
"""
