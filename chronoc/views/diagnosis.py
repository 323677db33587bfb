"""What `diagnose` shows in a terminal."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import polars as pl
from rich.console import Group, RenderableType

from chronoc.text import counted, first_few
from chronoc.views.terminal import line, table

NO_STATE = "(none)"
MOST_ROWS = 50
MOST_NAMES = 3


def report(
    sequences: pl.DataFrame,
    matches: Callable[[int, str], int],
    timeline: pl.DataFrame | None,
    accuracy: float | None,
    confusion: Mapping[str, Mapping[str | None, int]] | None,
) -> RenderableType:
    """The states or the timeline, their totals, and the accuracy if there are labels.

    `matches(row, chronicle)` is the chronicle's number of matches in that row of `sequences`.
    """
    listing = (
        _state_table(sequences.with_row_index("case"), matches)
        if timeline is None
        else _period_table(timeline)
    )
    parts = [*listing, line(), _totals(sequences)]
    if undecided := int((sequences["undecided"].list.len() > 0).sum()):
        parts.append(
            line(
                f"In {counted(undecided, 'sequence')} an absence or a count runs past the log's edge, so it"
                " is no evidence. --closed says that nothing happened outside the log."
            )
        )
    if accuracy is not None and confusion is not None:
        parts += [line(), *_accuracy_table(accuracy, confusion)]
    return Group(*parts)


def _state_table(sequences: pl.DataFrame, matches: Callable[[int, str], int]) -> Iterator[RenderableType]:
    labels = ["label"] * ("label" in sequences.columns)
    # If the table is cut short, keep the misclassified sequences, or without labels those with a match.
    is_routine = (
        pl.col("state").eq_missing(pl.col("label")) if labels else pl.col("chronicles").list.len() == 0
    )
    shown = sequences.sort(is_routine, maintain_order=True) if len(sequences) > MOST_ROWS else sequences
    rows = [
        (
            row["sequence"],
            *(row[name] for name in labels),
            row["state"] or NO_STATE,
            next((f"{support:g}" for support in row["support"]), ""),
            first_few(_with_support(row["states"], row["support"])[max(len(row["tied"]), 1) :], MOST_NAMES),
            first_few([f"{name} ({matches(row['case'], name):,})" for name in row["chronicles"]], MOST_NAMES),
        )
        for row in shown.head(MOST_ROWS).iter_rows(named=True)
    ]
    yield table(["sequence", *labels, "state", "support", "other candidates", "evidence (matches)"], rows)
    yield from _omitted_note(len(sequences), "sequence")


def _period_table(timeline: pl.DataFrame) -> Iterator[RenderableType]:
    rows = [
        (sequence, str(start), str(end), state or NO_STATE, first_few(chronicles, MOST_NAMES))
        for sequence, state, start, end, chronicles in timeline.head(MOST_ROWS).iter_rows()
    ]
    yield table(["sequence", "from", "to", "state", "evidence"], rows)
    yield from _omitted_note(len(timeline), "period")


def _totals(sequences: pl.DataFrame) -> RenderableType:
    kind = pl.when(pl.col("tied").list.len() > 0).then(pl.lit("tied")).otherwise("state")
    totals = sequences.group_by(state=kind).len().sort("len", "state", descending=[True, False])
    shares = ", ".join(f"{count:,} {state or 'with no state'}" for state, count in totals.iter_rows())
    return line(counted(len(sequences), "sequence") + (f": {shares}" if shares else ""))


def _accuracy_table(
    accuracy: float, confusion: Mapping[str, Mapping[str | None, int]]
) -> Iterator[RenderableType]:
    sizes = {label: sum(row.values()) for label, row in confusion.items()}
    total = sum(sizes.values())
    yield line(
        f"accuracy {accuracy:.1%} over {counted(total, 'labelled sequence')};"
        f" the commonest label has {max(sizes.values()) / total:.1%}",
        "bold",
    )
    states = list(dict.fromkeys([*confusion, *(state for row in confusion.values() for state in row)]))
    rows = [
        (label, *(row.get(state, 0) for state in states), f"{row.get(label, 0) / sizes[label]:.0%}")
        for label, row in confusion.items()
    ]
    yield table(["label \\ state", *(state or NO_STATE for state in states), "recall"], rows)


def _with_support(states: Sequence[str], supports: Sequence[float]) -> list[str]:
    return [f"{state} {support:g}" for state, support in zip(states, supports, strict=True)]


def _omitted_note(total: int, noun: str) -> Iterator[RenderableType]:
    if total > MOST_ROWS:
        yield line(
            f"... and {counted(total - MOST_ROWS, f'more {noun}')}. --format csv lists them all.", "dim"
        )
