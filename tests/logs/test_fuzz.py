"""Damaged files raise nothing but ChronocError."""

import gzip
import os
import random

import pytest

from chronoc import ChronocError, read_log

ROUNDS = int(os.environ.get("CHRONOC_FUZZ_ROUNDS", 50))
XES = (
    '<?xml version="1.0" encoding="UTF-8"?>\n<log xmlns="urn:x">\n<trace>\n'
    '<string key="concept:name" value="c"/>\n'
    '<event>\n<string key="concept:name" value="A"/>\n'
    '<date key="time:timestamp" value="2024-01-01T10:00:00.5Z"/>\n'
    '<list key="l">\n<int key="n" value="1"/>\n</list>\n</event>\n</trace>\n</log>\n'
)
SAMPLES = {
    "sets.spmf": "@ITEM=1=a\n1 2|3\n2|4\n3 1|10\n",
    "sequences.spmf": "<0> 1 -1 <2> 1 2 -1 -2\n<1> 3 -1 -2\n",
    "a.xes": XES,
    "a.csv": 'time;event;case;x\n21/03/2024 10:00;A;1;"a;b"\n2024-03-22T10:00:00.123456789;B;2;1,5\n',
    "numbers.csv": "time,event\n1.5,A\n2e3,B\n-4,A\n",
    "a.jsonl": '{"time": 1.5, "event": {"type": "A"}, "x": [1]}\n{"time": 2, "event": {"type": "B"}}\n',
    "a.log": "Dec 31 10:00:00 h p[1]: %A-1-B: x Up\nJan  1 10:00:00 h last message repeated 2 times\n",
}
PIECES = [
    *"<>/|\"'{}[],;:.-+ \n\r\t\0é%&#@^$*",
    "-1",
    "-2",
    "9" * 25,
    "1e999",
    "<event>",
    "</trace>",
    "&x;",
    "null",
]


def damaged(text, rng):
    data = bytearray(text.encode())
    for _ in range(rng.randint(1, 3)):
        at, other = rng.randrange(len(data) + 1), rng.randrange(len(data) + 1)
        lines = data.splitlines(keepends=True) or [b""]
        match rng.randrange(6):
            case 0:
                del data[at : at + rng.randint(1, 12)]
            case 1:
                data[at : at + 1] = rng.randbytes(1)
            case 2:
                data[at:at] = data[other : other + 30]
            case 3:
                lines[rng.randrange(len(lines))] = rng.choice([b"", *lines])
                data = bytearray().join(lines)
            case _:
                data[at : at + rng.randrange(2)] = rng.choice(PIECES).encode()
    return gzip.compress(data)[: rng.choice([None, -5])] if rng.random() < 0.05 else bytes(data)


@pytest.mark.parametrize("name", SAMPLES)
def test_damaged_files(saved, name):
    assert len(read_log(saved(SAMPLES[name], name)))
    refused = 0
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        data = damaged(SAMPLES[name], rng)
        try:
            read_log(saved(data, name), skip_bad_rows=rng.random() < 0.5).to_frame()
        except ChronocError:
            refused += 1
        except BaseException as error:
            pytest.fail(f"{data!r} raised {error!r}")
    assert 0 < refused < ROUNDS
