"""What the tests of the promises share with the script that wrote `tests/stored/0.1.0`.

The script stores files as a user of a release would. Run it with that release installed, and never on a folder that
exists: the point of those files is that today's code did not write them.

    python tests/released.py tests/stored/VERSION
"""

import contextlib
import importlib
import inspect
import json
import sqlite3
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

STORED = Path(__file__).parent / "stored" / "0.1.0"

COLUMNS = ["income", "debt"]
RULE = "income - 2*debt >= -10"
ROLES = {"decision": "approved", "outcome": "defaulted", "failure_value": 1, "features": COLUMNS}
POLICY = {**ROLES, "decision_maker": "officer", "policy": "model_approves", "engine": "laplace"}
SCORED = {**POLICY, "policy": None, "risk_score": "debt", "acceptance_rate": 0.7}

IN_RULES = {"net pay": 1, "age": 30, "accepted": 1, "applied": 2, 'a "b"': 100, "rent": 1}
"""More columns, which the stored file of boundaries names."""

EVERY_SELECTION_OPTION = {
    "columns": ["debt"],
    "method": "exp",
    "alpha": 0.05,
    "known_boundaries": ["debt <= 99", "0 <= debt < 1e3"],
    "group_by": ["region"],
    "min_lost_fraction": 0.1,
    "family": "gamma",
    "max_rows": 500,
    "on_inconclusive": "pass",
    "seed": 3,
}
EVERY_FAILURE_RATE_OPTION = {
    **POLICY,
    "risk_score": None,
    "acceptance_rate": None,
    "accept_value": True,
    "policy_accept_value": True,
    "threshold": 0.6,
    "per": "accepted",
    "require": "data",
    "level": 0.8,
    "link": "probit",
    "group_by": ["region"],
    "max_rows": 5000,
    "on_inconclusive": "pass",
    "seed": 3,
}

FUNCTIONS = [
    "selbias_checks:detect_selection_bias",
    "selbias_checks:estimate_failure_rate",
    "selbias_checks:suggest_known_boundaries",
    "selbias_checks:Boundary",
    "selbias_checks:Boundary.parse",
    "selbias_checks:Boundary.margin",
    "selbias_checks:SelectionResult.from_dict",
    "selbias_checks:SelectionResult.weights",
    "selbias_checks:FailureRateResult.from_dict",
    "selbias_checks.pandera:no_linear_selection_bias",
    "selbias_checks.pandera:decision_failure_rate_below",
    "selbias_checks.report.selection_words:missing_rows",
    "selbias_checks.tables.database:open_table",
    "selbias_expectations:install_store_hook",
]


def applicants(rows=1500):
    rng = np.random.default_rng(0)
    income, debt, hidden, whim, luck = rng.normal(size=(5, rows))
    officer = rng.integers(0, 6, rows)
    risk = 0.6 * debt - 0.6 * income + 0.5 * hidden
    approved = risk + whim < officer / 2 - 0.5
    return pd.DataFrame(
        {
            "income": 60 + 10 * income,
            "debt": 30 + 5 * debt,
            "region": rng.choice(["north", "south"], rows),
            "officer": officer,
            "approved": approved,
            "defaulted": np.where(approved, risk + luck > 0.7, np.nan),
            "model_approves": debt - income < 0.8,
        }
    )


def survey(rows=6000):
    """Customers who were kept by a noisy rule."""
    rng = np.random.default_rng(0)
    customers = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["visits", "spending"])
    return customers[customers.visits + customers.spending + rng.normal(0, 0.5, rows) > -0.5]


def find(name):
    module, _, path = name.partition(":")
    found = importlib.import_module(module)
    for part in path.split("."):
        found = getattr(found, part)
    return found


def parameters(function):
    """Each named parameter: its place if it can be given by position, and its default."""
    return {
        each.name: {
            "position": position if each.kind is each.POSITIONAL_OR_KEYWORD else None,
            "default": "required" if each.default is each.empty else repr(each.default),
        }
        for position, each in enumerate(inspect.signature(function).parameters.values())
        if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
    }


def flags():
    """Each command's flags, with the variable that stands in for each."""
    import typer

    commands = typer.main.get_command(find("selbias_checks.cli.app:app")).commands
    return {
        name: {flag: each.envvar for each in command.params for flag in each.opts if flag.startswith("-")}
        for name, command in commands.items()
    }


def results():
    import selbias_checks as sb

    everyone, rng = applicants(), np.random.default_rng(1)
    cut = everyone.query(RULE)
    three = everyone.assign(rent=rng.normal(20, 4, len(everyone))).query("income - debt - rent >= 2")
    shapes = pd.DataFrame({"amount": rng.gamma(6, 3, 1500), "capped": rng.normal(size=1500).clip(max=1)})
    pending = everyone.assign(defaulted=everyone["defaulted"].mask(rng.random(len(everyone)) < 0.1))
    counted = everyone.query("approved")
    selection, failure_rate = sb.detect_selection_bias, sb.estimate_failure_rate
    return {
        "selection-pass": selection(everyone, COLUMNS),
        "selection-segments": selection(cut.drop(columns="defaulted"), group_by="region"),
        "selection-known": selection(cut, COLUMNS, known_boundaries=[RULE], method="edge"),
        "selection-three-columns": selection(three, [*COLUMNS, "rent"], method="inv"),
        "selection-gamma": selection(shapes.query("amount > 14"), ["amount"], method="exp", family="gamma"),
        "selection-clipping": selection(shapes),
        "selection-noisy": selection(survey(), method="exp"),
        "selection-inconclusive": selection(cut[:5], COLUMNS, on_inconclusive="pass"),
        "failure-rate-pass": failure_rate(everyone, threshold=0.45, **POLICY),
        "failure-rate-scored": failure_rate(pending, threshold=0.02, per="accepted", group_by="region", **SCORED),
        "failure-rate-stan": failure_rate(everyone[:400], threshold=0.45, **POLICY | {"engine": "stan"}),
        "failure-rate-no-threshold": failure_rate(everyone, **POLICY | {"decision_maker": None}),
        "failure-rate-counted": failure_rate(counted, threshold=0.45, **POLICY),
        "failure-rate-empty": failure_rate(everyone[:0], threshold=0.45, **POLICY),
    }


def write_suite(folder):
    import great_expectations as gx
    from great_expectations.expectations.row_conditions import Column
    from selbias_expectations import ExpectDecisionFailureRateBelow, ExpectNoLinearSelectionBias

    expectations = [
        ExpectNoLinearSelectionBias(column_list=COLUMNS, method="exp", row_condition=Column("region") == "north"),
        ExpectNoLinearSelectionBias(**EVERY_SELECTION_OPTION),
        ExpectDecisionFailureRateBelow(threshold={"$PARAMETER": "limit"}, severity="warning", **SCORED),
        ExpectDecisionFailureRateBelow(**EVERY_FAILURE_RATE_OPTION, description="Safe enough", meta={"owner": "risk"}),
    ]
    suite = gx.ExpectationSuite("loans", expectations)
    (folder / "suite.json").write_text(json.dumps(suite.to_json_dict(), indent=1) + "\n")
    batch = gx.get_context(mode="ephemeral").data_sources.pandas_default.read_dataframe(applicants().query(RULE))
    write_json(folder / "validation.json", [batch.validate(expectations[index]).to_json_dict() for index in (0, 3)])


def write_schemas(folder):
    import pandera.pandas as pa

    from selbias_checks.pandera import decision_failure_rate_below, no_linear_selection_bias

    checks = [
        no_linear_selection_bias(COLUMNS, method="exp", name="uncut", title="Uncut", error="Rows were cut"),
        no_linear_selection_bias(**EVERY_SELECTION_OPTION),
        decision_failure_rate_below(0.02, raise_warning=True, **SCORED),
        decision_failure_rate_below(**EVERY_FAILURE_RATE_OPTION),
    ]
    schema = pa.DataFrameSchema({"income": pa.Column(float)}, checks=checks)
    schema.to_yaml(folder / "schema.yaml")
    (folder / "schema.json").write_text(schema.to_json() + "\n")


def write_command_line_files(folder):
    main = find("selbias_checks.cli:main")
    with tempfile.TemporaryDirectory() as scratch, contextlib.closing(sqlite3.connect(f"{scratch}/db")) as database:
        applicants().query(RULE).assign(**IN_RULES).to_sql("loans", database, index=False)
        source = ["--url", f"sqlite:///{scratch}/db", "--table", "loans", "--columns", "income,debt"]
        accepted = ["`net pay` >= 0", "18 <= age < 65", "accepted <= applied", '"a ""b"""/12 - 3*rent > 0']
        with (folder / "known.txt").open("w") as file, contextlib.redirect_stdout(file):
            main(["suggest", *source, *(f"--known-boundaries={rule}" for rule in accepted)])
        main(["check", *source, "--verdict-table", "selbias_verdicts", "--run-id", "released"])
        database.execute("drop table loans")
        (folder / "verdicts.sql").write_text("\n".join(database.iterdump()) + "\n")


def write_json(path, value):
    path.write_text(json.dumps(value, separators=(",", ":")) + "\n")


def write_all(folder):
    (folder / "results").mkdir(parents=True)
    for name, result in results().items():
        write_json(folder / "results" / f"{name}.json", result.to_dict())
    write_suite(folder)
    write_schemas(folder)
    write_command_line_files(folder)
    interface = {"functions": {name: parameters(find(name)) for name in FUNCTIONS}, "flags": flags()}
    write_json(folder / "interface.json", interface)


if __name__ == "__main__":
    write_all(Path(sys.argv[1]))
