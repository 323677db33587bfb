from itertools import product

import numpy as np
import pytest

import chronoc
from chronoc.diagnosis.labels import labelled
from chronoc.mining.discriminating import ensemble, scanning
from chronoc.mining.discriminating.bounds import EvidenceScorer, fit_bounds
from chronoc.mining.discriminating.cases import Cases
from chronoc.mining.discriminating.patterns import TreePattern
from chronoc.mining.discriminating.regression import Association, fit_logistic
from chronoc.mining.options import MiningOptions
from chronoc.solving import covering
from tests.naive import discriminating as naive

SEQUENCES, SPAN = 14, 6


def random_cases(seed):
    """So few distinct delays that each has a bin of its own, which makes the scan exact."""
    rng = np.random.default_rng(seed)
    histories = [
        [(rng.choice(["A", "B"]), int(rng.integers(SPAN))) for _ in range(4)] for _ in range(SEQUENCES)
    ]
    rows = [
        {"sequence": n, "time": d, "event": str(t), "label": n % 2}
        for n, h in enumerate(histories)
        for t, d in h
    ]
    cases = Cases(*labelled(chronoc.read_log(rows, since=-3, until=SPAN + 3), "label", []), MiningOptions())
    return histories, cases, EvidenceScorer.of(np.eye(2)[cases.labels])


def score(histories, cases, anchor, type_, low, high, absent):
    matched = np.array([naive.holds(h, anchor, type_, low, high, absent, (-3, SPAN + 2)) for h in histories])
    members = cases.labels == 0
    if matched.sum() < 2 or members[matched].mean() <= 0.5:
        return 0
    cost = TreePattern.of_type(anchor).grown("0", type_, low, high, absent).steps[0].bound_cost
    return max(naive.half_g_statistic(matched, members) - cost, 0)


@pytest.mark.parametrize("seed", range(25))
def test_the_scan_scores_its_interval_rightly_and_misses_no_free_one(seed):
    histories, cases, scorer = random_cases(seed)
    assert sorted(cases.types) == ["A", "B"]
    for anchor in cases.types:
        best = scanning.scan(
            cases.rows(TreePattern.of_type(anchor), "0"), cases.scan_input, scorer.residuals, scorer.rates
        )
        for (place, type_), kind in product(enumerate(cases.types), (scanning.PRESENT, scanning.ABSENT)):
            found, low, high = (column[place, kind, 0] for column in best)
            if found > 0.01:
                assert found == pytest.approx(
                    score(histories, cases, anchor, type_, low, high, kind), abs=0.05
                )
            for ends in [(0, 0), (0, scanning.UNBOUNDED), (1, scanning.UNBOUNDED), (-scanning.UNBOUNDED, -1)]:
                assert found >= score(histories, cases, anchor, type_, *ends, kind) - 0.05


@pytest.mark.parametrize(("seed", "absent"), list(product(range(10), (False, True))))
def test_no_other_upper_bound_beats_the_fitted_one(seed, absent):
    histories, cases, scorer = random_cases(seed)
    pattern = TreePattern.of_type("A").grown("0", "B", 0, 2, absent)
    [step] = fit_bounds(pattern, pattern.steps[0], cases, scorer, 0).steps
    scores = [
        score(histories, cases, "A", "B", step.low, high, absent) for high in (step.high, *range(step.low, 9))
    ]
    assert scores[0] >= max(scores) - 0.05


@pytest.mark.parametrize("seed", range(8))
def test_the_solver_finds_the_best_cover(seed):
    rng = np.random.default_rng(seed)
    members = np.arange(12) < 5
    gains = covering.gains_of(members)
    matched, price = rng.random((6, 12)) < 0.3, round(100 * covering.PRICE * 5)
    chosen = covering.cover(matched, members)
    assert naive.worth_of_cover(matched, gains, price, chosen) == naive.best_worth_of_cover(
        matched, gains, price
    )


@pytest.mark.parametrize("seed", range(5))
def test_weak_features_flag_the_cases_that_the_recogniser_finds(seed):
    _, cases, _ = random_cases(seed)
    for features in (
        ensemble.count_features(cases, MiningOptions()),
        ensemble.pair_features(cases, 2, MiningOptions()),
    ):
        sets = features.sets
        assert len(sets)
        assert sets.tolist() == [cases.matched(features.pattern(at)).tolist() for at in range(len(sets))]
        assert Association.of(sets, cases.labels, 2).evidence == pytest.approx(
            [abs(naive.half_g_statistic(own, cases.labels == 0)) for own in sets], abs=1e-9
        )


def test_weights_equal_scikit_learns():
    linear = pytest.importorskip("sklearn.linear_model")
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 3, 90)
    matched = rng.random((8, 90)) < rng.random((8, 3))[:, labels]
    theirs = linear.LogisticRegression(C=0.5, tol=1e-8).fit(matched.T, labels).predict_proba(matched.T)
    ours = fit_logistic(matched, np.eye(3)[labels], np.ones(8), 2, 0, 300)
    assert ours.probabilities(matched) == pytest.approx(theirs, abs=1e-3)
