"""`incidents`, and its result."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from chronoc.api.keywords import checks_keywords
from chronoc.api.result import Result
from chronoc.errors import OptionError, suggestion
from chronoc.logs.eventlog import EventLog
from chronoc.logs.reading import LogSource, as_log
from chronoc.logs.settings import Inference
from chronoc.mining.drafts import unused
from chronoc.mining.neighbours import link_bounds, link_chronicle
from chronoc.model import Chronicle, Spec
from chronoc.options import IncidentsKeywords, log_options_in
from chronoc.progress import notes, stage
from chronoc.text import counted, first_few, quoted
from chronoc.triggering.grouping import Grouping, TriggerLink, group_alarms
from chronoc.views.json_documents import Items, as_python

if TYPE_CHECKING:
    from rich.console import RenderableType

    from chronoc.views.pictures.diagrams import Diagram


@dataclass(frozen=True, eq=False, repr=False)
class IncidentsResult(Result):
    """A log's rows grouped into incidents, which are numbered from 0, largest first.

    Attributes
    ----------
    spec : Spec
        The links as chronicles. A link that holds both on a device and at its neighbours gives two.
    """

    log: EventLog
    grouping: Grouping
    chosen: int | None = None

    @cached_property
    def spec(self) -> Spec:
        chronicles: dict[str, Chronicle] = {}
        for link in self.grouping.links:
            for scope in link.delays:
                chronicle = link_chronicle(link, self.log, scope)
                name = unused(chronicle.name, chronicles)
                chronicles[name] = replace(chronicle, name=name)
        return Spec(chronicles, self.log.options)

    @cached_property
    def _incidents(self) -> pl.DataFrame:
        """A row for each incident. `root` is a position, and `first` and `last` are ticks."""
        log = self.log
        return (
            pl.DataFrame({"root": self.grouping.roots, "date": log.dates, "sequence": log.sequences.codes})
            .group_by("root")
            .agg(first=pl.min("date"), last=pl.max("date"), rows=pl.len(), sequences=pl.n_unique("sequence"))
            .sort("rows", "first", "root", descending=[True, False, False])
        )

    def _described(self, most: int | None = None) -> Items:
        log, incidents = self.log, self._incidents.with_row_index("incident")
        incidents = incidents[:most] if self.chosen is None else incidents.filter(incident=self.chosen)
        roots = incidents["root"].to_numpy().astype(np.int32)
        root = {
            "row": log.row_numbers(roots),
            "sequence": log.sequences.text(roots),
            "event": log.types.text(roots),
            "time": log.clock.plain_dates(log.dates[roots]),
        }
        described = {
            "incident": incidents["incident"],
            "root": pl.DataFrame(root).to_struct(),
            **{end: log.clock.plain_dates(incidents[end]) for end in ("first", "last")},
            **incidents.select("rows", "sequences").to_dict(),
        }
        return Items(pl.DataFrame(described).iter_slices())

    def _link(self, link: TriggerLink) -> dict[str, Any]:
        names, clock, bounds = (
            self.log.types.names,
            self.log.clock,
            link_bounds(link.all_delays, self.log.clock),
        )
        return {
            "cause": names[link.cause],
            "effect": names[link.effect],
            "at": link.at,
            "directed": link.directed,
            "alarms": link.alarms,
            "delay": bounds.text(clock.timed),
        }

    def _document(self, most: int | None = None) -> dict[str, Any]:
        links = self.grouping.links
        return {
            "rows": len(self.log),
            "reach": self.log.clock.plain_delay(self.grouping.reach),
            "links": [self._link(link) for link in links if link.cause != link.effect],
            "self_links": [self._link(link) for link in links if link.cause == link.effect],
            "incidents": self._described(most),
        }

    def to_dict(self) -> dict[str, Any]:
        return dict(as_python(self._document()))

    def to_frame(self) -> pl.DataFrame:
        """For each row of the log: `row`, `incident`, `is_root`, `parent`, `sequence`, `time` and `event`.

        `parent` is the row that probably triggered it, or that it repeats. A root has none.
        """
        log, roots = self.log, self.grouping.roots
        numbers = np.zeros(len(log), np.int64)
        numbers[self._incidents["root"].to_numpy()] = np.arange(self._incidents.height)
        rows = pl.DataFrame(
            {
                "row": log.row_numbers(),
                "incident": numbers[roots],
                "is_root": roots == np.arange(len(log)),
                "parent": log.row_numbers()[self.grouping.parents],
                "sequence": log.sequences.text(),
                "time": log.clock.dates(log.dates),
                "event": log.types.text(),
            }
        ).with_columns(parent=pl.when(~pl.col("is_root")).then("parent"))
        return rows if self.chosen is None else rows.filter(incident=self.chosen)

    def _diagrams(self, top: int | None) -> "Sequence[Diagram]":
        from chronoc.views.pictures.incidents import incident_tree, links_graph

        number = self.chosen or 0
        roots = self._incidents["root"][number : number + 1]
        trees = [incident_tree(self.log, self.grouping, root, number) for root in roots]
        return trees if self.chosen is not None else [links_graph(self._document(0)["links"]), *trees]

    def __rich__(self) -> "RenderableType":
        from chronoc.views.incidents import MOST_INCIDENTS, incident_view, incidents_view

        if self.chosen is not None:
            return incident_view(self.log, self.grouping, self._incidents["root"][self.chosen], self.chosen)
        document = as_python(self._document(MOST_INCIDENTS))
        return incidents_view(document, self._incidents.height, self.log.topology is not None)


@checks_keywords
def incidents(log: LogSource, **options: Unpack[IncidentsKeywords]) -> IncidentsResult:
    """Group a log's alarms into incidents, each with a probable root.

    It learns which types trigger which, on a device and, with `topology`, from one to its neighbours. Each
    alarm then joins the incident of its likeliest trigger, or starts one if it probably had no trigger.

    Parameters
    ----------
    log : path, frame, list of rows or EventLog
        The events. A path may be a folder or a glob, and several may be given as a list.

    Returns
    -------
    IncidentsResult
        The links between types, and the incident of each row.

    Raises
    ------
    LogError, OptionError
        If the log, the topology or the order cannot be read, or an option is not valid.
    LimitError
        If there are too many types, or too many pairs of alarms that may trigger each other.

    Examples
    --------
    >>> starts = [(fault % 5, 977 * fault + fault**3 % 700) for fault in range(60)]
    >>> rows = [{"sequence": s, "time": t, "event": "DOWN"} for s, t in starts]
    >>> rows += [{"sequence": s, "time": t + 3 + s % 3, "event": "LOSS"} for s, t in starts]
    >>> found = incidents(rows).to_dict()
    >>> [(link["cause"], link["effect"]) for link in found["links"]], len(found["incidents"])
    ([('DOWN', 'LOSS')], 60)
    """
    names, chosen = _order(options["order"]), options["incident"]
    read = as_log(log, attributes=(), inference=Inference.FINER_TYPES, **log_options_in(options))
    with stage("grouping alarms"):
        result = IncidentsResult(read, group_alarms(read, _type_codes(names, read)), chosen)
    if chosen is not None and chosen not in range(total := len(np.unique(result.grouping.roots))):
        raise OptionError(
            f"--incident cannot be {chosen}: the log has {counted(total, 'incident')}, numbered from 0."
        )
    return result


def _order(source: Any) -> list[str]:
    """The types in a file, one on each line, or in a list."""
    if isinstance(source, str | os.PathLike):
        try:
            source = Path(source).expanduser().read_text(encoding="utf-8-sig").splitlines()
        except OSError as error:
            raise OptionError(f"--order: cannot read {source}: {error.strerror}.") from None
        except UnicodeError:
            raise OptionError(f"--order: {source} is not UTF-8. Save it as UTF-8 text.") from None
    elif source is not None and (not hasattr(source, "__iter__") or hasattr(source, "columns")):
        raise OptionError("--order takes a file with a type on each line, or a list of types.")
    names = [name for item in (() if source is None else source) if (name := str(item).strip())]
    if source is not None and not names:
        raise OptionError("--order lists no type. Write one on each line, from root to symptom.")
    if twice := [name for name, times in Counter(names).items() if times > 1]:
        raise OptionError(f"--order lists {quoted(twice[0])} twice. Give each type one place.")
    return names


def _type_codes(names: list[str], log: EventLog) -> list[int]:
    codes = log.types.code_of
    unknown = [name for name in names if name not in codes]
    if unknown and len(unknown) == len(names):
        raise OptionError(
            f"--order lists no type of the log. Its first line is {quoted(unknown[0])}."
            f"{suggestion(unknown[0], codes)}"
            " Write one type on each line."
        )
    if unknown:
        notes.warning(f"the log lacks {counted(len(unknown), 'type')} of --order: {first_few(unknown)}")
    return [codes[name] for name in names if name in codes]
