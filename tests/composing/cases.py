"""Seeded sets of chronicles that use each other and their neighbours, and logs for them."""

from dataclasses import replace
from fractions import Fraction
from itertools import combinations

import polars as pl

from chronoc.model import Comparison, Condition, Interval, Selector, Spec
from tests.random_cases import random_chronicle

SELECTIONS = ["disjoint", "first", "all"]


def random_set(random, parts=True, neighbours=False, bounded=True):
    """A spec whose last chronicle, the only one reported, may use those before it."""
    chronicles = {}
    for level in range(random.choice([2, 2, 3]) if parts else 1):
        one = random_chronicle(random, types="AB", bounded=bounded)
        while len(one.events) > 2 + (not parts) or not one.network.consistent:
            one = random_chronicle(random, types="AB", bounded=bounded)
        slots = [*one.events, *one.counts]
        for place in {random.randrange(len(slots)), random.randrange(len(slots))} if level else ():
            name = random.choice([f"c{level - 1}", *chronicles])
            short = (Condition("duration", range=Interval(None, Fraction(2))),) * (random.random() < 0.2)
            slots[place] = replace(slots[place], selector=Selector((), short, chronicle=name))
        if level and not chronicles[f"c{level - 1}"].same:
            one = replace(one, same=(), compare=())
        if random.random() < 0.1:
            place = random.randrange(len(slots))
            slots[place] = replace(slots[place], selector=Selector((), excepted=("A",)))
        home = random.randrange(len(one.events))
        for place, slot in enumerate(slots):
            if neighbours and place != home and random.random() < 0.7:
                slots[place] = replace(slot, selector=replace(slot.selector, at_neighbour=True))
                if getattr(slot, "distinct", None):
                    slots[place] = replace(slots[place], distinct="neighbour:id")
        events, counts = tuple(slots[: len(one.events)]), tuple(slots[len(one.events) :])
        if len(away := [event.name for event in events if event.selector.at_neighbour]) == 2:
            tie = Comparison(away[0], "neighbour:id", random.choice(["==", "!="]), away[1], "neighbour:id")
            one = replace(one, compare=(tie,))
        throttle = Fraction(random.randint(1, 4)) if random.random() < 0.15 else None
        one = replace(one, name=f"c{level}", events=events, counts=counts, throttle=throttle, internal=True)
        chronicles[one.name] = one
    return Spec({**chronicles, one.name: replace(one, internal=False)})


def random_rows(random, size=30, sequences="st", span=25):
    return [
        {
            "sequence": random.choice(sequences),
            "time": random.randint(0, span),
            "event": random.choice("AB"),
            "host": random.choice(["h1", "h1", "h1", "h2", None]),
            "level": random.choice(["1", "2", "3", "3", None]),
        }
        for _ in range(size)
    ]


def random_links(random, sequences):
    pairs = list(combinations(sequences, 2))
    return [pairs[0], *(pair for pair in pairs[1:] if random.random() < 0.5)]


def frame_of(links):
    return pl.DataFrame(links, schema=["device", "neighbour"], orient="row")


def random_case(random, kind, size=30, bounded=True):
    """A spec, rows, links, and the options that give the links. `kind` is parts, neighbours or both."""
    spec = random_set(random, kind != "neighbours", kind != "parts", bounded)
    sequences = "st"[: random.randint(1, 2)] if kind == "parts" else "stuv"[: random.randint(2, 4)]
    rows = random_rows(random, size, sequences, span=size * 3 // (2 * len(sequences)))
    links = [] if kind == "parts" else random_links(random, sequences)
    return spec, rows, links, {"topology": frame_of(links)} if links else {}
