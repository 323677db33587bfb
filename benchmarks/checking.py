"""Time `check` on seeded sets of chronicles: python -m benchmarks.checking"""

import random
import tempfile
from collections import Counter
from pathlib import Path

import chronoc
from benchmarks.timing import best_of, command, header, row

TYPES = [f"T{number}" for number in range(30)]


def random_chronicle(rng, weights, rich):
    """A tree of bounds over 2 to 7 events. A `rich` one also has a key, and often an absence or a count."""
    types = rng.choices(TYPES, weights, k=rng.randint(2, 7))
    constraints = []
    for event in range(1, len(types)):
        low = rng.randint(-10, 40)
        constraints.append(f"e{rng.randrange(event)} -> e{event} in [{low}, {low + rng.randint(1, 60)}]")
    body = {"events": {f"e{place}": name for place, name in enumerate(types)}, "constraints": constraints}
    if rich:
        period = {"type": rng.choice(TYPES), "from": "e0", "to": f"e0 + {rng.randint(10, 60)}"}
        body |= {"same": "host"} | rng.choice([{}, {"absent": period}, {"count": period | {"min": 3}}])
    return body


def random_set(size, zipf=False, rich=False):
    rng, weights = random.Random(size), [1 / rank if zipf else 1 for rank in range(1, len(TYPES) + 1)]
    return chronoc.load({"chronicles": {f"c{n}": random_chronicle(rng, weights, rich) for n in range(size)}})


SETS = {
    "20 chronicles": {"size": 20},
    "20, Zipf types": {"size": 20, "zipf": True},
    "20, Zipf types, with keys, absences and counts": {"size": 20, "zipf": True, "rich": True},
    "1,000 chronicles": {"size": 1000},
    "1,000, Zipf types": {"size": 1000, "zipf": True},
    "200, with keys, absences and counts": {"size": 200, "rich": True},
}


def main():
    chronoc.check(random_set(20, zipf=True, rich=True))  # loads the kernels and the solver
    header(
        "Set",
        "Pairs past the types",
        "Implies",
        "Overlaps",
        "Unknown",
        "Loading",
        "Function",
        "Command",
        "Memory",
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "set.yaml")
        for title, shape in SETS.items():
            path.write_text(chronoc.dump(random_set(**shape)))
            loading, spec = best_of(lambda: chronoc.load(path), 1)
            checking, result = best_of(lambda spec=spec: chronoc.check(spec), 1)
            verdicts = Counter(relation.verdict for relation in result.verdicts.relations.values())
            whole, megabytes = command("check", path)
            counts = (verdicts.total(), verdicts["implies"], verdicts["overlaps"], verdicts["unknown"])
            times = (f"{seconds:.2f} s" for seconds in (loading, checking, whole))
            row(title, *(f"{count:,}" for count in counts), *times, f"{megabytes:.0f} MB")


if __name__ == "__main__":
    main()
