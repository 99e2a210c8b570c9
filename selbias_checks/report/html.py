"""A result as HTML that needs no network and no scripts."""

import base64
import functools

import jinja2

from selbias_checks.report.figure import ReportFigure
from selbias_checks.report.outline import Outline
from selbias_checks.report.plots import plot
from selbias_checks.report.words import describe
from selbias_checks.results import Result


def page(result: Result) -> str:
    return document(describe(result), result.verdict, plot(result))


def document(outline: Outline, verdict: str, figure: ReportFigure) -> str:
    """A whole page, in the colours of `verdict`."""
    return _render("page.jinja", outline, verdict, figure)


def fragment(result: Result) -> str:
    """One element for another page, such as a notebook or Data Docs."""
    return _render("fragment.jinja", describe(result), result.verdict, plot(result))


def _render(template: str, outline: Outline, verdict: str, figure: ReportFigure) -> str:
    picture = base64.b64encode(figure.png()).decode() if figure.axes else None
    values = {"outline": outline, "verdict": verdict, "picture": picture, "picture_text": figure.get_label()}
    return _templates().get_template(template).render(values)


@functools.cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
