"""Cutting a table, and judging whether a result found the cut."""

from typing import Any

import numpy as np
import pandas as pd

import selbias_checks as sb


def random_score(table: pd.DataFrame, rng: np.random.Generator, *, one_column: bool = False) -> np.ndarray:
    """A sum over some columns, each with a random sign and a weight of a half to one per interquartile range."""
    chosen = table.sample(1 if one_column else rng.integers(2, table.shape[1] + 1), axis=1, random_state=rng)
    low, high = np.quantile(chosen, [0.25, 0.75], axis=0)
    weights = rng.uniform(0.5, 1, len(low)) * np.sign(rng.normal(size=len(low)))
    return chosen.to_numpy() @ (weights / np.where(high > low, high - low, 1))


def cut_is_found(
    table: pd.DataFrame, score: np.ndarray, lost: float = 0.25, slipped: np.ndarray | bool = False, **options: Any
) -> bool:
    """Whether a boundary that fails the cut table excludes 80% of the removed rows and keeps 95% of the others."""
    removed = score <= np.quantile(score, lost)
    result = sb.detect_selection_bias(table[~removed | slipped], **options)
    outside = (boundary.margin(table) < 0 for boundary in result.boundaries)
    return any(beyond[removed].mean() > 0.8 and beyond[~removed].mean() < 0.05 for beyond in outside)
