"""The class of each sequence: from a column of the log, from a table of labels, or from an event."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from chronoc.diagnosis.censoring import comparable_cuts
from chronoc.errors import LogError, OptionError, suggestion
from chronoc.jit import Int32s, Int64s
from chronoc.logs.categorical import Categorical, as_text_or_whole, categorical_of
from chronoc.logs.cells import as_text
from chronoc.logs.columns import usual
from chronoc.logs.eventlog import EventLog
from chronoc.logs.names import find
from chronoc.logs.reading import tables_of
from chronoc.logs.settings import Settings, as_names
from chronoc.progress import notes
from chronoc.text import examples_of

LabelSource = Any
"""A column of the log; a file or a frame with a row for each sequence; or a mapping from sequence ids."""

UNLABELLED = -1
_LABEL_COLUMNS = ("label", "class", "state")


@dataclass(frozen=True, eq=False)
class Classes:
    """Sequence s is of class `names[codes[s]]`, or its code is `UNLABELLED`.

    If the classes come from label events, its rows are hidden from the date `hidden_from[s]` on.
    """

    codes: Int32s
    names: tuple[str, ...]
    hidden_from: Int64s | None = None

    @classmethod
    def of(cls, labels: pl.Series) -> "Classes":
        """Encode one label for each sequence. A null means that the sequence has none."""
        known = Categorical.encode(labels.drop_nulls())
        codes = np.full(len(labels), UNLABELLED, np.int32)
        codes[labels.is_not_null().to_numpy()] = known.codes
        return cls(codes, tuple(known.names))

    @property
    def sizes(self) -> list[int]:
        """The number of sequences in each class."""
        return list(np.bincount(self.codes[self.codes != UNLABELLED], minlength=len(self.names)).tolist())

    def text(self) -> pl.Series:
        """The label of each sequence, or null."""
        return pl.Series([None, *self.names], dtype=pl.String).gather(self.codes - UNLABELLED)


def label_columns(label: LabelSource) -> list[str]:
    """The attributes to read for `label`."""
    return [label] if isinstance(label, str) else []


def labelled(log: EventLog, label: LabelSource, label_events: Sequence[str]) -> tuple[EventLog, Classes]:
    """Return the log and the class of each of its sequences.

    With `label_events`, the log loses each sequence's rows from its label event on, since they would
    reveal the class. The sequences without one are cut short in a comparable way.
    """
    if label is not None and label_events:
        raise OptionError("--label and --label-event both say what the classes are. Keep one.")
    if label_events:
        return _from_events(log, label_events)
    if isinstance(label, str) and log.has_attribute(label):
        classes = _from_column(log, label)
    elif isinstance(label, str) and not os.path.exists(label):  # noqa: PTH110 (Path.exists may raise)
        columns = list(dict.fromkeys([*log.columns, *log.attribute_names]))
        raise OptionError(
            f'--label: "{label}" is neither a column of the log nor a file.{suggestion(label, columns)}'
            f" The columns are: {', '.join(columns[:40])}."
        )
    else:
        classes = _from_table(log, label)
    if missing := int((classes.codes == UNLABELLED).sum()):
        notes.warning(f"{missing:,} of the {len(log.sequences):,} sequences have no label")
    return log, classes


def _from_column(log: EventLog, column: str) -> Classes:
    for role in ("event", "time"):
        if find(column, as_names(log.options.get(role))):
            raise OptionError(
                f'--label: "{column}" is also the column of --{role}, which would give the classes away.'
                f" Name another column with --{role}, or use --label-event."
            )
    cells = pl.DataFrame({"sequence": log.sequences.codes, "label": log.attribute(column)})
    return _from_pairs(
        log, cells if cells["label"].dtype.is_nested() else cells.unique(), f'column "{column}"'
    )


def _from_table(log: EventLog, source: LabelSource) -> Classes:
    where = str(source) if isinstance(source, str | os.PathLike) else "the labels"
    ids, labels = _ids_and_labels(source, where, log)
    code_of = log.sequences.code_of
    written = categorical_of(as_text_or_whole(ids))
    # Where each sequence is a file, the table may give its path instead of its id.
    codes = [code_of.get(name, code_of.get(Path(name).stem)) for name in written.names]
    sequences = pl.Series(codes, dtype=pl.Int32).gather(written.codes)
    if not sequences.count():
        raise LogError(
            f"no sequence of the log is in {where}."
            f" The log has ids such as {examples_of(log.sequences.names)},"
            f" and {where} such as {examples_of(written.names)}."
            " Name the log's column of ids with --sequence."
        )
    return _from_pairs(log, pl.DataFrame({"sequence": sequences, "label": labels}), where)


def _ids_and_labels(source: LabelSource, where: str, log: EventLog) -> tuple[pl.Series, pl.Series]:
    """The sequence ids and the labels in a mapping, a frame or a file."""
    if isinstance(source, Mapping) or (hasattr(source, "items") and not hasattr(source, "columns")):
        keys = [str(id) for id, _ in source.items()]
        labels = [_label_text(label) for _, label in source.items()]
        return pl.Series(keys, dtype=pl.String), pl.Series(labels, dtype=pl.String)
    if not isinstance(source, str | os.PathLike) and not hasattr(source, "columns"):
        raise OptionError(f"label={source!r:.60} is not a column, a file, a frame or a mapping from ids.")
    frames = [table.frame for table in tables_of(source, Settings.of({}))]
    frame = pl.concat(frames, how="diagonal_relaxed")
    if frame.is_empty():
        raise LogError(
            f"{where} has no rows. Write a header such as sequence,label and a row for each sequence."
        )
    names = [column.name for column in frame if as_text(column).count()]
    if len(names) < 2:
        raise LogError(
            f"{where} needs two filled columns, such as sequence,label. It has: {', '.join(names)}."
        )
    id_column = find(log.options.get("sequence") or "", names) or usual("sequence", names)
    label = next(
        (found for name in _LABEL_COLUMNS if (found := find(name, names)) not in (None, id_column)), None
    )
    ids = id_column or next(name for name in names if name != label)
    if len(names) > 2 and label is None:
        raise LogError(f'{where}: which of {", ".join(names)} holds the labels? Call that column "label".')
    if not id_column and not label and names[0] in log.sequences.code_of:
        raise LogError(f"{where} has no header. Add a first line such as sequence,label.")
    return frame[ids], frame[label or next(name for name in names if name != ids)]


def _label_text(label: object) -> str | None:
    """Spell a label as a column would: a missing value or NaN is no label, and a Boolean is lower case."""
    if label is None or str(label) == "<NA>" or label != label:
        return None
    return str(label).lower() if isinstance(label, bool | np.bool_) else str(label)


def _from_pairs(log: EventLog, cells: pl.DataFrame, where: str) -> Classes:
    """Classes from rows of `sequence` and `label`. A sequence with two different labels is an error."""
    known = cells.with_columns(label=as_text(cells["label"])).drop_nulls().unique().sort("sequence", "label")
    if known.is_empty():
        raise LogError(f"{where}: every label is empty.")
    if len(clashes := known.filter(pl.col("sequence").is_duplicated())):
        (sequence, first), (_, second) = clashes.head(2).rows()
        raise LogError(
            f'{where}: sequence "{log.sequences.names[sequence]}" is both "{first}" and "{second}".'
            " A sequence has one label: name the column of sequence ids with --sequence."
        )
    labels = pl.repeat(None, len(log.sequences), dtype=pl.String, eager=True)
    return Classes.of(labels.scatter(known["sequence"], known["label"]))


def _from_events(log: EventLog, types: Sequence[str]) -> tuple[EventLog, Classes]:
    """The first row of one of `types` names its sequence's class. Rows from its date on are hidden.

    The other sequences are cut short too, or their length and their endings would give their class away.
    """
    code_of = log.types.code_of
    for name in types:
        if name not in code_of:
            notes.warning(f'--label-event: the log has no event of type "{name}".{suggestion(name, code_of)}')
    label_rows = np.flatnonzero(
        np.isin(log.types.codes, [code_of[name] for name in types if name in code_of])
    )
    label_rows = label_rows[np.lexsort((log.types.codes[label_rows], log.dates[label_rows]))]
    sequences, firsts = np.unique(log.sequences.codes[label_rows], return_index=True)
    firsts = label_rows[firsts]
    hidden_from = comparable_cuts(log, sequences, log.dates[firsts])
    labels = pl.repeat(f"no {' or '.join(types)}", len(log.sequences), dtype=pl.String, eager=True)
    shown = np.flatnonzero(log.dates < hidden_from[log.sequences.codes]).astype(np.int32)
    classes = Classes.of(labels.scatter(sequences, log.types.text(firsts.astype(np.int32))))
    return log.take(shown), replace(classes, hidden_from=hidden_from)
