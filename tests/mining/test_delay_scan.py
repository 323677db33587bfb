import numpy as np
import pytest

from chronoc.mining.surprise import delay_scan, links
from tests.naive import surprise as naive

KINDS = 2


def random_case(seed, scale):
    """Anchors with ragged neighbourhoods, and rows of which some follow them."""
    rng = np.random.default_rng(seed)
    groups, dates = rng.integers(3, size=12).astype(np.int32), rng.integers(100 * scale, size=12)
    low, high = -rng.integers(30 * scale, size=12), rng.integers(30 * scale, size=12)
    anchors = delay_scan.Anchors(
        groups, dates, rng.uniform(0.2, 1, 12), low, high, rng.integers(36, size=12, dtype=np.int32)
    )
    groups = np.append(groups, rng.integers(3, size=24)).astype(np.int32)
    dates = np.append(dates + rng.integers(3 * scale, 6 * scale, 12), rng.integers(100 * scale, size=24))
    kinds = np.append(np.zeros(12), rng.integers(-1, KINDS, 24)).astype(np.int32)
    order = np.lexsort((dates, groups))
    sought = delay_scan.SoughtRows(
        groups[order], dates[order], np.arange(36, dtype=np.int32), kinds[order], KINDS
    )
    return anchors, sought, rng.random(36) < 0.1


@pytest.mark.parametrize("seed", range(20))
def test_the_scan_finds_the_best_interval_of_its_bins_and_widths(seed):
    least, most, size = (-384, 383, 3) if seed < 3 else (-12, 11, 1)
    anchors, sought, excluded = random_case(seed, scale=1 if size == 1 else 30)
    query = delay_scan.ScanQuery(least, most, narrow=1, needs_contrast=False)
    found = delay_scan.peaks(anchors, delay_scan.neighbours(sought, anchors, excluded), query)
    searched = most - least + 1
    for kind, (evidence, low, high) in enumerate(found.tolist()):
        around = naive.delays_around(anchors, sought, excluded, kind)
        inside = sum(least <= delay <= most for delays in around for delay in delays)
        every = [
            naive.evidence(anchors, around, start, start + width - 1, searched)
            for width in (delay_scan.WIDTHS * size).tolist()
            for start in range(least, most - width + 2, size)
        ]
        assert evidence == pytest.approx(max(0, *every) if inside > 1 else 0, abs=1e-6)
        if evidence:
            assert evidence == pytest.approx(naive.evidence(anchors, around, low, high, searched), abs=1e-6)


@pytest.mark.parametrize("seed", range(20))
def test_a_floor_hides_no_peak_above_it(seed):
    anchors, sought, excluded = random_case(seed, scale=30)
    around, query = (
        delay_scan.neighbours(sought, anchors, excluded),
        delay_scan.ScanQuery(-384, 383, narrow=1, needs_contrast=False),
    )
    found = delay_scan.peaks(anchors, around, query)[0]
    assert found["evidence"] > 0
    assert delay_scan.peaks(anchors, around, query._replace(floor=0.9 * found["evidence"]))[0] == found


@pytest.mark.parametrize("seed", range(5))
def test_rows_are_located_from_anchors_in_any_order(seed):
    anchors, sought, _ = random_case(seed, scale=1)
    rows = list(zip(sought.groups, sought.dates, strict=True))
    before = [sum(row < key for row in rows) for key in zip(anchors.groups, anchors.dates, strict=True)]
    assert delay_scan.locate(sought, anchors.groups, anchors.dates).tolist() == before


@pytest.mark.parametrize("seed", range(20))
def test_refined_bounds_count_their_hits_and_chance_exactly(seed):
    anchors, sought, excluded = random_case(seed, scale=10)
    sought = sought._replace(kinds=np.where(sought.kinds == 0, 0, -1).astype(np.int32), kind_count=1)
    fit = links.refined(
        anchors, sought, excluded, delay_scan.ScanQuery(-120, 120, narrow=1, needs_contrast=False), (20, 70)
    )
    around = naive.delays_around(anchors, sought, excluded, 0)
    hits, chance, _ = naive.tally(anchors, around, fit.low, fit.high)
    assert (fit.hits, fit.chance) == pytest.approx((hits, chance))
    assert fit.evidence == pytest.approx(naive.evidence(anchors, around, fit.low, fit.high, 241), abs=1e-6)
