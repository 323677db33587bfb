"""Nothing overlaps and nothing is cut off, going by what Matplotlib itself measures."""

from itertools import combinations, pairwise
from pathlib import Path
from random import Random

import matplotlib
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch, PathPatch

import chronoc
from tests.random_cases import log_of, random_chronicle, random_rows


@matplotlib.rc_context({"text.hinting": "no_hinting"})
def assert_legible(figure):
    figure.set_dpi(144)
    FigureCanvasAgg(figure).draw()
    axes = [inner for ax in figure.axes for inner in (ax, *ax.child_axes)]
    texts = [text for ax in axes for text in ax.texts]
    texts += [label for ax in axes if ax.axison for label in ax.get_xticklabels()]
    texts += [label for ax in axes if ax.axison and ax.yaxis.get_visible() for label in ax.get_yticklabels()]
    extents = [(text.get_text(), text.get_window_extent().padded(-1)) for text in texts]
    assert extents
    assert extents
    assert [name for name, box in extents if figure.bbox.count_contains(box.corners()) < 4] == []
    assert [(a, b) for (a, one), (b, other) in combinations(extents, 2) if one.overlaps(other)] == []
    for patch in (patch for ax in axes if not ax.axison for patch in ax.patches):
        if isinstance(patch, FancyBboxPatch | PathPatch):
            outline = patch.get_path().transformed(patch.get_transform())
            points = [
                point for curve, _ in outline.iter_bezier() for point in curve([n / 40 for n in range(41)])
            ]
            assert [name for name, box in extents if box.count_contains(points)] == []
            assert figure.bbox.count_contains(points) == len(points)


def test_long_names_and_the_whole_language():
    figure = chronoc.show(Path(__file__).with_name("long_names.yaml")).figure()
    assert_legible(figure)
    assert figure.get_figwidth() * 72 < 1000, "the ten events continue on further rows"


def test_an_arrow_to_a_far_row_names_its_end_instead_of_winding_there():
    names = [f"event_{n}_with_a_rather_long_name" for n in range(10)]
    bounds = [f"{a} -> {b} in [1, 5]" for a, b in pairwise(names)]
    bounds += [f"{names[0]} -> {names[9]}", f"{names[8]} -> {names[1]} in [-30, -1]"]
    figure = chronoc.show(
        chronoc.chronicle("c", dict(zip(names, "ABCDEFGHIJ", strict=True)), bounds)
    ).figure()
    assert_legible(figure)
    assert {f"to {names[9]}", f"from {names[8]}"} <= {text.get_text() for text in figure.axes[0].texts}


def test_a_bound_on_every_pair():
    bounds = [f"{a} -> {b} in [1, {number + 20}]" for number, (a, b) in enumerate(combinations("abcdefg", 2))]
    assert_legible(
        chronoc.show(chronoc.chronicle("dense", {name: name for name in "abcdefg"}, bounds)).figure()
    )


def test_names_longer_than_a_page_and_extreme_bounds():
    long = "a very long name " * 20 + "x" * 200
    bounds = ["a -> b in [1e18, 1e18]", "a -> b in [-1e30, 1e30]", "a -> a in [0, 1]"]
    chronicle = chronoc.chronicle(long[:300], {"a": long, "b": "B"}, bounds, description=long)
    assert_legible(chronoc.show(chronicle, [(0, long), (10**18, "B")]).figure())


@pytest.mark.parametrize("seed", range(6))
def test_random_chronicles_in_random_logs(seed):
    random = Random(seed)
    spec, log = chronoc.Spec({"random": random_chronicle(random)}), log_of(random_rows(random, size=40))
    assert_legible(chronoc.show(spec, log).figure())


def test_sepsis(data):
    events = {
        "registration": "ER Registration",
        "triage": "ER Sepsis Triage",
        "antibiotics": "IV Antibiotics",
    }
    sla = chronoc.chronicle("sla", events, ["registration -> triage", "triage -> antibiotics in [0s, 1h]"])
    picture = chronoc.show(sla, data / "sepsis/sepsis.csv", view=["graph", "delays", "miss"], only="AA")
    assert picture.parts[2].inside == 342
    assert_legible(picture.figure())


def test_telecom_alarms(data):
    alarms = chronoc.chronicle(
        "alarms", {"a": "11", "b": "1", "c": "14"}, ["a -> b in [0, 60]", "b -> c in [1, 300]"]
    )
    columns = {"event": "alarm_id", "sequence": "device_id", "time": "start_timestamp"}
    assert_legible(chronoc.show(alarms, data / "telecom-alarms/wireless.csv", **columns).figure())


def test_on_a_users_axes(network):
    figure = Figure(figsize=(13, 8))
    (graph, delays), (match, several) = figure.subplots(2, 2)
    views = ["graph", "delays", "match"]
    picture = chronoc.show(*network, chronicle="data_loss", view=views, ax=several)
    picture[:2].plot([graph, delays])
    assert picture[-1].plot(match) is match
    assert delays.get_xlim() == pytest.approx((-2, 7), abs=0.5), "the axis is in seconds"
    assert len(several.child_axes) == len(picture)
    assert_legible(figure)
    with pytest.raises(chronoc.OptionError, match="Give 1 axes or 4, not 2"):
        picture.plot([graph, delays])


def test_a_tight_layout_makes_room_for_the_labels(network):
    figure = Figure(figsize=(10, 3))
    picture = chronoc.show(*network, chronicle="data_loss", view=["delays", "match"])
    picture[1:].plot(figure.subplots(1, 2))
    figure.tight_layout()
    assert_legible(figure)


def test_a_graph_too_tangled_is_refused_but_has_its_text():
    names = [f"e{n}" for n in range(40)]
    picture = chronoc.show(
        chronoc.chronicle("c", {n: n for n in names}, [f"{a} -> {b}" for a, b in combinations(names, 2)])
    )
    with pytest.raises(chronoc.LimitError, match="as text, or as DOT"):
        picture.to_text("svg")
    assert picture.to_text().count("▶") == 780
