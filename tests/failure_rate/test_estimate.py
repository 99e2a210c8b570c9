"""What the estimate and its ranges say, on logs whose truth is known."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from decision_logs import ROLES, estimate, estimate_scored, lending_log, true_rate

import selbias_checks as sb
from selbias_checks.failure_rate.fit.engines import laplace
from selbias_checks.failure_rate.log.cases import Cases
from selbias_checks.failure_rate.log.policies import policies_for
from selbias_checks.failure_rate.options import FailureRateOptions
from selbias_checks.failure_rate.rates import bounds

LOG = lending_log(8000)


@pytest.fixture(scope="module")
def result():
    return estimate(LOG, group_by="region")


@pytest.fixture(scope="module")
def scored():
    return estimate_scored(LOG, acceptance_rate=0.62)


@pytest.mark.parametrize("rho", [-0.6, 0.0, 0.9])
def test_it_recovers_the_rate_and_the_hidden_selection(rho):
    log = lending_log(30_000, rho=rho)
    found = estimate(log, skill_spread=0)
    assert found.estimate == pytest.approx(true_rate(log), abs=0.015)
    assert found.hidden_selection == pytest.approx(rho, abs=0.1)
    assert found.fit.converged
    assert found.rows.used == 30_000 > laplace.PILOT_ROWS


@pytest.mark.parametrize("officers", [1, 12])
def test_intervals_cover_at_their_level_when_the_model_holds(officers):
    rhos = np.linspace(0, 0.9, 16)
    logs = [lending_log(600, officers, rho, seed=seed) for seed, rho in enumerate(rhos)]
    covered = [(found := estimate(log)).interval[0] <= true_rate(log) <= found.interval[1] for log in logs]
    assert sum(covered) >= 11  # 14.4 expected; fewer than 11 has probability 0.003.


def test_the_model_free_figures_are_plain_counts(result):
    chosen = LOG[LOG.policy]
    failures, unknown = chosen.default.sum(), chosen.default.isna().sum()
    assert result.worst_case == pytest.approx((failures / 8000, (failures + unknown) / 8000))
    assert result.per_accepted.naive == pytest.approx(chosen.default.mean())
    assert result.naive == pytest.approx(chosen.default.mean() * LOG.policy.mean())
    assert result.per_accepted.estimate == pytest.approx(result.estimate / LOG.policy.mean())
    assert result.imputed_share == pytest.approx(1 - failures / 8000 / result.estimate)
    assert result.contraction is None
    assert result.curve == ()
    assert result.warnings == ()


def test_the_labelled_rows_alone_mislead_and_the_ranges_do_not(result):
    assert result.naive < true_rate(LOG) - 0.03
    assert (
        result.worst_case[0]
        < result.lenient_bounds[0]
        < true_rate(LOG)
        < result.lenient_bounds[1]
        < result.worst_case[1]
    )


def test_imputed_outcomes_keep_the_known_ones_and_add_up_to_the_estimate():
    log = LOG.set_axis([f"loan {i}" for i in range(8000)])
    found = estimate(log)
    outcomes = found.imputed_outcomes
    assert outcomes.index.equals(log.index)
    assert outcomes[log.approved].equals(log.default[log.approved])
    assert outcomes[~log.approved].between(0, 1).all()
    assert outcomes[~log.approved].corr(log.would_default[~log.approved]) > 0.2
    assert (outcomes * log.policy).mean() == pytest.approx(found.estimate)


def test_segments_add_up_and_leave_the_whole_unchanged(result):
    assert result.interval == estimate(LOG).interval
    assert sum(group.estimate * group.cases for group in result.groups) == pytest.approx(result.estimate * 8000)
    for group in result.groups:
        own = LOG[LOG.region == group.name.removeprefix("region=")]
        assert group.cases == len(own)
        assert group.estimate == pytest.approx(true_rate(own), abs=0.03)
        assert np.ptp(group.interval) > np.ptp(result.interval) * 0.9


def test_one_fit_gives_the_whole_curve(scored):
    assert [point.acceptance_rate for point in scored.curve] == pytest.approx(sorted([*np.arange(1, 21) / 20, 0.62]))
    assert (np.diff([point.estimate for point in scored.curve]) > 0).all()
    for point in scored.curve:
        truth = true_rate(LOG.assign(policy=LOG.debt.rank() <= round(8000 * point.acceptance_rate)))
        assert point.estimate == pytest.approx(truth, abs=0.03)
        assert point.worst_case[0] <= truth <= point.worst_case[1]


def test_a_score_agrees_with_the_decisions_it_makes(scored):
    decided = estimate(LOG.assign(policy=LOG.debt.rank() <= 4960))
    assert scored.worst_case == pytest.approx(decided.worst_case)
    assert scored.interval == pytest.approx(decided.interval, abs=0.002)


def test_contraction_is_given_up_to_the_most_lenient_decision_makers_rate(scored):
    own = LOG[LOG.officer == LOG.groupby("officer").approved.mean().idxmax()]
    kept = own[own.approved].nsmallest(round(0.62 * len(own)), "debt")
    assert scored.contraction == pytest.approx(0.62 * kept.default.mean())
    assert all((point.contraction is None) == (point.acceptance_rate > own.approved.mean()) for point in scored.curve)


@pytest.mark.parametrize("seed", range(20))
def test_every_policy_on_the_curve_fills_its_quota_whatever_the_ties(seed):
    rng = np.random.default_rng(seed)
    risk = rng.integers(rng.integers(1, 30), size=100).astype(float)
    policies = policies_for(risk, FailureRateOptions(**ROLES | {"policy": None}, risk_score="s", acceptance_rate=0.29))
    assert policies.totals(np.ones(100)) == pytest.approx(sorted([*range(5, 101, 5), 29]))
    by_score = pd.Series(policies.accepts).groupby(risk)
    assert (by_score.nunique() == 1).all()
    assert by_score.first().is_monotonic_decreasing


def test_decision_makers_who_were_only_lucky_do_not_narrow_the_lenient_bounds():
    rng = np.random.default_rng(0)
    accepted = rng.random(6000) < 0.5
    cases = Cases(np.ones((6000, 1)), np.arange(6000) // 4, 1500, accepted, accepted, accepted)
    assert accepted[bounds.lenient_weights(cases, np.zeros(6000, dtype=int)) > 0].mean() == pytest.approx(0.5, abs=0.05)


def test_a_policy_that_knows_more_than_the_features_is_not_taken_for_an_average_one():
    log = LOG.assign(policy=LOG.debt > 0, noise=np.random.default_rng(1).normal(size=8000))
    found = estimate(log, features=["noise"])
    assert (found.optimism < 0, "policy_beyond_features" in found.warnings) == (True, False)
    assert found.estimate == pytest.approx(true_rate(log), abs=0.03)


@pytest.mark.parametrize(
    ("log", "warning"),
    [
        (lending_log(officers=1), "weak_identification"),
        (lending_log(leniency=0), "weak_identification"),
        (LOG.assign(officer=LOG.officer + 12 * (LOG.debt > 1)), "nonrandom_assignment"),
        (LOG.assign(approved=LOG.approved & (LOG.region != "west")), "extrapolation"),
    ],
)
def test_weak_designs_are_named(log, warning):
    assert warning in estimate(log, features=["debt", "region"]).warnings


def test_leniency_f_is_that_of_least_squares(result):
    def squares(*columns):
        return np.linalg.lstsq(np.column_stack([LOG.debt, *columns]), LOG.approved.astype(float))[1][0]

    pooled, within = squares(np.ones(8000)), squares(pd.get_dummies(LOG.officer))
    assert result.leniency_f == pytest.approx((pooled - within) / 11 / (within / (8000 - 13)))


def test_row_order_frame_library_and_threads_change_nothing():
    log = lending_log(600).assign(debt=lambda frame: frame.debt.round()).drop(columns="would_default")
    tables = [log, log.sample(frac=1, random_state=0), log.sort_values("approved"), pl.from_pandas(log)]
    tables += [pl.from_pandas(log).lazy(), pa.Table.from_pandas(log)]
    with ThreadPoolExecutor(3) as pool:
        stored = list(
            pool.map(
                lambda t: estimate_scored(
                    t, features=["debt", "region"], group_by="region", model="flexible"
                ).to_dict(),
                tables,
            )
        )
    assert all(other == stored[0] for other in stored[1:])


@pytest.mark.parametrize("unit", [1e300, 1e-300])
def test_units_change_nothing(result, unit):
    assert estimate(LOG.assign(debt=LOG.debt * unit)).interval == pytest.approx(result.interval, abs=1e-6)


def test_the_stored_form_stays_small_and_opens_again():
    names = pd.Series(np.arange(8000) % 900).map(lambda i: f"{i} {'long name ' * 30}")
    found = estimate_scored(LOG.assign(officer=names, region=names), group_by="region", threshold=0.3)
    stored = json.dumps(found.to_dict(), allow_nan=False)
    assert len(stored) < 100_000
    assert len(found.groups) == found.group_count == found.decision_maker_count == 900
    assert sb.FailureRateResult.from_dict(json.loads(stored)).curve == found.curve
