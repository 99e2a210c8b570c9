"""The results of the history check, the upstream check and a backtest."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from selbias_checks.errors import InputError
from selbias_checks.new_selection.kept import Group, KeyCounts, Retention
from selbias_checks.new_selection.options import BaselineOptions
from selbias_checks.new_selection.search.plotted import Profile
from selbias_checks.options import Options
from selbias_checks.regions.known import with_rate
from selbias_checks.regions.reading import StoredRegion
from selbias_checks.results import Result

if TYPE_CHECKING:
    from selbias_checks.weights import SelectionWeights

ChangeKind = Literal["absent", "blank", "retyped", "new", "moved", "repeated", "added"]
"""`moved`: rows have turned up under another value, as when a label is recoded."""

LossKind = Literal["region", "label", "keys", "gap", "volume", "repeat", "words", "direction"]
"""What is missing: the rows of a rule, of one label, of many keys, of a stretch of time, of the batch as a whole, all
of them since old rows came again, those of texts with certain words, or those in one direction among vectors."""


_MAX_RULE = 120
"""Characters. A longer rule is a list of values."""


@dataclass(frozen=True, kw_only=True)
class Loss:
    """One kind of row that went missing."""

    region: StoredRegion | None
    """None if no rule describes the rows."""
    kind: LossKind = "region"
    expected_share: float
    """Its share of the baseline's rows."""
    observed_share: float
    shares: tuple[float, ...]
    """Its share of each batch of the baseline, oldest first; empty for a gap in the table's own dates."""
    rows_found: int
    """Rows of this kind in the whole table."""
    rows_lost: int
    """Had it kept its share. Rows that a larger loss covers are counted there."""
    rows_lost_interval: tuple[int, int]
    """A 90% interval, which allows for sampling and for the differences between earlier batches."""
    p_value: float
    """Corrected for the whole search."""
    description: str = ""
    """A few words for the rows, where there is no region or its rule is too long to read."""
    since: str | None = None
    """The first batch of an unbroken run that lacked these rows, if that is an earlier one."""
    counts: tuple[int, ...] = ()
    """Rows of this kind in each earlier batch, oldest first, and then in this one."""
    expected_counts: tuple[int, ...] = ()
    """What each of those batches should have had."""
    batch: str | None = None
    """With `recheck`, the earlier batch that lacks these rows. None for the judged batch."""
    example_keys: tuple[str, ...] = ()
    examples: tuple[str, ...] = ()
    """The beginnings of a few lost texts."""
    keeps: float | None = None
    """With `key`, for a region that was only thinned: the share of its rows that the step kept."""

    @property
    def name(self) -> str:
        """The rule, unless it is too long for a sentence or says less than the description."""
        rule = str(self.region or "")
        if self.description and (not rule or len(rule) > _MAX_RULE or self.kind in ("volume", "repeat")):
            return self.description
        return rule

    @property
    def acceptance(self) -> str | None:
        """The entry of `known_regions` that accepts this loss and no more; None if no rule describes it."""
        return with_rate(str(self.region), self.keeps) if self.region else None

    @property
    def rows_expected(self) -> int:
        return self.rows_found + self.rows_lost


@dataclass(frozen=True)
class Change:
    """A difference from the baseline that is no loss of rows."""

    kind: ChangeKind
    columns: tuple[str, ...]
    explanation: str


@dataclass(frozen=True, kw_only=True)
class BaselineSummary:
    digest: str
    drift: bool
    batches: tuple[str, ...]
    """Their names, oldest first."""
    rows: tuple[int, ...]
    """Rows in each whole batch."""


@dataclass(frozen=True, kw_only=True)
class Unwatched:
    """The values of a column that are too rare or unsteady for the loss of one of them to show."""

    values: int
    share: float
    """Of the earlier rows."""
    largest: tuple[str, ...] = ()
    """A few of them, with `examples=True`."""


@dataclass(frozen=True, kw_only=True, repr=False)
class BaselineResult(Result):
    """What `detect_new_selection_bias` found. It is true if the table passed, and `to_html` gives its report.

    Attributes:
        verdict: "pass", "fail" or "inconclusive".
        reason: Why, in a few sentences.
        losses: Each kind of row that went missing, largest first, with its rule and its rows expected and found.
        regions: The rules of those losses that have one.
        lost_fraction: The share of the rows that should have come and did not. `lost_fraction_interval` is its 90%
            interval.
        p_value: The least of any finding, corrected for all that was tested. None where nothing was.
        confidence: `1 - p_value` on a fail, otherwise 0. It is not the chance that a filter is at work.
        detectable_fraction: The smallest share that a limit on one column must remove, for these samples to show it.
        changes: Differences that are no loss in themselves, such as a new column.
        notes: Sentences for the reader, those of `changes` first.
        columns: The columns whose values were examined. `skipped_columns` has each other one, with the reason.
        unwatched: By column, the values that are too rare or unsteady for the loss of one of them to show.
        baseline: The names and sizes of the earlier batches, or the size of the upstream table.
        batch: With `batch_by`, the batch that was judged. `batch_region` is its rule, and `batch_title` its name in
            reports.
        usual_rows: The rows that it should have, going by the earlier batches.
        holiday: The name of the holiday on which it falls.
        table_name: Where the table is, if not in memory. `dialect` is its engine's.
        table_rows: With `batch_by`, the rows of the whole table, unless only the batches were read.
        keys: With `key`, how many upstream rows were lost, accepted and left unexplained.
        groups: With `key`, what each value of the label columns kept, the hardest hit first.
        profiles: What the plot draws for each condition of the largest loss.
        retention: The fitted chance that an upstream row was kept, which `weights` uses.
    """

    check: ClassVar[str] = "no_new_selection_bias"
    options_type: ClassVar[type[Options]] = BaselineOptions

    baseline: BaselineSummary
    batch: str | None = None
    batch_title: str | None = None
    holiday: str | None = None
    usual_rows: int | None = None
    batch_region: StoredRegion | None = None
    table_rows: int | None = None
    table_name: str | None = None
    dialect: str | None = None
    keys: KeyCounts | None = None
    groups: tuple[Group, ...] = ()
    p_value: float | None = None
    confidence: float = 0.0
    regions: tuple[StoredRegion, ...] = ()
    losses: tuple[Loss, ...] = ()
    lost_fraction: float = 0.0
    lost_fraction_interval: tuple[float, float] | None = None
    detectable_fraction: float | None = None
    changes: tuple[Change, ...] = ()
    notes: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    skipped_columns: dict[str, str] = field(default_factory=dict)
    unwatched: dict[str, Unwatched] = field(default_factory=dict)
    profiles: tuple[Profile, ...] = ()
    retention: Retention | None = None

    def weights(self, frame: Any) -> "SelectionWeights":
        """Weights that make the rows that were kept stand for the upstream table, under gradual selection.

        Args:
            frame: The table that was checked, or other rows that passed the same selection.
        """
        if self.retention is not None:
            return self.retention.weights(frame)
        if self.baseline.drift:
            raise InputError("Weights need the upstream table. Give it as `upstream`.")
        if not self.losses:
            raise InputError("This result holds no selection to undo.")
        emptiest = min(self.losses, key=lambda loss: loss.observed_share / loss.expected_share)
        raise InputError(
            f"Too few rows with {emptiest.region or emptiest.description} are left for weights to stand in for them. "
            "Get those rows, or name the rule in `known_regions` and use the model only outside it."
        )


@dataclass(frozen=True, kw_only=True)
class Advice:
    """Options that would have spared some alarms of a backtest."""

    options: dict[str, Any]
    batches: tuple[str, ...]
    """Those of the alarms that it would have spared, at most."""


@dataclass(frozen=True, kw_only=True, repr=False)
class BacktestResult:
    """The verdict of the history check on each of a table's past batches.

    Attributes:
        options: Every option as it took effect.
        batches: A `BaselineResult` for each batch, oldest first.
        advice: Changes of `options`, each with the `batches` whose alarms it would have spared, the most useful first.
    """

    check: ClassVar[str] = "backtest"
    schema_version: ClassVar[int] = 1

    options: dict[str, Any]
    batches: tuple[BaselineResult, ...]
    advice: tuple[Advice, ...] = ()

    @property
    def alarms(self) -> tuple[BaselineResult, ...]:
        """Those of `stopped` that bring news. A loss that goes on counts once, since one acceptance ends it."""
        alarms, places, last_stopped = [], {result.batch: n for n, result in enumerate(self.batches)}, -2
        for n, result in enumerate(self.batches):
            began = [places.get(loss.since or loss.batch or result.batch, -1) for loss in result.losses]
            if not result.passed:
                alarms += [result] if max(began, default=n - 1) > last_stopped else []
                last_stopped = n
        return tuple(alarms)

    @property
    def stopped(self) -> tuple[BaselineResult, ...]:
        """Those that a gate would not have let through."""
        return tuple(result for result in self.batches if not result.passed)

    def __iter__(self) -> Iterator[BaselineResult]:
        return iter(self.batches)

    def __len__(self) -> int:
        return len(self.batches)

    def __repr__(self) -> str:
        return f"<BacktestResult: {len(self.stopped)} of {len(self)} batches stopped>"

    def to_dict(self) -> dict[str, Any]:
        """As strict JSON values."""
        header = {"schema_version": self.schema_version, "check": self.check, "options": self.options}
        advice = [{"options": each.options, "batches": list(each.batches)} for each in self.advice]
        summary = {"stopped": len(self.stopped), "alarms": len(self.alarms), "advice": advice}
        return header | summary | {"batches": [result.to_dict() for result in self.batches]}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Open `stored`, which `to_dict` wrote."""
        if (stored.get("check"), stored.get("schema_version")) != (cls.check, cls.schema_version):
            raise InputError(
                f"Expected a backtest of schema_version {cls.schema_version}; got {stored.get('check')!r}."
            )
        advice = tuple(Advice(options=x["options"], batches=tuple(x["batches"])) for x in stored.get("advice", ()))
        batches = tuple(map(BaselineResult.from_dict, stored["batches"]))
        return cls(options=stored["options"], batches=batches, advice=advice)

    def to_html(self) -> str:
        """A self-contained page with a timeline, and a line for each batch."""
        from selbias_checks.report.backtest import page

        return page(self)
