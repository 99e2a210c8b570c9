"""Where a verdict goes: standard output, a report, the verdict table and the exit code."""

from dataclasses import dataclass
from typing import Annotated

from selbias_checks.cli import destinations, output
from selbias_checks.cli.flags import OUTPUT, Inputs, flag
from selbias_checks.cli.process import FAILED, INCONCLUSIVE, PASSED
from selbias_checks.cli.source import Source
from selbias_checks.errors import InputError
from selbias_checks.results import Result

Json = Annotated[bool, flag("Print JSON instead of text.", OUTPUT, "--json")]
Html = Annotated[str | None, flag("Also write a self-contained report here.", OUTPUT, metavar="PATH")]


@dataclass(frozen=True)
class Delivery:
    inputs: Inputs
    as_json: Json = False
    html: Html = None
    verdict_table: Annotated[str | None, flag("Append the verdict to this table, at --url.", OUTPUT)] = None
    subject: Annotated[str | None, flag("What the verdict's row says was checked. By default, --table.", OUTPUT)] = None
    run_id: Annotated[str | None, flag("Stored in the verdict's row.", OUTPUT, envvar="SELBIAS_RUN_ID")] = None

    def check(self, source: Source) -> None:
        """Refuse what cannot be delivered, before the work starts."""
        source.check()
        if self.verdict_table and not (source.url and (self.subject or source.table)):
            raise InputError("--verdict-table needs --url, and --subject unless there is a --table.")
        if self.html is not None:
            destinations.check_report(self.html, self.inputs)

    def deliver(self, result: Result, source: Source) -> int:
        if self.as_json:
            output.write_json(result.to_dict())
        else:
            output.write_summary(result)
        if self.verdict_table:
            from selbias_checks.cli.batch_rows import batch_rows
            from selbias_checks.tables.sql.verdict_table import append_verdict

            url, subject = str(source.url), str(self.subject or source.table)
            beside = {} if source.file else batch_rows(result, url, source.table, source.query)
            append_verdict(url, self.verdict_table, result, subject=subject, run_id=self.run_id, **beside)
        if self.html is not None:
            destinations.write_report(self.html, self.inputs, result.to_html())
        if result.passed:
            return PASSED
        if result.verdict == "fail":
            return FAILED
        return INCONCLUSIVE
