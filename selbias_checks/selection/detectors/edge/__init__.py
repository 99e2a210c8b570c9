"""The edge detector: planes at which the rows stop abruptly, whatever the columns' shapes."""

from collections.abc import Sequence

import numpy as np

from selbias_checks.selection.data.sample import Sample
from selbias_checks.selection.detectors.base import Detector, DetectorInput
from selbias_checks.selection.detectors.edge.caps import cap_edges, traces_a_pile
from selbias_checks.selection.detectors.edge.column_ends import column_edges
from selbias_checks.selection.detectors.edge.edges import Edge
from selbias_checks.selection.detectors.edge.oblique import oblique_edges, separate
from selbias_checks.selection.findings.candidate import Candidate
from selbias_checks.selection.numerics.sharpness import MOST_EXCEPTIONS

_SAME = 0.9999
"""A correlation that only a sum and its parts reach, rounding and the error of the fit allowed for."""


def find_edges(
    sample: Sample, screened: Sample, joint: Sample, rng: np.random.Generator, hints: Sequence[dict[str, float]] = ()
) -> list[Edge]:
    """Both ends of every column, the lines on which rows pile up, and the best edges on several columns."""
    columns = (sample.on([name]) for name in sample.names)
    edges = [edge for column in columns if column.can_be_fitted for edge in column_edges(column)]
    if screened.width > 1:
        edges += cap_edges(joint)
        piles = [edge for edge in edges if edge.doubt and edge.evidence > 0]
        planes = oblique_edges(screened, joint, rng, hints)
        edges += [edge for edge in planes if not traces_a_pile(edge, piles) and not _is_an_artefact(edge, screened)]
    return edges


def _is_an_artefact(edge: Edge, whole: Sample) -> bool:
    """Whether the rows beyond it are there but for a null, or its margin is a column, as `total - rent` is `extras`."""
    own = whole.take(edge.sample.names).z
    beyond = np.nan_to_num(own[np.isnan(own).sum(axis=1) == 1]) @ edge.weights + edge.offset < 0
    if beyond.sum() > max(len(beyond) / 2, MOST_EXCEPTIONS * edge.sample.rows):
        return True
    others = whole.take((name for name in whole.names if name not in edge.sample.names), edge.sample.positions)
    margin = edge.margin - edge.margin.mean()
    centred = others.z - others.z.mean(axis=0)
    return bool((np.abs(margin @ centred) > _SAME * np.linalg.norm(margin) * np.linalg.norm(centred, axis=0)).any())


def _find(search: DetectorInput) -> list[Candidate]:
    """Every edge with any evidence, or else the best one."""
    width = search.sample.width
    scales = dict(zip(search.screened.names, search.screened.scale, strict=True))
    rules = [known.part.coefficients for known in search.accepted if known.part.coefficients.keys() <= scales.keys()]
    # An accepted rule is refitted from its own direction, so that the search need not chance on it again.
    hints = [{name: rule[name] * scale for name, scale in scales.items() if name in rule} for rule in rules]
    edges = find_edges(search.sample, search.screened, search.joint, search.rng, hints)
    evident = [edge for edge in edges if edge.p_value(width) < 1]
    ends = [edge for edge in evident if edge.doubt or edge.columns == 1]
    planes = separate((edge for edge in evident if edge not in ends), lambda edge: edge.score)
    chosen = [*ends, *planes] or sorted(edges, key=lambda edge: -edge.evidence)[:1]
    return [edge.to_candidate(width) for edge in chosen]


DETECTOR = Detector(
    step="Searching for edges",
    assumption="The edge method looks only for sharp boundaries, and misses gradual selection.",
    fewest_rows=100,
    find=_find,
)
