"""A chronicle's `severity`, `labels` and `summary`, as columns of its records."""

from collections.abc import Mapping

import polars as pl

from chronoc.jit import Int32s
from chronoc.logs.categorical import as_written
from chronoc.logs.eventlog import EventLog
from chronoc.model import Chronicle
from chronoc.model.summary import Placeholder


def annotations(
    chronicle: Chronicle, log: EventLog, sequences: Int32s, positions: Mapping[str, Int32s]
) -> dict[str, pl.Series]:
    """The columns that the chronicle has, for records with these sequence codes and these rows by event.

    In the summary, an empty cell or an event that has no row gives empty text.
    """

    def repeated(text: str) -> pl.Series:
        return pl.repeat(text, len(sequences), dtype=pl.String, eager=True)

    def filled(piece: str | Placeholder) -> pl.Series:
        if isinstance(piece, str):
            return repeated(piece)
        if piece.event is None:
            return log.sequences.names.gather(sequences)
        if piece.event not in positions:
            return repeated("")
        return as_written(log.attribute(piece.attribute, positions[piece.event]))

    columns = {}
    if chronicle.severity is not None:
        columns["severity"] = repeated(chronicle.severity)
    if chronicle.summary:
        pieces = pl.DataFrame({str(n): filled(piece) for n, piece in enumerate(chronicle.summary_pieces)})
        columns["summary"] = pieces.select(pl.concat_str(pl.all().fill_null(""))).to_series()
    if chronicle.labels:
        labels = {name: repeated(value) for name, value in chronicle.labels}
        columns["labels"] = pl.DataFrame(labels).to_struct()
    return columns
