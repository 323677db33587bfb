"""Raw lines, split into columns by a regular expression, with "message repeated" lines expanded."""

import re
from functools import partial
from pathlib import PurePath

import numpy as np
import polars as pl
import polars.selectors as cs

from chronoc.errors import LimitError, require_choice
from chronoc.logs.columns import usual
from chronoc.logs.content import Content, plain_name
from chronoc.logs.formats.headers import HAS_DATE, LEVEL, UNIX_TIME, found_pattern
from chronoc.logs.formats.line_shapes import groups_in
from chronoc.logs.formats.presets import CISCO_CODE, PRESETS, SELECTOR, Preset
from chronoc.logs.settings import Settings, named_groups
from chronoc.logs.table import RawTable, Unmatched, computed, on_distinct
from chronoc.model import LogOptions

MAX_REPEATS = 10_000_000
"""The most rows that "message repeated" lines may add to one file."""
_MAX_LAST_LINES = 5_000
"""How many pairs of a host and a program have their last line kept, for a later line to repeat."""
_REPEATED = "(?i)message repeated [0-9]"
_LAST_REPEATED = (
    r"(?i)^(?<head>.*?)(?:-+ )?(?:last|previous) message repeated (?<times>[0-9]+) (?:more )?time"
    r"(?:s|\(s\))?[. -]*$"
)
_QUOTED_REPEATED = r"(?i)^(?<head>.*?)message repeated (?<times>[0-9]+) times?: \[ ?(?<message>.*?) ?\]$"
_NX_OS_REPEATED = rf"^(?<message>.*{CISCO_CODE}.*?) *\(message repeated (?<times>[0-9]+) times?\)$"
_SYSLOG_DAEMON = r"^(?:-|r?syslogd?|syslog-ng)$"
_APPLICATION = rf"^[^:]+:[0-9]+:\S+ +(?:[\[|-]|(?:[^\s:]+ +)?(?:{LEVEL}\s|[A-Z]+:[\w.]+:)|{LEVEL}:)"
_LONGEST_RECORD = 2**15
_COLOUR = r"\x1b\[[0-9;]*m"
_LINE, _TIMES, _NOTICE, _UNMATCHED = "\0line", "\0times", "\0notice", "\0unmatched"


def read_on(
    content: Content, pattern: str | None, settings: Settings, earlier: pl.DataFrame | None = None
) -> tuple[RawTable, pl.DataFrame]:
    """The rows of `content`, and the value of `earlier` for the lines that follow it.

    `earlier` holds, as text, the lines that a "last message repeated" line may still refer to.
    """
    pattern = pattern or settings.given.get("pattern") or fitting_preset(content) or "syslog"
    preset = _preset(pattern)
    lines = content.lines(lenient=True)
    is_found = pattern not in PRESETS and "pattern" not in settings.given
    is_free_text = is_found or (pattern not in PRESETS and settings.templates is not None)
    lines = lines.with_columns(_without_colours(lines["text"], pattern in PRESETS or is_free_text))
    text, times, notices = _repeat_notices(lines["text"], preset)
    rows, matched = _columns(text, preset.patterns, preset.special_digits)
    if is_free_text and not matched.all():
        rows, kept = _with_continuations(rows, text, matched, follows=earlier is not None)
        lines, text, times, notices, matched = (
            lines.filter(kept),
            *(one.filter(kept) for one in (text, times, notices, matched)),
        )
    rows = preset.finish(rows)
    for name, expressions in preset.details.items():
        rows = rows.with_columns(on_distinct(rows["message"], partial(_first_found, expressions)).alias(name))
    marks: dict[str, pl.Series | pl.Expr] = {
        _LINE: lines["line"],
        _TIMES: times,
        _NOTICE: notices,
        _UNMATCHED: pl.when(~matched).then(pl.lit("yes")),
    }
    rows = _with_starts(rows.with_columns(**marks), text, preset)
    history = rows if earlier is None else pl.concat([earlier, rows], how="diagonal").select(rows.columns)
    if notices.any():
        rows = _with_repeated_lines(history, rows.height, settings)
    matched = rows[_UNMATCHED].is_null()
    unmatched, lost = (_left_out(lines.filter(~matched & kind)) for kind in (~notices, notices))
    rows = _repeated(rows.filter(matched), content.name)
    frame, defaults = rows.drop(*marks), LogOptions(pattern=pattern, event=preset.event)
    if UNIX_TIME in frame:
        frame = _with_unix_time(frame, settings)
    if pattern in PRESETS or (is_free_text and "host" in frame):
        if frame["host"].null_count() < frame.height:
            defaults["sequence"] = "host"
        frame = frame.with_columns(pl.col("host").fill_null(PurePath(plain_name(content.name)).stem))
    numbers = rows[_LINE].to_numpy()
    table = RawTable(
        content.name, frame, frame.columns, numbers, defaults=defaults, unmatched=unmatched, lost_repeats=lost
    )
    return table, _last_lines(history)


def _first_found(expressions: tuple[str, ...], messages: pl.Series) -> pl.Series:
    return computed(messages, pl.coalesce(pl.first().str.extract(one) for one in expressions))


def _left_out(lines: pl.DataFrame) -> Unmatched | None:
    return Unmatched(lines.height, *lines.row(0)) if lines.height else None


def _with_continuations(
    rows: pl.DataFrame, text: pl.Series, matched: pl.Series, follows: bool
) -> tuple[pl.DataFrame, pl.Series]:
    """The rows with each undated line added to the `message` above it, and which lines are still rows.

    If these lines `follow` others, those before the first record belong to one that has been read.
    """
    kept = matched | text.str.contains(HAS_DATE)
    if not follows:
        kept |= kept.cum_sum() == 0
    rows = rows.filter(kept)
    if "message" in rows and rows.height:
        added = pl.DataFrame({"record": kept.cum_sum().cast(pl.Int64) - 1, "text": text}).filter(~kept)
        added = added.filter(pl.col("record") >= 0).group_by("record").agg(pl.col("text").str.join("\n"))
        whole = rows["message"].gather(added["record"]) + "\n" + added["text"]
        rows = rows.with_columns(rows["message"].clone().scatter(added["record"], whole))
    return rows, kept


def last_record_start(data: bytes, pattern: str | None) -> int:
    """Where the last record begins in `data`, which ends within a line, if that line may continue it.

    This keeps a stack trace with its record where a stream is read in blocks. Otherwise it is 0.
    """
    if pattern is None or pattern in PRESETS:
        return 0
    lines = data[-_LONGEST_RECORD:].split(b"\n")[1:]
    are_dated = pl.Series([line.decode(errors="replace").strip() for line in lines], dtype=pl.String)
    starts = are_dated.str.contains(HAS_DATE).arg_true()
    if starts.is_empty() or lines[-1][:1].isdigit():
        return 0
    return len(data) - len(b"\n".join(lines[starts[-1] :]))


def _with_unix_time(frame: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """The frame with `time`, made from seconds or milliseconds since 1970."""
    if "time" in frame or "time_format" in settings.given or "unit" in settings.given:
        return frame if "time" in frame else frame.rename({UNIX_TIME: "time"})
    number = pl.col(UNIX_TIME).cast(pl.Float64, strict=False)
    micros = (number * pl.when(number < 1e11).then(1e6).otherwise(1e3)).round().cast(pl.Int64, strict=False)
    return frame.with_columns(micros.cast(pl.Datetime("us", "UTC")).alias(UNIX_TIME)).rename(
        {UNIX_TIME: "time"}
    )


def fitting_pattern(content: Content, settings: Settings) -> str | None:
    """The preset that reads the first lines of `content`, or else the pattern that is found for them."""
    preset = fitting_preset(content)
    if preset == "cisco" or not settings.finds_headers:
        return preset
    lines = _without_colours(pl.Series(content.head.split("\n"), dtype=pl.String), plain_spaces=True)
    # The syslog preset would take an application's level or thread for the host.
    if preset and 2 * lines.str.contains(_APPLICATION).sum() <= lines.str.contains(HAS_DATE).sum():
        return preset
    return found_pattern(lines.to_list()) or preset


def fitting_preset(content: Content) -> str | None:
    """The preset that reads the first lines of `content`, if one does."""
    lines = pl.Series([line for line in content.head.splitlines()[:200] if line.strip()], dtype=pl.String)
    lines = _without_colours(lines, plain_spaces=True)
    cisco, syslog = (int(_columns(lines, PRESETS[name].patterns)[1].sum()) for name in ("cisco", "syslog"))
    if cisco and 2 * cisco >= syslog:
        return "cisco"
    # An ISO date and two words could be any program's log, so most lines must also have a `program:` tag.
    tagged = lines.str.contains(
        rf"^\S+(?: +\S+){{1,4}}: |^(?:<[0-9]+>)?1 |message repeated| {SELECTOR} "
    ).sum()
    return "syslog" if 2 * min(syslog, int(tagged)) > len(lines) else None


def _without_colours(lines: pl.Series, plain_spaces: bool) -> pl.Series:
    """Lines without colour codes. With `plain_spaces`, a no-break space, as from a web page, is a space."""
    lines = lines.str.replace_all(_COLOUR, "")
    return lines.str.replace_all("\N{NO-BREAK SPACE}", " ", literal=True) if plain_spaces else lines


def _preset(pattern: str) -> Preset:
    if re.fullmatch(r"[\w-]+", pattern):
        require_choice("--pattern", pattern, PRESETS)
        return PRESETS[pattern]
    named_groups(pattern, "--pattern")
    return Preset((pattern,))


def _columns(
    text: pl.Series, patterns: tuple[str, ...], special_digits: str | None = None
) -> tuple[pl.DataFrame, pl.Series]:
    """The named groups of each line, and whether it matched."""
    columns: dict[str, pl.Series] = {}
    matched = pl.repeat(False, len(text), eager=True)
    for pattern in patterns:
        groups = groups_in(text.set(matched, None), pattern, special_digits)
        matched |= groups.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
        for group in groups.select(~cs.digit()).iter_columns():
            name = group.name
            columns[name] = columns[name].fill_null(group) if name in columns else group
    return pl.DataFrame(columns), matched


def _repeat_notices(text: pl.Series, preset: Preset) -> tuple[pl.Series, pl.Series, pl.Series]:
    """Each line without its "message repeated", how many rows it makes, and whether it is a notice.

    A *notice* says only that an earlier line was repeated. Those words inside another message do not count.
    """
    times = pl.repeat(1.0, len(text), eager=True)
    notices = pl.repeat(False, len(text), eager=True)
    if (rows := text.str.contains(_REPEATED).arg_true()).is_empty():
        return text, times, notices
    lines, text = text.gather(rows), text.clone()
    for notice in (_LAST_REPEATED, _QUOTED_REPEATED, _NX_OS_REPEATED):
        found = lines.str.extract_groups(notice).struct.unnest()
        fits = (
            _is_whole_message(found["head"], lines, preset)
            if "head" in found
            else found["times"].is_not_null()
        )
        found, own = found.filter(fits), rows.filter(fits)
        times.scatter(own, found["times"].cast(pl.Float64))
        if "message" in found:
            text.scatter(own, found.get_column("head", default="") + found["message"])
        else:
            notices.scatter(own, True)
            if preset.starts:
                text.scatter(own, found["head"])
    return text, times, notices


def _is_whole_message(heads: pl.Series, lines: pl.Series, preset: Preset) -> pl.Series:
    """Whether each line's message begins exactly where its head ends."""
    if preset.starts:
        return _columns(heads, tuple(rf"{start}[\s\x{{feff}}]*$" for start in preset.starts))[1] | (
            heads == ""
        )
    columns, _ = _columns(lines, preset.patterns)
    if "message" not in columns:
        return heads.is_not_null()
    rest = lines.str.len_bytes() - heads.str.len_bytes()
    return heads.is_not_null() & (columns["message"].str.strip_chars().str.len_bytes() <= rest).fill_null(
        True
    )


def _with_starts(rows: pl.DataFrame, text: pl.Series, preset: Preset) -> pl.DataFrame:
    """Fill in the date and host of the notices and the unmatched lines, from the start of each line."""
    unread = rows[_NOTICE] | rows[_UNMATCHED].is_not_null()
    if not (preset.starts and unread.any()):
        return rows
    starts = preset.finish(_columns(text.set(~unread, None), preset.starts)[0])
    return rows.with_columns(starts[name].zip_with(unread, rows[name]) for name in starts.columns)


def _host_and_program(rows: pl.DataFrame) -> tuple[pl.Expr, pl.Expr]:
    """The host of each line, as the daemon that counts repeats names it, and its program."""
    nobody = pl.repeat(None, pl.len(), dtype=pl.String)
    hosts = [name for name in ("relay", "host") if name in rows]
    return pl.coalesce(*hosts, nobody), pl.col("program") if "program" in rows else nobody


def _is_repeatable() -> pl.Expr:
    """The lines that a notice can refer to. Unmatched ones count, or it would repeat the wrong line."""
    has_cells = pl.any_horizontal(pl.exclude(_LINE, _TIMES, _NOTICE, _UNMATCHED).is_not_null())
    return ~pl.col(_NOTICE).fill_null(False) & has_cells


def _last_lines(history: pl.DataFrame) -> pl.DataFrame:
    host, program = _host_and_program(history)
    is_last = pl.struct(host=host, program=program).is_last_distinct()
    return history.filter(_is_repeatable()).filter(is_last).drop(_LINE, _TIMES, _NOTICE).tail(_MAX_LAST_LINES)


def _with_repeated_lines(history: pl.DataFrame, size: int, settings: Settings) -> pl.DataFrame:
    """The last `size` rows, in which a notice keeps its date and copies the line that it repeats.

    That is the last line of its host, and of its program if it names one. If there is no such line, the
    notice is unmatched.
    """
    host, program = _host_and_program(history)
    position = pl.int_range(pl.len())
    lines = history.select(
        notice=_NOTICE, host=host, program=program, last=pl.when(_is_repeatable()).then(position)
    )
    last = pl.col("last").forward_fill()
    source = (
        pl.when(~pl.col("notice"))
        .then(position)
        .when(~pl.col("program").str.contains(_SYSLOG_DAEMON))
        .then(last.over("host", "program"))
        .when(pl.col("host").is_not_null())
        .then(last.over("host"))
        .otherwise(last)
    )
    sources, rows = lines.select(source).to_series().tail(size), history.tail(size)
    copies = history.select(pl.all().gather(sources))
    dates = [
        name
        for name in settings.time or (usual("time", rows.columns), "date", "received")
        if name in rows.columns
    ]
    return copies.with_columns(
        *(rows[name].fill_null(copies[name]) for name in dict.fromkeys(dates)),
        rows[_LINE],
        rows[_TIMES],
        copies[_UNMATCHED].set(sources.is_null(), "yes"),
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
