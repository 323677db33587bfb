"""The reading plan: what is settled once about a log, so that all of its parts are read alike."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import polars as pl

from chronoc.logs.columns import Columns
from chronoc.logs.numbers import Spelling
from chronoc.logs.table import RawTable


@dataclass(frozen=True)
class FilePlan:
    """The `columns` that a file is known to have, and their `roles` once those are settled."""

    columns: tuple[str, ...] = ()
    roles: Columns | None = None

    def applied(self, table: RawTable) -> RawTable:
        """The table of part of the file, with an empty column for each known one that it lacks."""
        lacking = [name for name in self.columns if name not in table.columns]
        if not lacking:
            return table
        frame = table.frame.with_columns(pl.lit(None, pl.String).alias(name) for name in lacking)
        return replace(table, frame=frame, columns=list(dict.fromkeys([*self.columns, *table.columns])))

    @classmethod
    def of_parts(cls, parts: Sequence["FilePlan"]) -> "FilePlan":
        """The plan of a whole file. Its first part settles the roles, unless later parts add columns."""
        columns = tuple(dict.fromkeys(name for part in parts for name in part.columns))
        return cls(columns, parts[0].roles if len(parts[0].columns) == len(columns) else None)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "FilePlan":
        roles: dict[str, Any] = {
            role: tuple(names) if isinstance(names, list) else names
            for role, names in (stored["roles"] or {}).items()
        }
        return cls(tuple(stored["columns"]), Columns(**roles) if roles else None)


@dataclass(frozen=True)
class ReadingPlan:
    """How the cells of a log are written. A field is None until some row has settled it.

    `timed` is true for date-times and false for plain numbers. `day_order` is the order of day and month.
    `date_spelling` is the spelling of numeric dates, and `spellings` has that of each attribute. `has_zone`
    is true if date-times are instants, and false if they are local times of no known zone.
    """

    timed: bool | None = None
    day_order: str | None = None
    date_spelling: Spelling = frozenset()
    spellings: Mapping[str, Spelling] = field(default_factory=dict)
    has_zone: bool | None = None

    def to_json(self) -> dict[str, Any]:
        return {
            "timed": self.timed,
            "day_order": self.day_order,
            "has_zone": self.has_zone,
            "date_spelling": sorted(self.date_spelling),
            "spellings": {name: sorted(spelling) for name, spelling in self.spellings.items()},
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "ReadingPlan":
        spellings = {name: frozenset(kinds) for name, kinds in stored["spellings"].items()}
        date_spelling = frozenset(stored["date_spelling"])
        return cls(stored["timed"], stored["day_order"], date_spelling, spellings, stored["has_zone"])
