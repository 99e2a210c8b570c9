"""The checks on the diabetes study of Efron, Hastie, Johnstone and Tibshirani (2004), which scikit-learn ships."""

import textwrap

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes

from selbias_checks.cli import output
from selbias_checks.failure_rate.estimate import estimate_failure_rate
from selbias_checks.new_selection.detect import detect_new_selection_bias
from selbias_checks.new_selection.history.stored import learn_baseline
from selbias_checks.report.outline import percent
from selbias_checks.selection.detect import detect_selection_bias


def run_demo() -> None:
    patients = load_diabetes(as_frame=True, scaled=False).frame.rename(
        columns={"bp": "blood_pressure", "s5": "log_triglycerides", "s6": "glucose", "target": "progression"}
    )
    _say(f"The data: {len(patients)} real diabetes patients (Efron et al., 2004), as shipped with scikit-learn.")
    _show_selection(patients)
    _show_comparison(patients)
    _show_failure_rate(patients)
    _say("Now try a table of your own: selbias check FILE --html report.html")


def _show_selection(patients: pd.DataFrame) -> None:
    columns = ["age", "blood_pressure", "glucose"]
    _say("1. Selection bias. First, the table untouched.", heading=True)
    with output.progress() as progress:
        untouched = detect_selection_bias(patients, columns, progress=progress)
    _say(f"{untouched.verdict.upper()}  {untouched.reason}")

    kept = patients[patients["blood_pressure"] + patients["glucose"] <= 190]
    _say(
        f"2. Now this demo cuts the table: it keeps the rows with blood_pressure + glucose <= 190 and drops the other "
        f"{percent(1 - len(kept) / len(patients))}. The check sees only what is left.",
        heading=True,
    )
    with output.progress() as progress:
        cut = detect_selection_bias(kept, columns, progress=progress)
    output.write_summary(cut)


def _show_comparison(patients: pd.DataFrame) -> None:
    _say(
        "3. A table against the one that it was built from. This demo drops the patients with sex = 2 and age >= 55, "
        "and the check is given both tables, with all their columns. `selbias compare` can do the same against "
        "earlier batches.",
        heading=True,
    )
    kept = patients[~((patients["sex"] == 2) & (patients["age"] >= 55))]
    output.write_summary(detect_new_selection_bias(kept, learn_baseline(patients, drift=False)))


def _show_failure_rate(patients: pd.DataFrame) -> None:
    log, worsened = _simulate_log(patients)
    _say(
        "4. Failure rate under selective labels. The patients and their outcomes are real; the decisions are "
        "simulated. Six clinicians, strict to lenient, send patients to home care, and only then is a bad year "
        "(progression above 180) recorded. They saw signs that the log lacks. A new rule would send the 90% with the "
        "lowest bmi. Would fewer than 15% of all patients then be sent home and have a bad year?",
        heading=True,
    )
    with output.progress() as progress:
        result = estimate_failure_rate(
            log,
            decision="sent_home",
            outcome="bad_year",
            failure_value=True,
            features=["bmi", "age"],
            decision_maker="clinician",
            risk_score="bmi",
            acceptance_rate=0.9,
            threshold=0.15,
            engine="laplace",
            progress=progress,
        )
    output.write_summary(result)
    truth = (worsened & (log["bmi"].rank(pct=True) <= 0.9)).mean()
    _say(f"\nThe true rate, from the outcomes that this demo hid: {percent(truth)}.")


def _simulate_log(patients: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    """The log that the clinicians would have left, and every patient's real outcome."""
    random = np.random.default_rng(0)
    clinician = random.integers(6, size=len(patients))
    impression = patients["progression"] + random.normal(0, 40, len(patients))
    sent_home = impression.rank(pct=True) <= np.linspace(0.3, 0.9, 6)[clinician]
    worsened = patients["progression"] > 180
    log = patients[["bmi", "age"]].assign(
        clinician=clinician, sent_home=sent_home, bad_year=worsened.astype("boolean").where(sent_home)
    )
    return log, worsened


def _say(text: str, heading: bool = False) -> None:
    rule = f"\n{'-' * 80}\n" if heading else "\n" if text.startswith("\n") else ""
    output.write(rule + textwrap.fill(text.strip(), 80) + ("\n" if heading else ""))
