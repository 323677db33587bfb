"""A stream's figures, served to Prometheus."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from chronoc.errors import OptionError

if TYPE_CHECKING:
    from chronoc.streaming.alerts import StreamFigures
    from chronoc.streaming.delivery import Receiver


class _StreamCollector(Collector):
    def __init__(self, figures: "StreamFigures", receivers: Sequence["Receiver"]) -> None:
        self._figures, self._receivers = figures, receivers

    def collect(self) -> Iterator[Metric]:
        figures, receivers = self._figures, self._receivers
        yield CounterMetricFamily("chronoc_rows_read", "Rows that were read.", figures.rows_read)
        yield CounterMetricFamily("chronoc_rows_late", "Rows that came too late.", figures.rows_late)
        yield CounterMetricFamily("chronoc_rows_bad", "Rows that could not be read.", figures.rows_bad)
        yield GaugeMetricFamily("chronoc_rows_held", "Rows kept for matches to come.", figures.rows_held)
        if figures.latest is not None:
            yield GaugeMetricFamily(
                "chronoc_lag_seconds", "Age of the latest date.", time.time() - figures.latest
            )
        alerts = CounterMetricFamily("chronoc_alerts", "Alerts that were raised.", labels=["chronicle"])
        for name, number in list(figures.alerts.items()):
            alerts.add_metric([name], number)
        yield alerts
        by_receiver = ["receiver"]
        failures = CounterMetricFamily(
            "chronoc_delivery_failures", "Requests that failed.", labels=by_receiver
        )
        dropped = CounterMetricFamily(
            "chronoc_alerts_dropped", "Alerts lost to a full queue.", labels=by_receiver
        )
        queued = GaugeMetricFamily("chronoc_alerts_queued", "Alerts not yet delivered.", labels=by_receiver)
        for receiver in receivers:
            failures.add_metric([receiver.kind], receiver.failures)
            dropped.add_metric([receiver.kind], receiver.dropped)
            queued.add_metric([receiver.kind], len(receiver))
        yield from (failures, dropped, queued)


@contextmanager
def serving_metrics(
    address: str | int, figures: "StreamFigures", receivers: Sequence["Receiver"]
) -> Iterator[None]:
    """Serve `/metrics` at `[HOST:]PORT`, on loopback unless a host is named."""
    parts = re.fullmatch(r"(?:\[?(.*?)\]?:)?([0-9]{1,5})", str(address))
    if parts is None or not 0 < int(parts[2]) < 2**16:
        raise OptionError(f'--metrics cannot be "{address}": write a port such as 9464, or HOST:PORT.')
    registry = CollectorRegistry()
    registry.register(_StreamCollector(figures, receivers))
    try:
        server, _ = start_http_server(int(parts[2]), parts[1] or "127.0.0.1", registry)
    except OSError as error:
        raise OptionError(f"--metrics cannot listen on {address}: {error.strerror}.") from None
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()
