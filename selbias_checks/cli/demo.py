"""The checks on real data that the libraries ship.

matplotlib has share prices from Yahoo Finance, and scikit-learn the diabetes study of Efron, Hastie, Johnstone and
Tibshirani (2004).
"""

import tempfile
import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.cbook import get_sample_data
from sklearn.datasets import load_diabetes

from selbias_checks.cli import output
from selbias_checks.failure_rate.estimate import estimate_failure_rate
from selbias_checks.new_selection.detect import detect_new_selection_bias
from selbias_checks.results import Result
from selbias_checks.selection.detect import detect_selection_bias
from selbias_checks.wording import percent

_WIDTH = 80


def run_demo() -> None:
    """Print a few lines of each report, and write the whole pages into a new temporary folder."""
    folder = Path(tempfile.mkdtemp(prefix="selbias-demo-"))
    history = _show_history()
    patients = load_diabetes(as_frame=True, scaled=False).frame.rename(
        columns={"bp": "blood_pressure", "s5": "log_triglycerides", "s6": "glucose", "target": "progression"}
    )
    results = {
        "history": history,
        "upstream": _show_upstream(patients),
        "one-table": _show_selection(patients),
        "failure-rate": _show_failure_rate(patients),
    }
    _heading("The full reports:")
    for name, result in results.items():
        (page := folder / f"{name}.html").write_text(result.to_html(), encoding="utf-8")
        output.write_plain(str(page))
    _say("\nNow try a table of your own:\nselbias backtest FILE --batch-by created_at --every day")


def _show_history() -> Result:
    wide = pd.read_csv(str(get_sample_data("Stocks.csv", asfileobj=False)), comment="#", parse_dates=["Date"])
    prices = wide.melt("Date", var_name="ticker", value_name="price").dropna()
    change = prices.groupby("ticker")["price"].pct_change().round(3)
    returns = pd.DataFrame({"year": prices["Date"].dt.year, "ticker": prices["ticker"], "change": change})
    returns = returns.dropna().query("year <= 2021")  # The last whole year.
    _heading(
        f"1. A table against its own history. The data: {len(returns):,} real monthly changes in share prices (Yahoo "
        "Finance, as shipped with matplotlib), with a batch for each year. First the newest year, untouched."
    )
    _say_verdict(detect_new_selection_bias(returns, batch_by="year"))
    _say("\nNow this demo drops that year's rows for AAPL and MSFT, as a broken feed would.\n")
    broken = returns.query("year < 2021 or ticker not in ('AAPL', 'MSFT')")
    return _say_verdict(detect_new_selection_bias(broken, batch_by="year"))


def _show_upstream(patients: pd.DataFrame) -> Result:
    _heading(
        f"2. A training set against its source. The data from here on: {len(patients)} real diabetes patients (Efron "
        "et al., 2004, as shipped with scikit-learn). This demo drops those with sex = 2 and age >= 55, and then "
        "standardises every column. The check matches the two tables by key."
    )
    kept = patients.query("sex != 2 or age < 55")
    training = ((kept - kept.mean()) / kept.std()).reset_index(names="id")
    return _say_verdict(detect_new_selection_bias(training, upstream=patients.reset_index(names="id"), key="id"))


def _show_selection(patients: pd.DataFrame) -> Result:
    columns = ["age", "blood_pressure", "glucose"]
    _heading("3. One table, with nothing to compare it with. First the patients, untouched.")
    with output.progress() as progress:
        untouched = detect_selection_bias(patients, columns, progress=progress)
    _say_verdict(untouched)

    kept = patients.query("blood_pressure + glucose <= 190")
    _say(
        "\nNow this demo keeps the rows with blood_pressure + glucose <= 190 and drops the other "
        f"{percent(1 - len(kept) / len(patients))}. The check sees only what is left.\n"
    )
    with output.progress() as progress:
        cut = detect_selection_bias(kept, columns, progress=progress)
    return _say_verdict(cut)


def _show_failure_rate(patients: pd.DataFrame) -> Result:
    log, worsened = _simulate_log(patients)
    _heading(
        "4. How often would a policy fail? The patients and their outcomes are real; the decisions are "
        "simulated. Six clinicians, strict to lenient, send patients to home care, and only then is a bad year "
        "(progression above 180) recorded. They saw signs that the log lacks. A new rule would send the 90% with the "
        "lowest bmi. Would fewer than 15% of all patients then be sent home and have a bad year?"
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
    _say_verdict(result)
    truth = (worsened & (log["bmi"].rank(pct=True) <= 0.9)).mean()
    _say(f"\nThe true rate, from the outcomes that this demo hid: {percent(truth)}.")
    return result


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


def _heading(text: str) -> None:
    _say(f"\n{'-' * _WIDTH}\n{text}\n")


def _say_verdict(result: Result) -> Result:
    _say(f"{result.verdict.upper()}  {result.reason}")
    return result


def _say(text: str) -> None:
    output.write("\n".join(textwrap.fill(line, _WIDTH) for line in text.split("\n")))
