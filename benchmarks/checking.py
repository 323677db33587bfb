"""Time `check` on seeded sets of chronicles, and count what stays unknown: python -m benchmarks.checking"""

import random
import tempfile
import time
from collections import Counter
from pathlib import Path

import chronoc
from benchmarks.timing import header, row


def cpu_seconds(work):
    began = time.perf_counter()
    answer = work()
    return f"{time.perf_counter() - began:.2f} s", answer


def random_chronicle(rng, types, weights=None, most=7):
    """A tree of bounds over 2 to `most` events."""
    chosen = rng.choices(types, weights, k=rng.randint(2, most))
    constraints = []
    for event in range(1, len(chosen)):
        low = rng.randint(-10, 40)
        constraints.append(f"e{rng.randrange(event)} -> e{event} in [{low}, {low + rng.randint(1, 60)}]")
    return {"events": {f"e{place}": name for place, name in enumerate(chosen)}, "constraints": constraints}


def plain_set(size, types, zipf=False):
    rng, names = random.Random(size), [f"T{number}" for number in range(types)]
    weights = [1 / rank if zipf else 1 for rank in range(1, types + 1)]
    return {"chronicles": {f"c{number}": random_chronicle(rng, names, weights) for number in range(size)}}


def thresholds(own):
    def rule(least, period):
        count = {"type": "FAIL", "from": f"f - {period}", "to": "f", "min": least, "own": own}
        return {"events": {"f": "FAIL"}, "same": "user", "count": count}

    return {"chronicles": {f"c{n}": rule(n, 12 * n) for n in (5, 20, 100)}}


def on_one_trigger(rules):
    """Rules that signal rival states, and are expected to be a partition."""
    named = {
        f"c{number}": rule
        | {"events": {"t": "T", **rule.get("events", {})}, "trigger": "t", "signals": f"s{number}"}
        for number, rule in enumerate(rules)
    }
    return {"chronicles": named, "expect": [{"partition": list(named)}]}


def by_first_reply():
    first = {"events": {"b": "B"}, "absent": {"type": "B", "after": "t", "before": "b"}, "same": "id"}
    none = {"absent": {"type": "B", "after": "t", "to": "t + 19"}, "same": "id"}
    return on_one_trigger([*(first | {"constraints": f"t -> b in ({n}, {n + 1}]"} for n in range(19)), none])


def by_count():
    limits = [*({"min": n, "max": n} for n in range(19)), {"min": 19}]
    return on_one_trigger({"count": {"type": "X", "after": "t", "to": "t + 60", **one}} for one in limits)


SETS = {
    "10,000 plain chronicles, 300 types": lambda: plain_set(10_000, 300),
    "1,000 plain chronicles, 30 types": lambda: plain_set(1000, 30),
    "1,000 plain chronicles, 30 Zipf types": lambda: plain_set(1000, 30, zipf=True),
    "thresholds of 5, 20 and 100": lambda: thresholds(own=False),
    "the same, with `own`": lambda: thresholds(own=True),
    "a partition of 20 rules, by the first reply": by_first_reply,
    "a partition of 20 rules, by a count": by_count,
}


def period(rng, **keys):
    return {"from": "e0", "to": f"e0 + {rng.randint(10, 60)}", **keys}


def with_event(body, **selector):
    """The chronicle with these keys on its first event."""
    kept = {} if {"except", "chronicle"} & selector.keys() else {"type": body["events"]["e0"]}
    return {"events": body["events"] | {"e0": kept | selector}}


def subnet(rng):
    return {"subnet": rng.choice(["192.0.2.0/24", "192.0.2.0/25", "192.0.2.128/26", "198.51.100.0/24"])}


LANGUAGE = {
    "bounds alone": lambda rng, body: {},
    "`where`, `same`": lambda rng, body: (
        with_event(body, where={"n": {"min": rng.randint(1, 5)}}) | {"same": "host"}
    ),
    "absences": lambda rng, body: {"absent": period(rng, type=rng.choice("ABX"))},
    "counts, `own`": lambda rng, body: {
        "count": period(rng, type=rng.choice("AX"), min=rng.randint(2, 4), own=rng.random() < 0.5)
    },
    "`except`": lambda rng, body: {"absent": period(rng, **{"except": ["A", "B", rng.choice("XY")]})},
    "`sum`": lambda rng, body: {"count": period(rng, type="X", sum="n", min=rng.randint(1, 9) * 100)},
    "arithmetic": lambda rng, body: {"compare": f"e1.n >= {rng.choice('112')} * e0.n + {rng.randint(0, 9)}"},
    "`subnet`, `not`": lambda rng, body: with_event(
        body, where={"ip": rng.choice([subnet(rng), {"not": subnet(rng)}])}
    ),
    "`matches`": lambda rng, body: with_event(
        body, where={"text": {"matches": rng.choice(["^a", "ab", "b$"])}}
    ),
    "`throttle`": lambda rng, body: {"throttle": rng.randint(10, 60)},
    "`case:`, `lower:`": lambda rng, body: {"same": rng.choice(["user", "lower:user", "case:user"])},
    "`date:`": lambda rng, body: (
        with_event(body, where={"date:hour": {"min": rng.randint(6, 12)}})
        | {"constraints": [one.replace(",", "s,").replace("]", "s]") for one in body["constraints"]]}
    ),
    "`at: neighbour`": lambda rng, body: with_event(body, at="neighbour"),
    "`chronicle:`": lambda rng, body: with_event(body, chronicle="part"),
}


def language_set(keys_of, size=12):
    """Chronicles over two types, so that many pairs need a proof. Three in four use the keys."""
    rng = random.Random(0)
    bodies = [random_chronicle(rng, "AB", most=3) for _ in range(size)]
    everywhere = keys_of is LANGUAGE["`date:`"]  # one set cannot mix durations and bare numbers
    chronicles = {
        f"c{n}": body | (keys_of(rng, body) if n % 4 or everywhere else {}) for n, body in enumerate(bodies)
    }
    part = {"part": {"events": {"a": "A", "b": "B"}, "constraints": "a -> b in (0, 30]"}}
    return {"chronicles": chronicles | (part if keys_of is LANGUAGE["`chronicle:`"] else {})}


def verdicts_of(result):
    return Counter(relation.verdict for relation in result.verdicts.relations.values())


def main():
    chronoc.check(by_count() | {"expect": []})  # loads the kernels and the solver
    header("Set", "Pairs to decide", "Implies", "Overlaps", "Unknown", "Loading", "Checking")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "set.yaml")
        for title, make in SETS.items():
            path.write_text(chronoc.dump(chronoc.load(make())))
            loading, spec = cpu_seconds(lambda: chronoc.load(path))
            checking, result = cpu_seconds(lambda spec=spec: chronoc.check(spec))
            verdicts = verdicts_of(result)
            counts = (verdicts.total(), verdicts["implies"], verdicts["overlaps"], result.verdicts.unknown)
            row(title, *(f"{count:,}" for count in counts), loading, checking)
    print()
    header("Part of the language", "Pairs to decide", "Unknown", "Share", "Checking")
    for title, keys_of in LANGUAGE.items():
        checking, result = cpu_seconds(lambda keys_of=keys_of: chronoc.check(language_set(keys_of)))
        verdicts = verdicts_of(result)
        row(
            title,
            verdicts.total(),
            verdicts["unknown"],
            f"{verdicts['unknown'] / verdicts.total():.0%}",
            checking,
        )


if __name__ == "__main__":
    main()
