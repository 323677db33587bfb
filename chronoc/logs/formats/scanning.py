"""The dates and labels of a large, regular CSV file, straight from its bytes.

One pass checks every row's shape, reads its date and numbers its labels, so no text is ever stored.
It reads plain numbers and ISO 8601 only, and gives the whole file up at anything else.
"""

import mmap
import re
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from chronoc.jit import Int32s, Int64s, kernel_step, lean_kernel, on_threads, read_only
from chronoc.logs.clock import Clock
from chronoc.logs.labels import Labels

Octets = NDArray[np.uint8]

NUMBERS, LOCAL_TIMES, INSTANTS = range(3)
_ISO = r"[0-9-]{10}[T ][0-9:]{8}(\.[0-9]+)?"
_KINDS = (r"-?[0-9]+(\.[0-9]+)?", _ISO, _ISO + "[Z+-].*")
_PIECE = 4 * 2**20
_SKIP, _DATE = -2, -1
_IRREGULAR = -1
_LF, _CR, _QUOTE, _SPACE, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _COLON, _T, _Z = b'\n\r" +-.09:TZ'
_MOST_PLACES = 9
_LARGEST = 2**63 - 1
_SEED, _PRIME, _MIXER = -0x340D631B7BDDDCDB, 0x100000001B3, -0x61C8864680B583EB
"""The 64-bit FNV-1a hash, and the multiplier that spreads it over a table."""


class Scan(NamedTuple):
    """`dates` are date-times, or numbers times 10**`places`."""

    dates: pl.Series
    places: int
    labels: list[Labels]


class Shape(NamedTuple):
    """Rows of `width` cells, with a `date` in one column and `labels` in others."""

    separator: str
    width: int
    date: int
    labels: Sequence[int]


def scan(data: bytes | mmap.mmap, start: int, shape: Shape, first_dates: Sequence[str]) -> Scan | None:
    """The rows from `start` on, or None if any is irregular or has another kind of date than the first."""
    kind = next(
        (kind for kind, regex in enumerate(_KINDS) if re.fullmatch(regex, "".join(first_dates[:1]))), None
    )
    if kind is None:
        return None
    places = max(len("".join(re.findall(r"\.([0-9]*[1-9])", date)[:1])) for date in first_dates)
    return _read(data, start, shape, kind, places) if places <= _MOST_PLACES else None


def _read(data: bytes | mmap.mmap, start: int, shape: Shape, kind: int, places: int) -> Scan | None:
    if kind != NUMBERS:
        places = 6 if places <= 6 else 9
    pieces = _pieces(data, start)
    counts = on_threads(lambda piece: int(np.count_nonzero(piece == _LF)), pieces)
    spans = [slice(*ends) for ends in pairwise(accumulate(counts, initial=0))]
    ticks = np.empty(sum(counts), np.int64)
    codes = np.empty((len(shape.labels), len(ticks)), np.int32)
    roles = np.full(shape.width, _SKIP, np.int64)
    roles[[shape.date, *shape.labels]] = _DATE, *range(len(shape.labels))

    def read(job: tuple[Octets, slice]) -> tuple[int, list[str]]:
        piece, rows = job
        size = (len(codes), rows.stop - rows.start)
        slots = np.zeros((len(codes), 2 << size[1].bit_length()), np.int32)
        keys, seen = np.empty(size, np.int64), np.zeros(len(codes), np.int64)
        names, written = np.empty((len(codes), len(piece)), np.uint8), np.zeros(len(codes), np.int64)
        tables = (slots, keys, seen, names, written)
        needed = _scan(piece, ord(shape.separator), roles, kind, places, rows.start, ticks, codes, *tables)
        return needed, [
            names[label, : max(end - 1, 0)].tobytes().decode() for label, end in enumerate(written)
        ]

    try:
        needs, names = zip(*on_threads(read, zip(pieces, spans, strict=True)), strict=True)
    except UnicodeError:
        return None
    if _IRREGULAR in needs:
        return None
    if max(needs) > places:
        return _read(data, start, shape, kind, max(needs))
    by_label = zip(codes, zip(*names, strict=True), strict=True)
    labels = [_merged(column, spans, texts) for column, texts in by_label]
    if kind == NUMBERS:
        return Scan(pl.Series(ticks), places, labels)
    return Scan(Clock(places, True, "UTC" if kind == INSTANTS else None).dates(ticks), 0, labels)


def _pieces(data: bytes | mmap.mmap, start: int) -> list[Octets]:
    """Whole lines, about `_PIECE` bytes at a time. The kernel relies on each ending in a line feed."""
    octets, pieces = np.frombuffer(data, np.uint8), []
    while (end := data.find(b"\n", start + _PIECE, max(0, len(data) - _PIECE // 2)) + 1) > 0:
        pieces.append(read_only(octets[start:end]))
        start = end
    return [*pieces, np.frombuffer(data[start:].rstrip(b"\r\n") + b"\n", np.uint8)]


def _merged(codes: Int32s, spans: Sequence[slice], texts: Sequence[str]) -> Labels:
    """Labels from pieces that each numbered their own names, which `texts` list line by line."""
    own = pl.Series(texts).str.split("\n")
    return Labels.of_pieces(codes, spans, Labels.encode(own.explode()), own.list.len().to_list())


@kernel_step
def _byte(data: Octets, at: int) -> int:
    return np.int64(data[np.uint64(at)])  # type: ignore[return-value]


@kernel_step
def _digits(data: Octets, at: int, count: int) -> int:
    """The number that `count` digits spell, or a negative one."""
    value = 0
    for place in range(count):
        digit = _byte(data, at + place) - _ZERO
        if not 0 <= digit <= 9:
            return -1
        value = 10 * value + digit
    return value


@kernel_step
def _iso_seconds(data: Octets, at: int) -> tuple[int, int]:
    """Where `YYYY-MM-DD hh:mm:ss` ends, in a year that nanoseconds reach, and its seconds since 1970."""
    if at + 19 >= len(data):
        return _IRREGULAR, 0
    year, month, day = _digits(data, at, 4), _digits(data, at + 5, 2), _digits(data, at + 8, 2)
    hour, minute, second = _digits(data, at + 11, 2), _digits(data, at + 14, 2), _digits(data, at + 17, 2)
    leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    days_in_month = 28 + leap if month == 2 else 30 + (month + month // 8) % 2
    sound = (
        _byte(data, at + 4) == _byte(data, at + 7) == _MINUS
        and (_byte(data, at + 10) == _T or _byte(data, at + 10) == _SPACE)
        and _byte(data, at + 13) == _byte(data, at + 16) == _COLON
        and (1678 < year < 2261 and 1 <= month <= 12 and 1 <= day <= days_in_month)
        and (0 <= hour < 24 and 0 <= minute < 60 and 0 <= second < 60)
    )
    # Years that begin in March have their leap day last.
    years, months = year - (month <= 2), (month + 9) % 12
    days = 365 * years + years // 4 - years // 100 + years // 400 + (153 * months + 2) // 5 + day - 719_469
    return at + 19 if sound else _IRREGULAR, 86_400 * days + 3600 * hour + 60 * minute + second


@kernel_step
def _offset(data: Octets, at: int) -> tuple[int, int]:
    """Where `Z`, `+hh:mm` or `+hhmm` ends, and its seconds."""
    sign = _byte(data, at)
    if sign == _Z:
        return at + 1, 0
    hours = _digits(data, at + 1, 2) if sign == _PLUS or sign == _MINUS else -1  # noqa: SIM109
    if not 0 <= hours < 24:
        return _IRREGULAR, 0
    at += 3 + (_byte(data, at + 3) == _COLON)
    minutes = _digits(data, at, 2)
    seconds = 3600 * hours + 60 * minutes
    return at + 2 if 0 <= minutes < 60 else _IRREGULAR, seconds if sign == _PLUS else -seconds


@kernel_step
def _whole(data: Octets, start: int, limit: int) -> tuple[int, int]:
    """Where the digits at `start` end, and their value, if it is below `limit`."""
    at, value = start, 0
    while _ZERO <= _byte(data, at) <= _NINE:
        value = 10 * value + _byte(data, at) - _ZERO
        at += 1
    return at if 0 < at - start <= 19 and 0 <= value < limit else _IRREGULAR, value


@kernel_step
def _fraction(data: Octets, point: int, places: int) -> tuple[int, int, int]:
    """Where the decimals after `point` end, their first `places`, and how many places they need."""
    count = value = needed = 0
    while _ZERO <= _byte(data, point + 1 + count) <= _NINE:
        count += 1
        digit = _byte(data, point + count) - _ZERO
        value = 10 * value + digit if count <= places else value
        needed = count if digit else needed
    for _ in range(places - count):
        value *= 10
    return point + 1 + count if count and needed <= _MOST_PLACES else _IRREGULAR, value, needed


@kernel_step
def _date(data: Octets, start: int, kind: int, places: int, scale: int, limit: int) -> tuple[int, int, int]:
    """Where the date at `start` ends, its ticks, and how many decimal places it needs."""
    negative = _byte(data, start) == _MINUS
    at, whole = _whole(data, start + negative, limit) if kind == NUMBERS else _iso_seconds(data, start)
    fraction = needed = offset = 0
    if at != _IRREGULAR and _byte(data, at) == _POINT:
        at, fraction, needed = _fraction(data, at, places)
    if at != _IRREGULAR and kind == INSTANTS:
        at, offset = _offset(data, at)
    ticks = (whole - offset) * scale + fraction
    return at, -ticks if negative else ticks, needed


@lean_kernel
def _scan(
    data: Octets,
    separator: int,
    roles: Int64s,
    kind: int,
    places: int,
    row: int,
    ticks: Int64s,
    codes: Int32s,
    slots: Int32s,
    keys: Int64s,
    seen: Int64s,
    names: Octets,
    written: Int64s,
) -> int:
    """Fill `ticks` and `codes` from `row` on, and return the places that the dates need.

    Each label has an open-addressed table: `slots` hold a code plus one, `keys` each code's hash,
    and `names` its text, on a line of its own.
    """
    at, needed, scale, mask = 0, places, 10**places, slots.shape[1] - 1
    limit = _LARGEST // scale
    while at < len(data):
        for column in range(len(roles)):
            role, in_quotes = roles[column], _byte(data, at) == _QUOTE
            start = at = at + in_quotes
            if role == _DATE:
                at, ticks[row], own_places = _date(data, at, kind, places, scale, limit)
                if at == _IRREGULAR:
                    return _IRREGULAR
                needed = max(needed, own_places)
            else:
                key, closer = _SEED, _QUOTE if in_quotes else separator
                while _is_inside(_byte(data, at), closer):
                    key, at = (key ^ _byte(data, at)) * _PRIME, at + 1
                if role != _SKIP:
                    slot = (key * _MIXER >> 32) & mask
                    while slots[role, slot] and keys[role, slots[role, slot] - 1] != key:
                        slot = (slot + 1) & mask
                    if not slots[role, slot]:
                        keys[role, seen[role]] = key
                        slots[role, slot] = seen[role] = seen[role] + 1
                        for place in range(start, at + 1):
                            names[role, written[role] + place - start] = data[place] if place < at else _LF
                        written[role] += at + 1 - start
                    codes[role, row] = slots[role, slot] - 1
            if in_quotes and _byte(data, at) != _QUOTE:
                return _IRREGULAR
            at += in_quotes
            is_last = column == len(roles) - 1
            at += is_last and _byte(data, at) == _CR
            if _byte(data, at) != (_LF if is_last else separator):
                return _IRREGULAR
            at += 1
        row += 1
    return needed


@kernel_step
def _is_inside(byte: int, closer: int) -> bool:
    return byte != closer and (byte > _QUOTE or (byte != _LF and byte != _CR and byte != _QUOTE))
