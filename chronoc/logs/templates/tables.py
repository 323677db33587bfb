"""Templates in the reading of a log: when they are learnt, and the columns that they add to a raw table."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from chronoc.errors import LogError, suggestion
from chronoc.logs.categorical import as_text_or_whole
from chronoc.logs.formats.presets import PRESETS
from chronoc.logs.names import find, folded
from chronoc.logs.settings import Inference, Settings
from chronoc.logs.table import RawTable
from chronoc.logs.templates.learning import MAX_TEMPLATES, commonest_shapes, learn
from chronoc.logs.templates.matching import first_lines, fit
from chronoc.model.templates import TYPE_COLUMN, UNKNOWN, Templates
from chronoc.progress import Counted, notes
from chronoc.text import counted, quoted

_MIXED = 0.05
"""A preset's types are too coarse if this share of rows differs in template from most rows of its type."""


class TextSample(NamedTuple):
    """What learning needs of one table.

    `shapes` has a `text` of each shape, the `type` that a preset gave it, and its number of `rows`.
    """

    shapes: pl.DataFrame
    columns: list[str]
    pattern: str | None


def may_learn(settings: Settings) -> bool:
    """Whether reading with these settings can lead to new templates."""
    if settings.templates is not None:
        return settings.templates.types is None or settings.inference is Inference.MORE_TEMPLATES
    is_unasked = settings.inference in (Inference.HEADERS, Inference.FINER_TYPES)
    return is_unasked and not settings.event and "pattern" not in settings.given


def sample_of(table: RawTable, settings: Settings) -> TextSample | None:
    """The text of `table` to learn from, or None if it is to have no templates."""
    pattern, templates = table.defaults.get("pattern"), settings.templates
    wants_finer = pattern == "syslog" and settings.inference is Inference.FINER_TYPES
    if templates is None and (pattern is None or (pattern in PRESETS and not wants_finer)):
        return None
    kind = pl.col("program") if templates is None and wants_finer else pl.lit(None, pl.String)
    lines = _lines(table, templates or Templates("message"))
    rows = table.frame.select(text=lines, type=kind, rows=pl.lit(1, pl.Int64))
    if templates and templates.types:
        rows = rows.filter(fit(lines, list(templates.types.values()), with_slots=False).templates < 0)
    return TextSample(commonest_shapes(rows), list(table.columns), pattern)


def with_learnt_templates(settings: Settings, samples: Iterable[TextSample | None]) -> Settings:
    """The settings with the templates that the `samples` of all the log's tables call for."""
    shapes, taken, patterns = None, {"file", "event", "sequence", TYPE_COLUMN}, set()
    for sample in samples:
        if sample is None:
            patterns.add("")
            continue
        shapes = sample.shapes if shapes is None else commonest_shapes(pl.concat([shapes, sample.shapes]))
        taken |= set(map(folded, sample.columns))
        patterns.add(sample.pattern or "")
    has_only_presets = patterns <= {*PRESETS, ""}
    if shapes is None or (settings.templates is None and "" in patterns and has_only_presets):
        return settings
    before = settings.templates or Templates("message")
    types = learn(shapes, before.types or {}, taken)
    if settings.templates is None and has_only_presets and not _are_finer(shapes, list(types.values())):
        return settings
    number = len(types) - len(before.types or {})
    limit = ", which is the limit" * (number == MAX_TEMPLATES)
    kind = "more template" if before.types else "template"
    notes.info(f"learnt {counted(number, kind)} from the column {quoted(before.column)}{limit}")
    return settings.with_templates(Templates(before.column, types))


def _are_finer(shapes: pl.DataFrame, templates: list[str]) -> bool:
    """Whether the templates tell apart events to which a preset gives one type."""
    pairs = (
        shapes.with_columns(template=fit(shapes["text"], templates, with_slots=False).templates)
        .filter(pl.col("template") >= 0)
        .group_by("type", "template")
        .agg(pl.sum("rows"))
    )
    usual = pairs.group_by("type").agg(pl.max("rows"))
    fitted, commonest, total = (int(frame["rows"].sum()) for frame in (pairs, usual, shapes))
    return fitted - commonest >= _MIXED * total and pairs["template"].n_unique() > usual.height


def with_template_columns(table: RawTable, templates: Templates) -> RawTable:
    """`table` with the name of each row's template, and a column for each named slot."""
    if (name := find(TYPE_COLUMN, table.columns)) and name != find(templates.column, table.columns):
        raise LogError(
            f'{table.source} has a column "{name}" already, which --templates would make. Rename it.'
        )
    types, lines = templates.types or {}, _lines(table, templates)
    numbers, slots = fit(lines, list(types.values()))
    names = pl.Series(TYPE_COLUMN, [UNKNOWN, *types], pl.String).gather(numbers + 1)
    if len(unknown := pl.Series(numbers < 0).arg_true()):
        first = f"{table.place(unknown[0])}: {quoted(lines[unknown[0]])}"
        ending = f"the type {UNKNOWN}. The first is"
        one, many = (
            f"1 row fits no template, and has {ending}",
            f"{{}} rows fit no template, and have {ending}",
        )
        notes.warning(Counted(len(unknown), one, many, first))
    columns = [names]
    for slot, cells in slots.items():  # A slot with the name of a column fills it where the text has one.
        own = find(slot, table.frame.columns)
        columns.append(cells if own is None else cells.fill_null(_text(table.frame[own])).alias(own))
    all_names = list(dict.fromkeys([*table.columns, *(column.name for column in columns)]))
    return replace(table, frame=table.frame.with_columns(columns), columns=all_names)


def _lines(table: RawTable, templates: Templates) -> pl.Series:
    if (name := find(templates.column, table.frame.columns)) is not None:
        return first_lines(_text(table.frame[name]))
    if not table.frame.height:
        return pl.Series(dtype=pl.String)
    hint = suggestion(templates.column, table.columns)
    raise LogError(f'--templates: {table.source} has no column "{templates.column}".{hint}')


def _text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype == pl.Object:
        raise LogError(f'--templates: column "{column.name}" holds {column.dtype}. Convert it to text.')
    return as_text_or_whole(column).cast(pl.String)
