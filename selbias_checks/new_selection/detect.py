"""The baseline check, from a table to its result."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from selbias_checks.errors import InputError
from selbias_checks.new_selection.batch import (
    Batch,
    Kind,
    sample_batch,
    text_for_numbers,
    with_numbers,
    without_rare_labels,
)
from selbias_checks.new_selection.comparison import Comparison, compare
from selbias_checks.new_selection.history.stored import Baseline
from selbias_checks.new_selection.losses import Findings
from selbias_checks.new_selection.options import BaselineOptions
from selbias_checks.new_selection.profiles import profiles
from selbias_checks.new_selection.result import BaselineResult, BaselineSummary, Change
from selbias_checks.new_selection.search.contrast import Contrast
from selbias_checks.new_selection.sizes import measure
from selbias_checks.new_selection.upstream.retention import fit_retention
from selbias_checks.new_selection.verdict import MUST_SHOW, decide
from selbias_checks.options import suggestion
from selbias_checks.regions.base import Region, resolved
from selbias_checks.regions.reading import parse_region
from selbias_checks.results import Progress, RowCounts
from selbias_checks.tables.base import Table
from selbias_checks.tables.sources import as_table

NEARLY_EMPTY = 0.125
"""Under drift, a region counts only if at most this much of its share is left. Drift moves shares by less."""

_MAX_DRIFT_NOTES = 3
"""The largest come first, and the rest are mostly the same drift seen through other columns."""

_HARD_CUT = 0.03
"""With less than this left of a region, weights would rest on a handful of rows."""


def detect_new_selection_bias(
    table: Any,
    baseline: Baseline | str | os.PathLike[str],
    *,
    known_regions: Sequence[str | Region] = (),
    exclude: Sequence[str] = (),
    min_lost_fraction: float = BaselineOptions.min_lost_fraction,
    alpha: float = BaselineOptions.alpha,
    max_rows: int = BaselineOptions.max_rows,
    on_inconclusive: str = BaselineOptions.on_inconclusive,
    seed: int = BaselineOptions.seed,
) -> BaselineResult:
    """Name the kinds of row that a baseline held and a table lacks.

    Args:
        table: A pandas, Polars, Arrow or Spark frame, or what `open_table` gives.
        baseline: What `learn_baseline` returned, or the path of its file.
        known_regions: Kinds of row whose loss is intended, as rules or as the regions of an earlier result.
        exclude: Columns of the baseline to leave out of this check.
        min_lost_fraction: The smallest share of the rows whose loss fails the check, for each region.
        alpha: The significance level for the whole search.
        max_rows: A larger table is searched on a uniform sample of this size. Regions are counted on all of it.
        on_inconclusive: "fail" or "pass": what `passed` makes of an inconclusive verdict.
        seed: The same seed gives the same result.

    >>> import pandas as pd
    >>> from selbias_checks.new_selection.history.stored import learn_baseline
    >>> flights = pd.DataFrame({"origin": ["EWR", "JFK", "LGA"] * 200})
    >>> result = detect_new_selection_bias(flights[flights.origin != "JFK"], learn_baseline([flights] * 3))
    >>> result.reason
    "Rows with origin = 'JFK' were 33% of earlier batches and are 0% of this one."
    """
    if not isinstance(baseline, Baseline | str | os.PathLike):
        raise InputError(f"baseline must be what learn_baseline returns, or a path; got {type(baseline).__name__}.")
    options = BaselineOptions.create(
        {
            "baseline": None if isinstance(baseline, Baseline) else baseline,
            "known_regions": known_regions,
            "exclude": exclude,
            "min_lost_fraction": min_lost_fraction,
            "alpha": alpha,
            "max_rows": max_rows,
            "on_inconclusive": on_inconclusive,
            "seed": seed,
        }
    )
    return compare_with_options(table, baseline if isinstance(baseline, Baseline) else None, options)


def compare_with_options(
    source: Any, baseline: Baseline | None, options: BaselineOptions, progress: Progress | None = None
) -> BaselineResult:
    """Without a `baseline`, the file that the options name is opened."""
    announce = progress or (lambda step: None)
    if baseline is None:
        if options.baseline is None:
            raise InputError("baseline is required.")
        baseline = Baseline.load(options.baseline)
    table = as_table(source)
    table = with_numbers(table, text_for_numbers(table, baseline.batches))
    announce("Sampling the table")
    current, new_columns = _sample(table, baseline, options)
    comparison = compare(baseline, current, options.exclude)
    contrast, notes = _contrast(comparison, baseline, options)

    announce("Searching for missing rows")
    findings = Findings(comparison, contrast, options, baseline.drift)
    if comparison.features and contrast.sizes.all():
        findings.run()
    fields = _measured(findings, table, current.rows_seen) if findings.losses else {}

    skipped = comparison.skipped | findings.unexamined
    examined = tuple(name for name in comparison.columns if name not in skipped and name in current.columns)
    lost_columns = [*(c.columns[0] for c in comparison.changes if c.kind != "new"), *findings.unexamined]
    changes = (*comparison.changes, *findings.changes, *new_columns)
    verdict, reason = decide(fields.get("losses", ()), findings, changes, lost_columns, len(examined), baseline)
    notes += [
        *findings.notes[:_MAX_DRIFT_NOTES],
        *_repeat_notes(findings),
        *baseline.notes,
        *_skipped_notes(comparison),
    ]
    return BaselineResult(
        verdict=verdict,
        reason=reason,
        options=options.to_dict(),
        rows=RowCounts(current.rows_seen, current.rows_kept, 0),
        baseline=BaselineSummary(
            digest=baseline.digest,
            drift=baseline.drift,
            batches=tuple(batch.name for batch in baseline.batches),
            rows=tuple(batch.rows_seen for batch in baseline.batches),
        ),
        p_value=findings.p_value if comparison.features and contrast.sizes.all() else None,
        confidence=1 - findings.p_value if verdict == "fail" else 0.0,
        detectable_fraction=findings.detectable_fraction if comparison.features else None,
        changes=changes,
        notes=(*(change.explanation for change in changes), *notes),
        columns=examined,
        skipped_columns=skipped,
        **fields,
    )


def _sample(table: Table, baseline: Baseline, options: BaselineOptions) -> tuple[Batch, list[Change]]:
    """The table's rows in the baseline's columns, and a remark on its other columns."""
    stored = {name.casefold() for name in baseline.columns}
    for name in options.exclude:
        if name.casefold() not in stored | {other.casefold() for other in table.kinds}:
            raise InputError(f"`exclude` names {name!r}, which is no column.{suggestion(name, baseline.columns)}")
    shared = [name for name in table.kinds if name.casefold() in stored and table.kinds[name] != "other"]
    if not shared:
        raise InputError(
            f"The table shares no column with the baseline, which has {', '.join(map(repr, baseline.columns[:10]))}"
            f"{', ...' if baseline.columns[10:] else ''}. Is it the right baseline?"
        )
    left_out = stored | {name.casefold() for name in (*baseline.exclude, *options.exclude)}
    new = () if baseline.named else tuple(name for name in table.kinds if name.casefold() not in left_out)
    changes = [Change("new", new, f"Not in the baseline, and so not examined: {', '.join(new)}.")] if new else []
    batch = sample_batch(table, "this", shared, options.max_rows, options.seed)
    return without_rare_labels(batch, baseline.batches), changes


def _contrast(comparison: Comparison, baseline: Baseline, options: BaselineOptions) -> tuple[Contrast, list[str]]:
    """All rows but those of the known regions, and a note on each such region that has lost nothing."""
    sizes = np.bincount(comparison.group, minlength=comparison.groups + 1)
    whole = contrast = Contrast(
        np.arange(len(comparison.group)), comparison.group, sizes, NEARLY_EMPTY if baseline.drift else 1.0
    )
    notes = []
    for region in map(parse_region, options.known_regions):
        mask = comparison.mask(region)
        expected, observed = whole.expected_and_observed(whole.count(mask))
        if not mask.any():
            notes.append(f"The known region {region} matches no row of the baseline or of this table.")
        elif observed > 0.9 * expected > 0:
            notes.append(f"The known region {region} has lost no rows. While it is listed, it is not watched.")
        contrast = contrast.without(mask)
    return contrast, notes


def _measured(findings: Findings, table: Table, rows_seen: int) -> dict[str, Any]:
    """The result's fields that describe a fail."""
    found, contrast = findings.losses, findings.start
    counts = table.count([resolved(one.candidate.region().filter(), table) for one in found])
    losses, fraction, interval = measure(found, counts, rows_seen, findings.comparison, contrast)
    largest = next(one for one in found if one.candidate.region() == losses[0].region)
    retention = None
    if not findings.drifts and all(loss.observed_share > _HARD_CUT * loss.expected_share for loss in losses):
        features = [f for f in findings.comparison.features if f.quantity.columns[0] not in findings.unexamined]
        retention = fit_retention(features, [one.candidate for one in found], contrast)
    return {
        "regions": tuple(loss.region for loss in losses),
        "losses": tuple(losses),
        "lost_fraction": fraction,
        "lost_fraction_interval": interval,
        "profiles": profiles(largest, contrast),
        "retention": retention,
    }


def _repeat_notes(findings: Findings) -> list[str]:
    features = findings.comparison.features
    weak = [f.quantity.columns[0] for f in features if 1 < f.repeats > MUST_SHOW / findings.detectable_fraction]
    sentence = "Many rows share each value, and the values change with the batch, so only a large loss would show in"
    return [f"{sentence} {', '.join(weak)}."] if weak else []


def _skipped_notes(comparison: Comparison) -> list[str]:
    said = {name for change in comparison.changes for name in change.columns}
    by_reason: dict[str, list[str]] = {}
    for name, reason in comparison.skipped.items():
        if name not in said and reason not in (Kind.OPAQUE, "excluded"):
            by_reason.setdefault(reason, []).append(name)
    return [f"Set aside, since each {reason}: {', '.join(names)}." for reason, names in by_reason.items()]
