"""Which of a stream's records are alerts, and what becomes of them: delivery, and metrics."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import polars as pl

from chronoc.logs.eventlog import EventLog
from chronoc.model import Chronicle
from chronoc.progress import notes
from chronoc.streaming.following import State
from chronoc.streaming.records import Batch, json_lines
from chronoc.text import counted

if TYPE_CHECKING:
    from chronoc.streaming.delivery import Receiver

PATIENCE_SECONDS = 5.0
"""At the end of a run, how long to wait for a receiver that takes no alert."""
_FIELDS = pl.Struct(dict.fromkeys(["kind", "chronicle", "id"], pl.String))


@dataclass
class StreamFigures:
    """Counts of this run, which the metrics' thread reads. `latest` is a recent date, as a Unix time."""

    rows_read: int = 0
    rows_late: int = 0
    rows_bad: int = 0
    rows_held: int = 0
    latest: float | None = None
    alerts: Counter[str] = field(default_factory=Counter)

    def update(self, batch: EventLog, bad: int, held: int) -> None:
        self.rows_read, self.rows_bad, self.rows_held = self.rows_read + len(batch), bad, held
        if len(batch) and batch.clock.timed:
            self.latest = float(batch.clock.delay(int(batch.dates.max())))
            if batch.clock.zone is None:  # Dates with no zone are taken as this machine's local time.
                self.latest -= time.localtime().tm_gmtoff


class Alerts:
    """Counts the alerts among a stream's records, and queues them for each receiver.

    `state` comes from a checkpoint, and holds what an earlier run did not deliver.
    """

    def __init__(self, state: State) -> None:
        self.figures, self.has_metrics, self.is_active = StreamFigures(), False, False
        self.provisional = False
        """Whether a run from the next checkpoint will make the coming records again."""
        self._receivers: list[Receiver] = []
        self._waiting: dict[str, list[str]] = dict(state.get("undelivered", {}))
        self._queued_early = set(state.get("provisional", ()))
        self._with_trigger: list[str] = []
        self._running, self._delivered_when_saved = ExitStack(), 0

    def start(self, webhook: str | None, alertmanager: str | None, metrics: str | int | None) -> None:
        """The HTTP libraries are imported only for a run that needs them."""
        if webhook is not None or alertmanager is not None:
            from chronoc.streaming.delivery import Receiver

            if webhook is not None:
                self._receivers.append(Receiver("webhook", webhook, self._waiting.pop("webhook", ())))
            if alertmanager is not None:
                waiting = self._waiting.pop("alertmanager", ())
                self._receivers.append(Receiver("alertmanager", alertmanager, waiting))
        if metrics is not None:
            from chronoc.streaming.metrics import serving_metrics

            self._running.enter_context(serving_metrics(metrics, self.figures, self._receivers))
        self.has_metrics = metrics is not None
        self.is_active = self.has_metrics or bool(self._receivers)
        for kind, lines in self._waiting.items():
            if lines:
                notes.warning(f"the checkpoint keeps {counted(len(lines), 'alert')} for --{kind}")

    def expect(self, chronicles: Sequence[Chronicle]) -> None:
        self._with_trigger = [chronicle.name for chronicle in chronicles if chronicle.trigger]
        self.figures.alerts.update({chronicle.name: 0 for chronicle in chronicles})

    def take(self, batch: Batch) -> Batch:
        """Count and queue the batch's alerts, and return it."""
        self.figures.rows_late += sum(records.size for records in batch if records.kind == "late")
        lines = json_lines([records for records in batch if records.kind in ("match", "violation")])
        if lines.is_empty():
            return batch
        records = lines.str.json_decode(_FIELDS).struct.unnest().with_columns(line=lines)
        alerts = records.filter(
            (pl.col("kind") == "violation") == pl.col("chronicle").is_in(self._with_trigger)
        )
        new = alerts.filter(~pl.col("id").is_in(list(self._queued_early)))
        if self.provisional:
            self._queued_early.update(alerts["id"])
        elif self._queued_early:
            self._queued_early.difference_update(alerts["id"])
        self.figures.alerts.update(dict(new["chronicle"].value_counts().iter_rows()))
        for receiver in self._receivers:
            receiver.add(new["line"].to_list())
        return batch

    @property
    def has_changed(self) -> bool:
        """Whether an alert has been delivered since `state` was last called."""
        return sum(receiver.delivered for receiver in self._receivers) != self._delivered_when_saved

    def state(self) -> State:
        self._delivered_when_saved = sum(receiver.delivered for receiver in self._receivers)
        waiting = {receiver.kind: receiver.undelivered() for receiver in self._receivers}
        return {"undelivered": self._waiting | waiting, "provisional": sorted(self._queued_early)}

    def close(self, are_saved: bool = False) -> None:
        """Deliver what can be, and warn of the rest, which either `are_saved` in a checkpoint or are lost."""
        deadline = time.monotonic() + PATIENCE_SECONDS if are_saved else None
        with self._running:
            for receiver in (one for one in self._receivers if not one.is_closed):
                receiver.close(PATIENCE_SECONDS, deadline)
                if left := len(receiver):
                    fate = (
                        "They are in the checkpoint." if are_saved else "Only a checkpoint keeps such alerts."
                    )
                    notes.warning(f"the {receiver.kind} did not get {counted(left, 'alert')}. {fate}")
