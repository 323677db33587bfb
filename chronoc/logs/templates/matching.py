"""Fitting messages to templates such as `Failed password for <user> from <address> port <*>`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from chronoc.jit import Int32s, Int64s, inlined_step, kernel, kernel_step
from chronoc.logs.table import computed
from chronoc.model.templates import SLOT

Bytes = NDArray[np.uint8]
_BLOCK = 2**16
"""How many messages are copied out of Polars at once."""
_SPACE, _NEWLINE = 32, 10


class Fits(NamedTuple):
    """For each message, the index of its template or -1, and the text of each named slot."""

    templates: Int32s
    slots: dict[str, pl.Series]


class _Tables(NamedTuple):
    """Templates as arrays, the most specific first.

    Template t is the literals `first_literal[t]:first_literal[t + 1]`, with a slot between each two. Literal
    i is `text[starts[i]:starts[i + 1]]`, and `names[i]` numbers the slot before it, or is -1. A message can
    fit t only if it has a word whose hash is `keys[t]`. `buckets` and `chain` list the templates by that
    hash, and the last bucket has those with no whole word.
    """

    text: Bytes
    starts: Int64s
    first_literal: Int64s
    names: Int64s
    keys: Int64s
    buckets: Int64s
    chain: Int64s


def first_lines(messages: pl.Series) -> pl.Series:
    """The part of each message that templates see: its first line, with single spaces."""
    text = pl.first().fill_null("").str.strip_chars()
    return computed(messages, text.str.replace_all(r"(?s)\s*\n.*|\s{2,}|[^\S ]", " ").str.strip_chars_end())


def blocks(lines: pl.Series) -> Iterator[tuple[pl.Series, Bytes]]:
    """Slices of the `first_lines`, each with its bytes, in which every line ends with a line feed."""
    for start in range(0, len(lines), _BLOCK):
        block = lines.slice(start, _BLOCK)
        yield block, np.frombuffer(block.str.join("\n").cast(pl.Binary).item() + b"\n", np.uint8)


def fit(lines: pl.Series, templates: Sequence[str], with_slots: bool = True) -> Fits:
    """Fit each of the `first_lines` to the most specific template.

    That is the one with the most characters outside its slots, then the one with the most named slots, then
    the first. A slot takes any text, and as little as it can.

    >>> fits = fit(pl.Series(["job 7 failed", "job 8 done", "idle"]), ["job <*>", "job <job> failed"])
    >>> fits.templates.tolist(), fits.slots["job"].to_list()
    ([1, 0, -1], ['7', None, None])
    """
    tables, order, names = _compiled(tuple(templates))

    def fit_block(block: pl.Series, data: Bytes) -> pl.DataFrame:
        ranks, found = _fit(data, len(block), tables)
        columns = [pl.Series("\0", order[ranks])]
        for number, name in enumerate(names if with_slots else ()):
            _, rows, starts, sizes = found[found[:, 0] == number].T
            cells = block.gather(rows).str.slice(pl.Series(starts), pl.Series(sizes))
            empty = pl.repeat(None, len(block), dtype=pl.String, eager=True)
            columns.append(empty.scatter(rows, cells).alias(name))
        return pl.DataFrame(columns)

    parts = [fit_block(*block) for block in blocks(lines)] or [fit_block(lines, np.frombuffer(b"", np.uint8))]
    numbers, *slots = pl.concat(parts).iter_columns()
    return Fits(numbers.to_numpy(), {slot.name: slot for slot in slots})


@lru_cache(maxsize=4)
def _compiled(templates: tuple[str, ...]) -> tuple[_Tables, Int32s, list[str]]:
    """The tables, the index of the template of each rank (and -1 last), and the names of the slots."""
    pieces = [SLOT.split(" ".join(template.split())) for template in templates]
    order = sorted(
        range(len(pieces)),
        key=lambda t: (-len("".join(pieces[t][::2])), -sum(name != "*" for name in pieces[t][1::2])),
    )
    names = list(dict.fromkeys(name for own in pieces for name in own[1::2] if name != "*"))
    numbers = {name: number for number, name in enumerate(names)}
    pieces = [pieces[t] for t in order]
    literals = [literal.encode() for own in pieces for literal in own[::2]]
    words = [[word for word in "\0".join(own[::2]).split(" ") if "\0" not in word] for own in pieces]
    uses = Counter(word for own in words for word in set(own))
    rarest = [min(own, key=lambda word: (uses[word], -len(word)), default="") for own in words]
    keys = [_hash(word.encode()) for word in rarest]
    buckets, chain = np.full(2 ** (8 * len(pieces)).bit_length() + 1, -1), np.full(len(pieces), -1)
    for rank in reversed(range(len(pieces))):
        bucket = keys[rank] & (len(buckets) - 2) if rarest[rank] else -1
        chain[rank], buckets[bucket] = buckets[bucket], rank
    tables = _Tables(
        np.frombuffer(b"".join(literals), np.uint8),
        np.cumsum([0, *map(len, literals)]),
        np.cumsum([0, *(len(own[::2]) for own in pieces)]),
        np.array([numbers.get(name, -1) for own in pieces for name in ("*", *own[1::2])], np.int64),
        np.array(keys, np.int64),
        buckets,
        chain,
    )
    return tables, np.array([*order, -1], np.int32), names


def _hash(word: bytes) -> int:
    value = 0
    for byte in word:
        value = (value * 33 + byte) & 0xFFFFFFFF
    return value


@kernel
def _fit(data: Bytes, size: int, tables: _Tables) -> tuple[Int32s, Int64s]:
    """The rank of each line's template, and (name, line, start, length) in characters for each named slot."""
    ranks, places = np.full(size, -1, np.int32), np.empty(len(tables.starts), np.int64)
    keys, buckets, chain = tables.keys, tables.buckets, tables.chain
    text, starts, first_literal, names = tables.text, tables.starts, tables.first_literal, tables.names
    tried = np.full(len(keys), -1, np.int64)
    found, count, begin = np.empty((size + len(names), 4), np.int64), 0, 0
    for line in range(size):
        end = begin
        while data[np.uint64(end)] != _NEWLINE:
            end += 1
        best, key = len(keys), 0
        for at in range(begin, end + 2):  # The last turn tries the templates that have no whole word.
            if at < end and data[np.uint64(at)] != _SPACE:
                key = (key * 33 + data[np.uint64(at)]) & 0xFFFFFFFF
                continue
            rank = buckets[key & (len(buckets) - 2) if at <= end else -1]
            while 0 <= rank < best:
                if keys[rank] == key and tried[rank] != line:
                    tried[rank] = line
                    first, last = first_literal[rank], first_literal[rank + 1] - 1
                    if _fits(data, begin, end, text, starts, first, last, places):
                        best = rank
                rank = chain[rank]
            key = 0
        if best < len(keys):
            ranks[line] = best
            if count + len(names) > len(found):
                found = np.concatenate((found, found))
            at, characters = begin, 0
            for literal in range(first_literal[best] + 1, first_literal[best + 1]):
                start = places[literal - 1] + starts[literal] - starts[literal - 1]
                if names[literal] >= 0 and start < places[literal]:
                    characters += _characters(data, at, start)
                    at = start
                    found[count, 0], found[count, 1], found[count, 2] = names[literal], line, characters
                    found[count, 3] = _characters(data, start, places[literal])
                    count += 1
        begin = end + 1
    return ranks, found[:count]


@kernel_step
def _fits(
    data: Bytes, begin: int, end: int, text: Bytes, starts: Int64s, first: int, last: int, places: Int64s
) -> bool:
    """Whether the literals `first` to `last` are in the line, in order. `places` gets where each begins."""
    at, limit = begin + starts[first + 1] - starts[first], end - (starts[last + 1] - starts[last])
    places[last], places[first] = limit, begin
    if first == last:
        return at == end and _is_at(data, begin, text, starts[first], starts[first + 1])
    if at > limit or not _is_at(data, begin, text, starts[first], starts[first + 1]):
        return False
    if not _is_at(data, limit, text, starts[last], starts[last + 1]):
        return False
    for literal in range(first + 1, last):
        size = starts[literal + 1] - starts[literal]
        while at + size <= limit and not _is_at(data, at, text, starts[literal], starts[literal + 1]):
            at += 1
        if at + size > limit:
            return False
        places[literal] = at
        at += size
    return True


@inlined_step
def _is_at(data: Bytes, at: int, text: Bytes, start: int, end: int) -> bool:
    for offset in range(end - start):
        if data[np.uint64(at + offset)] != text[np.uint64(start + offset)]:
            return False
    return True


@inlined_step
def _characters(data: Bytes, start: int, end: int) -> int:
    count = 0
    for at in range(start, end):
        count += (data[np.uint64(at)] & 0xC0) != 0x80
    return count


@kernel
def shape_hashes(data: Bytes, size: int) -> Int64s:
    """A hash of each line that ignores every run of letters and digits that has a digit."""
    hashes, line = np.empty(size, np.int64), 0
    value = before_word = 0
    has_digit = False
    for byte in data:
        if 48 <= byte <= 57:
            has_digit = True
        elif 97 <= (byte | 32) <= 122:
            value = value * 1_000_003 + byte
        else:
            value = before_word = (before_word * 31 + 1 if has_digit else value) * 1_000_003 + byte
            has_digit = False
            if byte == _NEWLINE:
                hashes[line] = value
                line += 1
                value = before_word = 0
    return hashes
