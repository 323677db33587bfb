"""What `diagnose` shows in a terminal."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import polars as pl
from rich.console import Group, RenderableType

from chronoc.views.terminal import counted, line, table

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
    listing = _states(sequences.with_row_index("case"), matches) if timeline is None else _periods(timeline)
    parts = [*listing, line(), _totals(sequences)]
    if undecided := int((sequences["undecided"].list.len() > 0).sum()):
        parts.append(
            line(
                f"In {counted(undecided, 'sequence')} an absence or a count runs past the log's edge, so it"
                " is no evidence. --closed says that nothing happened outside the log."
            )
        )
    if accuracy is not None and confusion is not None:
        parts += [line(), *_scores(accuracy, confusion)]
    return Group(*parts)


def _states(sequences: pl.DataFrame, matches: Callable[[int, str], int]) -> Iterator[RenderableType]:
    labels = ["label"] * ("label" in sequences.columns)
    # What was found, and what was got wrong, is what a reader looks for.
    first = pl.col("state").eq_missing(pl.col("label")) if labels else pl.col("chronicles").list.len() == 0
    shown = sequences.sort(first, maintain_order=True) if len(sequences) > MOST_ROWS else sequences
    rows = [
        (
            row["sequence"],
            *(row[name] for name in labels),
            row["state"] or NO_STATE,
            next((f"{support:g}" for support in row["support"]), ""),
            _few(
                [
                    f"{state} {support:g}"
                    for state, support in zip(row["states"], row["support"], strict=True)
                ][max(len(row["tied"]), 1) :]
            ),
            _few([f"{name} ({matches(row['case'], name):,})" for name in row["chronicles"]]),
        )
        for row in shown.head(MOST_ROWS).iter_rows(named=True)
    ]
    yield table(["sequence", *labels, "state", "support", "other candidates", "evidence (matches)"], rows)
    yield from _rest(len(sequences), "sequence")


def _periods(timeline: pl.DataFrame) -> Iterator[RenderableType]:
    rows = [
        (sequence, str(start), str(end), state or NO_STATE, _few(chronicles))
        for sequence, state, start, end, chronicles in timeline.head(MOST_ROWS).iter_rows()
    ]
    yield table(["sequence", "from", "to", "state", "evidence"], rows)
    yield from _rest(len(timeline), "period")


def _totals(sequences: pl.DataFrame) -> RenderableType:
    kind = pl.when(pl.col("tied").list.len() > 0).then(pl.lit("tied")).otherwise("state")
    totals = sequences.group_by(state=kind).len().sort("len", "state", descending=[True, False])
    shares = ", ".join(f"{count:,} {state or 'with no state'}" for state, count in totals.iter_rows())
    return line(counted(len(sequences), "sequence") + (f": {shares}" if shares else ""))


def _scores(accuracy: float, confusion: Mapping[str, Mapping[str | None, int]]) -> Iterator[RenderableType]:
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


def _few(names: Sequence[str]) -> str:
    more = [f"{len(names) - MOST_NAMES} more"] * (len(names) > MOST_NAMES)
    return ", ".join([*names[:MOST_NAMES], *more])


def _rest(total: int, noun: str) -> Iterator[RenderableType]:
    if total > MOST_ROWS:
        yield line(
            f"... and {counted(total - MOST_ROWS, f'more {noun}')}. --format csv lists them all.", "dim"
        )
