"""The manual's code runs, and its links, flags and field lists match the product."""

import dataclasses
import re
import textwrap
import typing
from pathlib import Path

import pytest
import typer

import selbias_checks as sb
from selbias_checks.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(
    r"(?:^ *<!-- from: (?P<source>\S+) -->\s*?\n)?^ *```(?P<language>\w*)\n(?P<code>.*?)^ *```",
    re.MULTILINE | re.DOTALL,
)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
def test_code_runs_or_is_quoted_from_a_tested_file(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GX_ANALYTICS_ENABLED", "false")
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": __name__}
    for block in BLOCK.finditer(text):
        code = textwrap.dedent(block["code"])
        if block["source"]:
            source = (ROOT / block["source"]).read_text(encoding="utf-8")
            assert any(textwrap.indent(code, " " * depth) in source for depth in range(13)), block["source"]
        elif block["language"] == "python":
            lines_above = "\n" * text.count("\n", 0, block.start("code"))
            exec(compile(lines_above + code, str(page), "exec"), namespace)


@each_page
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    links = re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)", prose)
    assert [link for link in links if not leads_somewhere(page, *link)] == []


def leads_somewhere(page, path, anchor):
    target = page.parent / path if path else page
    if not anchor or not target.exists():
        return target.exists()
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", target.read_text(encoding="utf-8")), re.MULTILINE)
    return anchor in {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_commands_use_real_flags(page):
    commands = typer.main.get_command(app).commands
    code = "\n".join(block["code"] for block in BLOCK.finditer(page.read_text(encoding="utf-8")))
    one_a_line = code.replace("\\\n", " ").replace("&&", "\n")
    for name, rest in re.findall(r"^\s*(?:\$ )?\S*selbias ([a-z-]+)\b(.*)", one_a_line, re.MULTILINE):
        if not name.startswith("-"):
            flags = {"--help"}.union(*(each.opts + each.secondary_opts for each in commands[name].params))
            assert set(re.findall(r" (--[\w-]+)", rest)) <= flags


def field_names(annotation):
    """Of a result and all that it holds, but for regions and boundaries, whose parts are no fields to a user."""
    if annotation in (sb.Region, sb.Boundary):
        return set()
    if not dataclasses.is_dataclass(annotation):
        return set().union(*map(field_names, typing.get_args(annotation)))
    fields = dataclasses.fields(annotation)
    return {field.name for field in fields}.union(*(field_names(field.type) for field in fields))


@pytest.mark.parametrize("result_type", [sb.SelectionResult, sb.BaselineResult, sb.FailureRateResult])
def test_every_result_field_is_described(result_type):
    pages = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert field_names(result_type) - set(re.findall(r"`(\w+)`", pages)) == set()
