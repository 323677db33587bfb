"""Raw lines, cut into columns by a regular expression."""

import re
from pathlib import PurePath

import numpy as np
import polars as pl
import polars.selectors as cs

from chronoc.errors import LimitError, require_choice
from chronoc.logs.columns import usual
from chronoc.logs.content import Content
from chronoc.logs.formats.presets import PRESETS, Preset
from chronoc.logs.settings import Settings, named_groups
from chronoc.logs.table import Table, Unmatched
from chronoc.model import LogOptions

MAX_REPEATS = 10_000_000
"""The most rows that "message repeated" lines may add to one file."""
_SAME_AGAIN = r"(?i)(?:last|previous) message repeated ([0-9]+) times?"
_THIS_AGAIN = r"(?i)message repeated ([0-9]+) times?: \[ ?(.*?) ?\]$"
_COLOUR = r"\x1b\[[0-9;]*m"
_LINE, _TIMES, _ECHO = "\0line", "\0times", "\0echo"


def read(content: Content, settings: Settings, earlier: pl.DataFrame | None = None) -> Table:
    """`earlier` are the rows before, in a stream, of which a line may say that the last was repeated."""
    pattern = settings.given.get("pattern") or fitting_preset(content) or "syslog"
    preset = _preset(pattern)
    lines = content.lines(lenient=True).with_columns(pl.col("text").str.replace_all(_COLOUR, ""))
    text = lines["text"].str.replace(_THIS_AGAIN, "$2")
    echoes = text.str.contains(_SAME_AGAIN)
    rows, matched = _columns(text, preset.patterns)
    for name, expressions in preset.details.items():
        rows = rows.with_columns(
            pl.coalesce(pl.col("message").str.extract(e) for e in expressions).alias(name)
        )
    counts = lines["text"].str.extract(_THIS_AGAIN).fill_null(text.str.extract(_SAME_AGAIN)).fill_null("1")
    marks = {_LINE: lines["line"], _TIMES: counts.cast(pl.Float64), _ECHO: echoes}
    rows = rows.with_columns(**marks)
    if echoes.any():
        rows = _with_echoes(
            rows, matched, _columns(text, preset.starts or preset.patterns)[0], settings, earlier
        )
        matched = (matched & ~echoes) | rows[_ECHO]
    strays = lines.filter(~matched)
    rows = _repeated(rows.filter(matched), content.name)
    frame, defaults = rows.drop(*marks), LogOptions(pattern=pattern, event=preset.event)
    if pattern in PRESETS:
        if frame["host"].null_count() < frame.height:
            defaults["sequence"] = "host"
        frame = frame.with_columns(pl.col("host").fill_null(PurePath(content.name.removesuffix(".gz")).stem))
    unmatched = Unmatched(strays.height, *strays.row(0)) if strays.height else None
    return Table(
        content.name, frame, frame.columns, rows[_LINE].to_numpy(), defaults=defaults, unmatched=unmatched
    )


def fitting_preset(content: Content) -> str | None:
    """The preset that reads the first lines of `content`, if one does."""
    lines = pl.Series([line for line in content.head.splitlines()[:200] if line.strip()], dtype=pl.String)
    lines = lines.str.replace_all(_COLOUR, "")
    cisco, syslog = (int(_columns(lines, PRESETS[name].patterns)[1].sum()) for name in ("cisco", "syslog"))
    if cisco and 2 * cisco >= syslog:
        return "cisco"
    # An ISO date and two words could be any program's log, so most lines must also have a `program:` tag.
    tagged = lines.str.contains(r"^\S+(?: +\S+){1,4}: |^(?:<[0-9]+>)?1 |message repeated").sum()
    return "syslog" if 2 * min(syslog, int(tagged)) > len(lines) else None


def _preset(pattern: str) -> Preset:
    if re.fullmatch(r"[\w-]+", pattern):
        require_choice("--pattern", pattern, PRESETS)
        return PRESETS[pattern]
    named_groups(pattern, "--pattern")
    return Preset((pattern,))


def _columns(text: pl.Series, patterns: tuple[str, ...]) -> tuple[pl.DataFrame, pl.Series]:
    """The named groups of each line, and whether it matched."""
    columns: dict[str, pl.Series] = {}
    matched = pl.repeat(False, len(text), eager=True)
    for pattern in patterns:
        left = text.set(matched, None).to_frame("text").lazy()
        groups = (
            left.select(pl.col("text").str.extract_groups(pattern)).unnest("text").collect(engine="streaming")
        )
        matched |= groups.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
        for group in groups.select(~cs.digit()).iter_columns():
            name = "host" if group.name in ("relayed_host", "origin_host") else group.name
            columns[name] = columns[name].fill_null(group) if name in columns else group
    return pl.DataFrame(columns), matched


def _with_echoes(
    rows: pl.DataFrame,
    matched: pl.Series,
    starts: pl.DataFrame,
    settings: Settings,
    earlier: pl.DataFrame | None,
) -> pl.DataFrame:
    """Give each "last message repeated" line the cells of its host's line before, and keep its own date.

    `_ECHO` stays true only where there is such a line.
    """
    dates = [
        name for name in settings.time or (usual("time", rows.columns), "date") if name in starts.columns
    ]
    own = [name for name in ("host", *dates) if name in starts.columns]
    rows = rows.with_columns(pl.when(_ECHO).then(starts[name]).otherwise(name).alias(name) for name in own)
    real = (matched & ~rows[_ECHO]).alias("real")
    history = rows if earlier is None else pl.concat([earlier, rows], how="diagonal")
    real = pl.concat([pl.repeat(True, history.height - rows.height, eager=True), real])
    last_real = pl.when(real).then(pl.int_range(pl.len()))
    places = history.select(place=last_real, host="host" if "host" in own else pl.lit(""))
    before = pl.col("place").forward_fill()
    source = places.select(pl.when(pl.col("host").is_null()).then(before).otherwise(before.over("host")))
    origin = source.to_series().tail(rows.height)
    copies = history.select(pl.all().gather(origin)).select(rows.columns)
    return copies.with_columns(
        *(rows[name].fill_null(copies[name]) for name in dates),
        rows[_LINE],
        rows[_TIMES],
        rows[_ECHO] & origin.is_not_null(),
    )


def _repeated(rows: pl.DataFrame, source: str) -> pl.DataFrame:
    times = rows[_TIMES]
    if (times == 1).all():
        return rows
    if times.sum() - len(times) > MAX_REPEATS:
        raise LimitError(
            f"{source}:{rows[_LINE][times.arg_max() or 0]}: repeated messages add more than "
            f"{MAX_REPEATS:,} rows to this file, which is the limit. Correct the count, or split the file."
        )
    return rows[np.repeat(np.arange(rows.height), times.cast(pl.Int64).to_numpy())]
