"""The delays for which one incident passes for two chronicles."""

from collections.abc import Iterator, Mapping

from chronoc.model import Chronicle, Constraint, Interval, Network, Row
from chronoc.model.network import Edge
from chronoc.solving.checking.matching import bounds_of, period_of
from chronoc.solving.checking.relations import Relation
from chronoc.solving.checking.replay import Embedding, History
from chronoc.solving.checking.verdicts import Verdicts

MAX_ROWS = 100


def shared_delays(verdicts: Verdicts, relation: Relation) -> list[Constraint] | None:
    """The bounds that A gains when its rows are also a match of B, in the way that they are in the witness.

    It is `None` without a witness, or with one of too many different rows.
    """
    history, embedding, spec = relation.both, relation.embedding, verdicts.spec
    if history is None or embedding is None:
        return None
    a, b = spec.chronicles[relation.a], spec.chronicles[relation.b]
    own = tuple(range(len(a.events)))
    taken = dict.fromkeys((*own, *embedding))
    # Equal rows can move together, so one stands for them all.
    others: dict[Row, int] = {row: number for number, row in enumerate(history) if number not in taken}
    places = {number: place for place, number in enumerate((*taken, *others.values()))}
    if len(places) > max(MAX_ROWS, len(own)):
        return None
    edges = [*_keeping(a, own, history, places), *_keeping(b, embedding, history, places)]
    together = bounds_of(
        Network(len(places), edges), len(own), spec.resolution.value if spec.resolution else None
    )
    return [
        Constraint(a.events[i].name, a.events[j].name, interval)
        for (i, j), interval in together.items()
        if interval != verdicts.findings[a.name].bounds[i, j]
    ]


def _keeping(
    chronicle: Chronicle, rows: Embedding, history: History, places: Mapping[int, int]
) -> Iterator[Edge]:
    """Bounds within which a match stays one: its counts lose no row that they need, and gain none."""
    yield from ((places[rows[i]], places[rows[j]], interval) for i, j, interval in chronicle.network.edges)
    for count in chronicle.counts:
        for row in (row for row in places if row not in rows and history[row].type in count.selector.types):
            ends = [(rows[event], interval) for event, _, interval in period_of(chronicle, count, row)]
            passed = [
                (anchor, _beyond(interval))
                for anchor, interval in ends
                if history[row].date - history[anchor].date not in interval
            ]
            kept = passed[: count.max is not None] if passed else ends * (count.min > 0)
            yield from ((places[anchor], places[row], interval) for anchor, interval in kept)


def _beyond(half: Interval) -> Interval:
    """The delays that an interval with one end leaves out."""
    return Interval(half.max, half.min, not half.max_open, not half.min_open)
