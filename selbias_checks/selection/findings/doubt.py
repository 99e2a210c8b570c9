"""Why significant evidence does not fail a table."""

from enum import StrEnum


class Doubt(StrEnum):
    AT_LIMIT = "at_limit"
    FEW_LEVELS = "few_levels"
    FLAT = "flat"
    PILE = "pile"
    FAINT = "faint"
    TRACE = "trace"
    TWO_GROUPS = "two_groups"
    ONE_COLUMN = "one_column"
    LOPSIDED = "lopsided"
    SKEWED_COLUMNS = "skewed_columns"
    CLUSTERS = "clusters"

    @property
    def clause(self) -> str:
        return _CLAUSES[self]


_CLAUSES = {
    Doubt.AT_LIMIT: "the column cannot go past it",
    Doubt.FEW_LEVELS: "it is the end of a scale with few levels",
    Doubt.FLAT: "the column is spread evenly up to it, as over a fixed range",
    Doubt.PILE: "rows pile up on it, so values were capped and not removed",
    Doubt.FAINT: "it is no more marked than the natural edges of ordinary tables",
    Doubt.TRACE: "it is the trace of another finding",
    Doubt.TWO_GROUPS: "two kinds of row can leave the same",
    Doubt.ONE_COLUMN: "it rests on one column, where selection cannot be told from natural skew",
    Doubt.LOPSIDED: "the rows are also lopsided in directions that this boundary does not explain",
    Doubt.SKEWED_COLUMNS: "skewed columns explain it as well",
    Doubt.CLUSTERS: "two clusters explain it as well",
}
