"""What `check` found: for a terminal, and as GitHub annotations."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from rich.text import Text

from chronoc.model import Chronicle, Constraint, Interval, Source
from chronoc.solving.checking.diagnostics import Diagnostic, history_line, meaning_of
from chronoc.solving.checking.relations import Hierarchy
from chronoc.solving.checking.verdicts import ChronicleVerdict, Verdicts
from chronoc.specs.fields import place
from chronoc.text import counted, printable
from chronoc.views.terminal import line

MAX_LISTED = 30
"""The most chronicles, bounds or pairs in one list. JSON has them all."""
MAX_DIAGNOSTICS = 100
"""The most errors or warnings of one code, unless the view is verbose."""

_WIDTH = 96
_STYLES = {"error": "bold red", "warning": "bold yellow"}


def check_view(
    verdicts: Verdicts,
    hierarchy: Hierarchy,
    diagnostics: Sequence[Diagnostic],
    ok: bool,
    brief: bool = False,
    verbose: bool = False,
) -> Text:
    """How the chronicles relate, what was proved, what is wrong, and a summary.

    If `brief`, only the last two. If `verbose`, also each chronicle's bounds and the witnesses.
    """
    blocks = [_chronicles(verdicts)] if verbose else []
    blocks += [] if brief else _relations(verdicts, hierarchy, verbose)
    shown = [
        one
        for one, rank in zip(diagnostics, _ranks(diagnostics), strict=True)
        if verbose or rank < MAX_DIAGNOSTICS
    ]
    blocks += map(_diagnostic, shown)
    if hidden := len(diagnostics) - len(shown):
        blocks.append([line(f"... and {hidden:,} more (--verbose lists them)")])
    blocks.append([_summary(verdicts, diagnostics, ok)])
    return Text("\n\n").join(Text("\n").join(block) for block in blocks if block)


def _ranks(diagnostics: Iterable[Diagnostic]) -> Iterator[int]:
    """For each diagnostic, how many of the same code came before it."""
    seen: Counter[str] = Counter()
    for diagnostic in diagnostics:
        yield seen[diagnostic.code]
        seen[diagnostic.code] += 1


def _chronicles(verdicts: Verdicts) -> list[Text]:
    chronicles = verdicts.spec.chronicles
    return [
        text for name, checked in verdicts.findings.items() for text in _chronicle(chronicles[name], checked)
    ]


def _chronicle(chronicle: Chronicle, checked: ChronicleVerdict) -> Iterator[Text]:
    consistency, events = checked.consistency, chronicle.events
    verdict = {True: "can occur", False: "can never occur", None: "is not known to occur"}[consistency.holds]
    yield line(chronicle.name, "bold") + line(f" {verdict}")
    bounds = [
        Constraint(events[i].name, events[j].name, interval).text(chronicle.timed)
        for (i, j), interval in checked.bounds.items()
        if interval != Interval()
    ]
    for number, text in enumerate(_packed(_truncated(bounds))):
        yield line(f"  {'' if number else 'bounds':9}", "dim") + line(text)
    if consistency.holds and consistency.reason:
        yield line(f"  {'':9}{consistency.reason}")
    if consistency.witness:
        yield line("  witness  ", "dim") + line(history_line(consistency.witness, consistency.timed))


def _packed(items: Iterable[str]) -> list[str]:
    """The items on as few lines as possible, in order."""
    lines: list[str] = []
    for item in items:
        if lines and len(lines[-1]) + len(item) < _WIDTH:
            lines[-1] += f"   {item}"
        else:
            lines.append(item)
    return lines


def _truncated(items: Sequence[str]) -> list[str]:
    more = [f"... and {len(items) - MAX_LISTED:,} more (--format json lists them)"]
    return [*items[:MAX_LISTED], *more * (len(items) > MAX_LISTED)]


def _relations(verdicts: Verdicts, hierarchy: Hierarchy, verbose: bool) -> Iterator[list[Text]]:
    relations = verdicts.relations
    implying = {frozenset(pair) for pair, one in relations.items() if one.verdict == "implies"}
    overlaps = {
        frozenset(pair): one for pair, one in reversed(list(relations.items())) if one.verdict == "overlaps"
    }
    linked = {group for link in hierarchy.links for group in link}
    lists = {
        "implication": [f"{' = '.join(a)} => {' = '.join(b)}" for a, b in hierarchy.links]
        + [" = ".join(group) for group in hierarchy.equivalent if group not in linked],
        "overlaps": [
            f"{one.a} and {one.b}"
            + (f": {history_line(one.both, one.timed)}" if verbose and one.both else "")
            for pair, one in reversed(overlaps.items())
            if pair not in implying
        ],
        "proved": [
            f"{one.kind}: [{', '.join(one.chronicles)}]"
            + (f"\n    {meaning_of(one)}" if one.kind != "implies" else "")
            for one in (outcome.expectation for outcome in verdicts.outcomes if outcome.holds)
            if one.kind != "may_overlap"
        ],
        "unknown": [
            f"{one.a} against {one.b}: {one.reason}" for one in relations.values() if one.verdict == "unknown"
        ],
    }
    for title, items in lists.items():
        if items:
            yield [
                line(title, "bold"),
                *(line(text) for item in _truncated(items) for text in f"  {item}".split("\n")),
            ]


def _diagnostic(diagnostic: Diagnostic) -> list[Text]:
    head = line(diagnostic.severity, _STYLES[diagnostic.severity]) + line(f": {diagnostic.message}", "bold")
    return [head + line(f" [{diagnostic.code}]", "dim"), *map(line, _details(diagnostic))]


def _details(diagnostic: Diagnostic) -> list[str]:
    width = max((len(place(source)) for source in diagnostic.places), default=0)
    return [
        *(f"  {place(source):{width}}  {_one_line(source)}" for source in diagnostic.places),
        *diagnostic.notes,
    ]


def _one_line(source: Source) -> str:
    return " ".join(source.text.split())


def _summary(verdicts: Verdicts, diagnostics: Sequence[Diagnostic], ok: bool) -> Text:
    severities = Counter(diagnostic.severity for diagnostic in diagnostics)
    sizes = {
        "chronicle": len(verdicts.findings),
        "expectation": len(verdicts.outcomes),
        "example": len(verdicts.trials),
    }
    checked = ", ".join(
        counted(number, noun) for noun, number in sizes.items() if number or noun == "chronicle"
    )
    found = ", ".join(
        counted(severities[severity], severity) for severity in ("error", "warning") if severities[severity]
    )
    verdict = line("ok", "bold green") if ok else line("failed", "bold red")
    if unknown := verdicts.unknown:
        doubt = f"{counted(unknown, 'verdict')} unknown"
        verdict = (
            line(f"no fault found, but {doubt}", "bold yellow") if ok else verdict + line(f", with {doubt}")
        )
    return verdict + line(f": {checked}" + (f"; {found}" if found else ""))


def github_annotations(diagnostics: Iterable[Diagnostic]) -> Iterator[str]:
    """Workflow commands, which GitHub shows beside the lines of a pull request."""
    for diagnostic in diagnostics:
        where = {
            key: value
            for source in diagnostic.places[:1]
            if source.line
            for key, value in (("file", source.file), ("line", source.line))
        }
        fields = where | {"title": f"chronoc ({diagnostic.code})"}
        properties = (
            f"{key}={_escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}"
            for key, value in fields.items()
        )
        message = "\n".join([diagnostic.message, *_details(diagnostic)])
        yield f"::{diagnostic.severity} {','.join(properties)}::{_escaped(message)}"


def _escaped(text: str) -> str:
    return printable(text).replace("%", "%25").replace("\n", "%0A")
