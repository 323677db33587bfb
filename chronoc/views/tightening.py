"""What `tighten` shows in a terminal."""

from collections.abc import Iterable, Iterator

from rich.console import Group, RenderableType

from chronoc.model.delays import spell_delay
from chronoc.solving.tightening.tightened import TighteningReport
from chronoc.text import and_more, counted
from chronoc.views.terminal import line

MOST_LISTED = 10


def summary(reports: Iterable[TighteningReport]) -> Group:
    parts = [part for report in reports for part in (line(), *_section(report))]
    return Group(*parts[1:] or [line("The spec has no chronicle to tighten.")])


def _section(report: TighteningReport) -> Iterator[RenderableType]:
    result, clock = report.tightened, report.log.clock
    if not result.units:
        yield line(f"{report.name}: no match, so left as it was", "bold")
        return
    width, least = (
        spell_delay(clock.delay(ticks), clock.timed) for ticks in (result.width, result.lower_bound)
    )
    gap = "" if result.optimal else f"{1 - result.lower_bound / result.width:.1%}"
    proof = "proven least" if result.optimal else f"not proven least: none is under {least} (gap {gap})"
    yield line(f"{report.name}: width {width}, {proof}", "bold")
    for constraint in result.chronicle.constraints:
        yield line(f"  {constraint.text(result.chronicle.timed)}", "cyan")
    units = counted(result.units, f"{result.per} row" if result.per else "sequence")
    matches = counted(report.input_matches, "disjoint match", "disjoint matches")
    yield line(
        f"  covers {result.covered:,} of the {units} that matched, and finds {report.matches:,} of {matches}"
    )
    if len(result.left_out):
        yield line(f"  leaves out {_left_out(report)}")


def _left_out(report: TighteningReport) -> str:
    units = report.left_out()
    shown = [
        f"row {unit['row']} ({unit['sequence']} at {unit['time']})" if "row" in unit else unit["sequence"]
        for unit in units.head(MOST_LISTED).to_dicts()
    ]
    more = and_more(len(units) - MOST_LISTED)
    return ", ".join(shown) + (f"{more} (--format json lists all)" if more else "")
