"""Plain XES traces are read without the XML parser, and must give exactly what it gives."""

import random

import pytest

from chronoc.errors import LogError
from chronoc.logs.formats import xes
from chronoc.logs.formats.plain_xes import plain_traces

TRACE = '<trace><event><string key="a" value="hidden"/></event></trace>'
UNUSUAL = [
    '<string key="a" value="x &amp; y"/>',
    '<string key="a" value="x\ty"/>',
    "<string key='a' value='x'/>",
    '<string value="x" key="b"/>',
    '<list key="c"><string key="a" value="nested"/></list>',
    "<event/>",
    "\r",
]
BETWEEN_TRACES = [f"<!--{TRACE * 40}-->", f"<![CDATA[{TRACE * 40}]]>", f"<global>{TRACE * 40}</global>"]


def document(rng, encoding):
    def space():
        return rng.choice(["", " ", "\n\t", "\r\n\n"])

    def rarely(choices, rate):
        return rng.choice(choices) if rng.random() < rate else ""

    def cells():
        keys = rng.choices(["a", "b", "c", "", "*", "^a.*$", "concept:name"], k=rng.randrange(4))
        values = ["", " ", "1", "Ã©", "a > b", "it's", "#", "null"]
        plain = (f'{space()}<string key="{key}" value="{rng.choice(values)}"/>' for key in keys)
        return "".join(plain) + rarely(UNUSUAL, 0.01)

    def trace():
        events = "".join(f"{space()}<event>{cells()}</event>{cells()}" for _ in range(rng.randrange(4)))
        return f"{space()}<trace>{cells()}{events}{space()}</trace>{rarely(BETWEEN_TRACES, 0.05)}"

    traces = "".join(trace() for _ in range(30))
    return f'<?xml version="1.0" encoding="{encoding}"?>\n<log>{traces}</log>'.encode(encoding)


class Blocks:
    name = "log.xes"

    def __init__(self, data):
        self.data = data

    def blocks(self):
        return (self.data[start : start + 200] for start in range(0, len(self.data), 200))


def read(data):
    table = xes.read(Blocks(data), None)
    return list(table.frame.to_dict(as_series=False).items()), table.lines.tolist()


@pytest.mark.parametrize("seed", range(4))
def test_plain_traces_give_what_the_parser_gives(seed, monkeypatch):
    data, added, add = (
        document(random.Random(seed), ["UTF-8", "ISO-8859-1"][seed == 3]),
        [],
        xes._XesReader._add_plain,
    )
    monkeypatch.setattr(xes._XesReader, "_add_plain", lambda *arguments: added.append(add(*arguments)))
    fast = read(data)
    assert added or seed == 3
    monkeypatch.setattr(xes, "plain_traces", lambda text, source: None)
    assert fast == read(data)


def test_an_error_after_plain_traces_has_its_line():
    with pytest.raises(LogError, match=r"log\.xes:102: this is not well-formed"):
        read(("<log>\n" + f"{TRACE}\n" * 100 + "<trace></event>").encode())


@pytest.mark.parametrize("value", [b"\xff", b"\x01", b"<", "\uffff".encode()])
def test_what_xml_forbids_is_not_plain(value):
    assert plain_traces(TRACE.encode(), "") is not None
    assert plain_traces(TRACE.encode().replace(b"hidden", value), "") is None
