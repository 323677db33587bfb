"""What `tighten` shows in a terminal."""

from collections.abc import Iterable, Iterator

from rich.console import Group, RenderableType

from chronoc.model import Interval
from chronoc.model.delays import Delay, spell_delay
from chronoc.model.rounding import approximate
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
    yield line(f"{report.name}: width {width}{' before rounding' * result.is_rounded}, {proof}", "bold")
    for constraint in result.chronicle.constraints:
        yield line(f"  {constraint.text(result.chronicle.timed)}", "cyan")
    units = counted(result.units, f"{result.per} row" if result.per else "sequence")
    matches = counted(report.input_matches, "disjoint match", "disjoint matches")
    yield line(
        f"  covers {result.covered:,} of the {units} that matched, and finds {report.matches:,} of {matches}"
    )
    if len(result.left_out):
        yield line(f"  leaves out {_left_out(report)}")
    if len(result.quorum_widths) > 1:
        yield line(f"  width by --quorum: {', '.join(_quorum_widths(report))}", "dim")


def _quorum_widths(report: TighteningReport) -> Iterator[str]:
    clock = report.log.clock
    for quorum, ticks in report.tightened.quorum_widths.items():
        width = Delay(clock.delay(ticks), clock.timed)
        yield f"{approximate(width, Interval()) if clock.timed else width} at {float(quorum):g}"


def _left_out(report: TighteningReport) -> str:
    units = report.left_out()
    shown = [
        f"row {unit['row']} ({unit['sequence']} at {unit['time']})" if "row" in unit else unit["sequence"]
        for unit in units.head(MOST_LISTED).to_dicts()
    ]
    more = and_more(len(units) - MOST_LISTED)
    return ", ".join(shown) + (f"{more} (--format json lists all)" if more else "")
