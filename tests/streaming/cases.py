"""Short ways to write a chronicle, a stream and its records."""

import json
import re


def spec_of(events="a b", *constraints, **more):
    """Each event has the type of its first letter, in capitals."""
    chronicle = {"events": {name: name[0].upper() for name in events.split()}, **more}
    return {"version": 1, "chronicles": {"c": chronicle | {"constraints": list(constraints)}}}


REPLY = spec_of("a b", "a -> b in [1, 5]")


def saved(path, spec):
    path.write_text(json.dumps(spec))
    return path


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def rows(text):
    """`A0 B3/t` is an A at 0 in the sequence s, then a B at 3 in the sequence t."""
    found = re.findall(r"([A-Z])([-0-9.]+)(?:/(\w+))?", text)
    return [{"time": date, "event": name, "sequence": sequence or "s"} for name, date, sequence in found]


def told(result):
    """Each record as its kind or status, and the dates of its events."""
    return [
        (record.get("status", record["kind"]), *(event["time"] for event in record["events"].values()))
        for record in result.records
    ]


def steps(watcher, *batches):
    """What is told after each batch, and then at the close."""
    return [told(watcher.push(rows(batch))) for batch in batches] + [told(watcher.close())]
