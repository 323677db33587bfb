"""The JSON writer of all results.

A result describes its document with dicts, lists and plain values. Where a part may be large, it gives an
`Items` or a `Members` instead, which is made batch by batch. `write_json` streams such a document in bounded
memory, and `as_python` gives the same document as dicts and lists.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import IO, Any

import polars as pl

from chronoc.logs.plain_values import ExactFloat, json_rows


@dataclass(frozen=True)
class Items:
    """An array with an object for each row of these frames, or a value for each cell of these columns."""

    frames: Iterable[pl.DataFrame | pl.Series]


@dataclass(frozen=True)
class Documents:
    """An array of documents, each of which may have large parts."""

    documents: Iterable[Any]


@dataclass(frozen=True)
class Members:
    """An object whose members come in batches, each a dict or a column made with `member`.

    Dicts are written more quickly if the caller knows that they hold no `ExactFloat` or `Decimal`.
    """

    batches: Iterable[dict[str, Any] | pl.Series]
    has_exact_numbers: bool = True


def write_json(document: Any, sink: IO[bytes]) -> None:
    for text in _texts(document):
        sink.write(text.encode())
    sink.write(b"\n")


def as_python(document: Any) -> Any:
    """The document as dicts and lists. Columns pass through JSON, which makes cells of any type plain."""
    if isinstance(document, dict):
        return {key: as_python(value) for key, value in document.items()}
    if isinstance(document, Documents):
        return list(map(as_python, document.documents))
    if isinstance(document, Items):
        return [row for text in _encoded_batches(document) for row in json.loads(f"[{text}]")]
    if isinstance(document, Members):
        members: dict[str, Any] = {}
        for batch in document.batches:
            members |= batch if isinstance(batch, dict) else json.loads(f"{{{_joined(batch)}}}")
        return members
    return document


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, Items):
        yield from _enclosed("[", _encoded_batches(value), "]")
    elif isinstance(value, Documents):
        yield "["
        for number, document in enumerate(value.documents):
            yield ", " * (number > 0)
            yield from _texts(document)
        yield "]"
    elif isinstance(value, Members):
        yield "{"
        for number, batch in enumerate(filter(len, value.batches)):
            if isinstance(batch, dict):
                encode = _text if value.has_exact_numbers else json.dumps
                yield ", " * (number > 0) + encode(batch)[1:-1]
            else:
                yield "," * (number > 0) + _joined(batch)
        yield "}"
    elif isinstance(value, dict):
        yield "{"
        for number, (key, item) in enumerate(value.items()):
            yield f"{', ' * (number > 0)}{json.dumps(str(key))}: "
            yield from _texts(item)
        yield "}"
    else:
        yield _text(value)


def _enclosed(opening: str, batches: Iterable[str], closing: str) -> Iterator[str]:
    yield opening
    for number, batch in enumerate(batches):
        yield "," * (number > 0) + batch
    yield closing


def _text(value: Any) -> str:
    """What `json.dumps` gives, but with all the digits of each `ExactFloat` and `Decimal`."""
    if isinstance(value, ExactFloat):
        return value.digits
    if isinstance(value, Decimal):
        return format(value, "f")
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(str(key))}: {_text(one)}" for key, one in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_text, value))}]"
    return json.dumps(value)


def _encoded_batches(items: Items) -> Iterator[str]:
    for batch in filter(len, items.frames):
        if isinstance(batch, pl.DataFrame):
            yield _joined(json_rows(batch))
        else:
            yield _joined(pl.select(encoded(pl.lit(batch))).to_series())


def _joined(texts: pl.Series) -> str:
    return str(texts.str.join(",").item())


# Expressions that encode JSON by columns, for objects whose keys vary from row to row.


def encoded(cells: pl.Expr) -> pl.Expr:
    """Each cell as JSON."""
    return pl.struct(v=cells).struct.json_encode().str.strip_prefix('{"v":').str.strip_suffix("}")


def member(keys: pl.Expr, texts: pl.Expr) -> pl.Expr:
    """`"key":value`, from keys and from values that are already encoded."""
    return pl.concat_str(encoded(keys), pl.lit(":"), texts)


def array_of(items: pl.Expr) -> pl.Expr:
    """An array, from each list of encoded items."""
    return pl.concat_str(pl.lit("["), items.list.join(","), pl.lit("]"))


def object_of(members: pl.Expr) -> pl.Expr:
    """An object, from each list of members."""
    return pl.concat_str(pl.lit("{"), members.list.join(","), pl.lit("}"))


def with_members(objects: pl.Expr, texts: Mapping[str, pl.Expr]) -> pl.Expr:
    """Encoded objects that are not empty, with more members whose values are already encoded."""
    added = (part for key, text in texts.items() for part in (pl.lit(f",{json.dumps(key)}:"), text))
    return pl.concat_str(objects.str.strip_suffix("}"), *added, pl.lit("}"))
