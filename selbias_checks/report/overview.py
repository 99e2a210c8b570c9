"""Several checks on one page, with those that need attention first."""

from collections.abc import Sequence

import jinja2

from selbias_checks.report.html import fragment
from selbias_checks.results import Result

_ORDER = ("fail", "error", "inconclusive", "pass")

_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{{ title }}: {{ summary }}</title>
<link rel="icon" href="data:,">
<style>
body { max-width: 62rem; margin: 1.5rem auto; padding: 0 0.5rem; font: 15px/1.5 system-ui, sans-serif; color: #1c2127; }
main > details, main > div { border-top: 1px solid #dde1e5; padding: 0.6em 0; overflow-wrap: anywhere; }
summary { cursor: pointer; }
.fail, .error { color: #a83f00; } .inconclusive { color: #705500; } .pass { color: #00664b; }
</style>
</head>
<body>
<main>
<h1>{{ title }}</h1>
<p>{{ summary }}</p>
{% for verdict, name, reason, report in checks %}
{% set line %}<b class="{{ verdict }}">{{ verdict | upper }}</b> <b>{{ name }}</b><br>{{ reason }}{% endset %}
{% if report %}<details><summary>{{ line }}</summary>{{ report | safe }}</details>
{% else %}<div>{{ line }}</div>{% endif %}
{% endfor %}
</main>
</body>
</html>
"""


def overview(title: str, summary: str, outcomes: Sequence[tuple[str, Result | str]]) -> str:
    """A line for each check, which opens to its report. An outcome is a name, with a result or an error's message."""
    checks = [
        ("error", name, found, None) if isinstance(found, str) else (found.verdict, name, found.reason, fragment(found))
        for name, found in outcomes
    ]
    checks.sort(key=lambda check: _ORDER.index(check[0]))
    return jinja2.Template(_PAGE, autoescape=True).render(title=title, summary=summary, checks=checks)
