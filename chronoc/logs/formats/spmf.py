"""SPMF's timed formats: `1 2|3` for types 1 and 2 at date 3, and `<3> 1 2 -1 ... -2` for a sequence."""

import re

import polars as pl

from chronoc.logs.content import Content
from chronoc.logs.settings import Settings
from chronoc.logs.table import RawTable
from chronoc.text import quoted

_COMMENT = "^[#%@]"
_ITEM_NAME = "^@ITEM=([0-9]+)=(.+)$"
_DATED_SET = r"^((?:[0-9]+\s+)*[0-9]*)\s*\|\s*([^\s|]+)$"
_SEQUENCE = r"^(?:<[^\s<>]+>\s*(?:[^\s<>-][^\s<>]*\s+)*-1\s*)*(?:-2)?$"


def fits(content: Content, settings: Settings) -> bool:
    lines = (line.strip() for line in content.head.splitlines())
    first = next((line for line in lines if line and not re.match(_COMMENT, line)), "")
    return re.match(r"[0-9][0-9 ]*\| ?[0-9.]+$|<[0-9.]+> [0-9].* -1", first[:10_000]) is not None


def read(content: Content, settings: Settings) -> RawTable:
    lines = content.as_lines(settings.given.get("encoding"), content.line_end).lines()
    text = pl.col("text")
    names = lines.select(item=text.str.extract(_ITEM_NAME, 1), name=text.str.extract(_ITEM_NAME, 2))
    names = names.drop_nulls().unique("item", keep="last")
    lines = lines.filter(~text.str.contains(_COMMENT))
    if lines["text"].head(1).str.starts_with("<").any():
        example, is_valid = "<0> 1 2 -1 <5> 3 -1 -2", text.str.contains(_SEQUENCE)
        sets = lines.with_columns(
            sequence=pl.int_range(pl.len()), set=pl.when(is_valid).then(text.str.extract_all("<[^<]*"))
        )
        sets = sets.explode("set", empty_as_null=False, keep_nulls=True).with_columns(
            time=pl.col("set").str.extract("<(.*)>"), items=pl.col("set").str.extract(r">(.*?)-1\s*(?:-2)?$")
        )
    else:
        example = "1 2|3"
        sets = lines.with_columns(time=text.str.extract(_DATED_SET, 2), items=text.str.extract(_DATED_SET, 1))
    rows = sets.with_columns(event=pl.col("items").str.extract_all(r"\S+"))
    rows = rows.explode("event", empty_as_null=False, keep_nulls=True)
    faults = {
        row: f'{quoted(rows["text"][row])} is not in SPMF\'s timed form, "{example}".'
        for row in rows["items"].is_null().arg_true()
    }
    frame = rows.select(
        "time",
        pl.col("event").replace(names["item"], names["name"]),
        *(["sequence"] if "sequence" in rows else []),
    )
    return RawTable(content.name, frame, frame.columns, rows["line"].to_numpy(), faults=faults)
