"""The benchmark's implementation of DCD, against which EXP and INV are compared."""

import runpy
from pathlib import Path

import numpy as np
import pytest

dcd = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "dcd.py"))


def test_a_confounded_pair_is_recovered(rng):
    """In a -> b <-> c <- d, every graph with the same independences has b <-> c. The outer edges may be either kind."""
    a, d, hidden, *noise = rng.normal(size=(5, 4000))
    b, c = np.array([a, d]) + 0.8 * hidden + 0.6 * np.array(noise)
    graph = dcd["discover"](np.column_stack([a, b, c, d]), rng, starts=8)
    joined = (graph.directed != 0) | (graph.directed.T != 0) | (graph.bidirected != 0)
    assert np.argwhere(np.triu(joined)).tolist() == [[0, 1], [1, 2], [2, 3]]
    assert (graph.bidirected[1, 2] > 0.2, graph.directed[1:3].any()) == (True, False)


@pytest.mark.parametrize(
    ("directed", "bidirected", "ancestral"),
    [([(0, 1)], (1, 2), True), ([(0, 1), (1, 2)], (0, 2), False), ([(0, 1), (1, 0)], (1, 2), False)],
    ids=["ancestral", "confounded with an ancestor", "a cycle"],
)
def test_only_an_ancestral_graph_meets_the_constraint(directed, bidirected, ancestral):
    arrows, links = np.zeros((2, 3, 3))
    arrows[tuple(zip(*directed, strict=True))], links[bidirected] = 1, 0.5
    assert (dcd["violation"](arrows, links + links.T)[0] < 1e-9) == ancestral
