"""The tables of `incidents`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich.console import Group, RenderableType

from chronoc.text import counted, first_few, percent
from chronoc.views.terminal import line, spell_date, table

if TYPE_CHECKING:
    from chronoc.logs.eventlog import EventLog
    from chronoc.triggering.grouping import Grouping

MOST_INCIDENTS, MOST_LINKS, MOST_ROWS = 10, 20, 50


def incidents_view(document: Mapping[str, Any], total: int, has_topology: bool) -> RenderableType:
    """`document` is the JSON result with only the largest of the `total` incidents."""
    if not (rows := document["rows"]):
        return line("The log has no rows, so there is no incident.")
    reduction = f"{rows / total:,.1f} alarms each, and {percent(1 - total / rows)} fewer to look at"
    parts = [line(f"{counted(rows, 'alarm')} in {counted(total, 'incident')}: {reduction}.", "bold")]
    if not has_topology:
        parts.append(line("Each incident is in one sequence. --topology follows faults to neighbours."))
    largest = [
        (
            one["incident"],
            one["rows"],
            one["sequences"],
            one["root"]["event"],
            one["root"]["sequence"],
            str(one["first"]),
            str(one["last"]),
        )
        for one in document["incidents"]
    ]
    return Group(
        *parts,
        line(),
        *_links(document["links"], document["self_links"], document["reach"]),
        line(),
        line("The largest incidents. --incident N shows one, and -o FILE.csv gives each row's.", "bold"),
        table(["incident", "alarms", "sequences", "probable root", "on", "from", "to"], largest),
    )


def _links(links: Sequence[Any], self_links: Sequence[Any], reach: object) -> Iterator[RenderableType]:
    if not links:
        yield line(f"No type follows another within {reach} more often than chance explains.")
    else:
        cut = f" Here are {MOST_LINKS}; --format json has all." * (len(links) > MOST_LINKS)
        yield line(f"{counted(len(links), 'link')} between types, strongest first.{cut}", "bold")
        rows = [
            (
                f"{one['cause']} {'->' if one['directed'] else '--'} {one['effect']}",
                one["at"],
                one["delay"],
                one["alarms"],
            )
            for one in links[:MOST_LINKS]
        ]
        yield table(["link", "at", "delay", "alarms"], rows)
    if undirected := sum(not one["directed"] for one in links):
        yield line(
            f"-- marks {counted(undirected, 'link')} whose alarms mostly share their date, so that the"
            " direction is a guess. --order settles it."
        )
    if spreading := [one["cause"] for one in self_links if one["at"] != "same"]:
        yield line(f"Types that spread to the same type at a neighbour: {first_few(spreading, MOST_LINKS)}.")


def incident_view(log: "EventLog", grouping: "Grouping", root: int, number: int) -> RenderableType:
    """The first rows of the incident whose root is at this position."""
    members = grouping.members(root, log)
    shown = members[:MOST_ROWS]
    dates = [spell_date(log.clock, date) for date in log.dates[shown].tolist()]
    parents = ["probable root", *map(str, log.row_numbers()[grouping.parents[shown[1:]]])]
    rows = zip(
        map(str, log.row_numbers(shown)),
        dates,
        log.sequences.text(shown),
        log.types.text(shown),
        parents,
        strict=True,
    )
    cut = f" Here are the first {MOST_ROWS}; -o FILE.csv has all." * (len(members) > MOST_ROWS)
    return Group(
        line(f"Incident {number} has {counted(len(members), 'alarm')}.{cut}", "bold"),
        table(["row", "time", "sequence", "event", "follows row"], rows),
    )
