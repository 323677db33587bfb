"""However a stream is cut, its batches hold the events of the whole file."""

import random

import pytest

from chronoc import read_log
from chronoc.logs.batches import BatchReader

STREAMS = {
    "csv": b'Export\ntime;event;note\n13/02/2024;A;"two\nlines"\nsoon;B;x\n01/03/2024;C;x\n\n02/03/2024;A;',
    "jsonl": b'{"time":1,"event":"A","case":1}\n{"time":2}\nx\n{"time":3.5,"event":"B","case":2}\n',
    "syslog": b"Dec 31 23:00:00 h p[1]: x\nDec 31 23:00:01 k q: y\n"
    b"Jan  1 00:00:00 h last message repeated 2 times",
}


@pytest.mark.parametrize("kind", STREAMS)
def test_batches_add_up_to_the_file(saved, events, kind):
    def numbered(log):
        return list(zip(log.rows if log.rows is not None else range(len(log)), events(log), strict=True))

    data, rng = STREAMS[kind], random.Random(3)
    whole = numbered(read_log(saved(data, "stdin"), skip_bad_rows=True))
    assert len(whole) > 1
    for _ in range(5):
        cuts = sorted(rng.sample(range(len(data)), 4))
        reader = BatchReader({"skip_bad_rows": True})
        logs = [reader.feed(data[start:end]) for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
        assert [event for log in (*logs, reader.finish()) if log for event in numbered(log)] == whole
