"""Sending alerts to a webhook or to Alertmanager, at least once and without holding up the stream.

A URL may hold a secret, so no message names one.
"""

import json
import re
import time
from collections import deque
from collections.abc import Sequence
from threading import Condition, Thread
from typing import Any, Literal
from urllib.parse import urlsplit

import requests

from chronoc.errors import OptionError
from chronoc.progress import notes
from chronoc.text import counted

ReceiverKind = Literal["webhook", "alertmanager"]

MOST_QUEUED = 100_000
"""The most alerts that wait for one receiver. Past that, the oldest are dropped."""
TIMEOUT_SECONDS = 10.0
PAUSE_SECONDS = (0.25, 30.0)
"""The least and the greatest pause after a failure. It doubles with each failure in a row."""
_WARNING_SECONDS = 60.0
_ALERTMANAGER_PATH = "/api/v2/alerts"
_ALERTMANAGER_BATCH = 64
_REJECTED = (400, 413, 422)
"""Statuses that blame the alert and not the receiver, so that other alerts should go first."""


class Receiver:
    """A queue of alerts, as lines of JSON, and the thread that posts them in order."""

    def __init__(self, kind: ReceiverKind, url: str, waiting: Sequence[str] = ()) -> None:
        self.kind, self._url = kind, _checked_url(kind, url)
        self.delivered = self.failures = self.dropped = 0
        self._waiting, self._sending = deque(waiting), list[str]()
        self._changed, self.is_closed = Condition(), False
        self._warned_at: dict[str, float] = {}
        self._thread = Thread(target=self._run, name=f"chronoc {kind}", daemon=True)
        self._thread.start()

    def __len__(self) -> int:
        with self._changed:
            return len(self._sending) + len(self._waiting)

    def undelivered(self) -> list[str]:
        with self._changed:
            return [*self._sending, *self._waiting]

    def add(self, lines: Sequence[str]) -> None:
        with self._changed:
            self._waiting.extend(lines)
            excess = max(len(self._waiting) - MOST_QUEUED, 0)
            for _ in range(excess):
                self._waiting.popleft()
            self._changed.notify_all()
        if excess:
            self.dropped += excess
            self._warn(
                "full",
                f"the queue of the {self.kind} is at its limit of {MOST_QUEUED:,} alerts, so the oldest are"
                f" LOST ({self.dropped:,} so far). Mend the receiver, or give the chronicle a throttle.",
            )

    def close(self, patience: float, deadline: float | None) -> None:
        """Go on until all is delivered, nothing has been for `patience` seconds, or the `deadline` passes."""
        delivered, since = -1, 0.0
        with self._changed:
            while len(self) and (deadline is None or time.monotonic() < deadline):
                if delivered != self.delivered:
                    delivered, since = self.delivered, time.monotonic()
                elif time.monotonic() - since > patience:
                    break
                self._changed.wait(0.1)
            self.is_closed = True
            self._changed.notify_all()

    def _run(self) -> None:
        pause, size = 0.0, _ALERTMANAGER_BATCH if self.kind == "alertmanager" else 1
        with requests.Session() as session:
            while True:
                with self._changed:
                    self._changed.wait_for(lambda: self.is_closed, pause)
                    self._changed.wait_for(lambda: self.is_closed or self._waiting)
                    if self.is_closed:
                        return
                    self._sending = [self._waiting.popleft() for _ in range(min(size, len(self._waiting)))]
                outcome = self._post(session, self._sending)
                with self._changed:
                    self._settle(outcome)
                    self._changed.notify_all()
                least, most = PAUSE_SECONDS
                pause = 0.0 if _is_success(outcome) else min(max(2 * pause, least), most)

    def _post(self, session: requests.Session, lines: Sequence[str]) -> int | str:
        """The status of the answer, or why there was none."""
        body = lines[0] if self.kind == "webhook" else json.dumps(list(map(alertmanager_alert, lines)))
        try:
            with session.post(
                self._url,
                body.encode(),
                headers={"Content-Type": "application/json"},
                timeout=TIMEOUT_SECONDS,
                allow_redirects=False,  # Only the user names where alerts go.
                stream=True,
            ) as answer:
                answer.raw.read(2**16)  # A short answer that is read leaves the connection open.
                return answer.status_code
        except Exception as error:  # Whatever it is, the thread must go on. Its text may quote the URL.
            return type(error).__name__

    def _settle(self, outcome: int | str) -> None:
        sent, self._sending = self._sending, []
        if _is_success(outcome):
            self.delivered += len(sent)
            if self._warned_at.pop("failure", None) is not None and not self._waiting:
                notes.info(f"the {self.kind} has all the alerts again")
            return
        self.failures += 1
        if outcome in _REJECTED:
            self._waiting.extend(sent)
        else:
            self._waiting.extendleft(reversed(sent))
        reason = f"status {outcome}" if isinstance(outcome, int) else outcome
        self._warn(
            "failure", f"the {self.kind} failed ({reason}). Trying again, with {counted(len(self), 'alert')}."
        )

    def _warn(self, topic: str, message: str) -> None:
        now = time.monotonic()
        if now - self._warned_at.get(topic, -_WARNING_SECONDS) >= _WARNING_SECONDS:
            self._warned_at[topic] = now
            notes.warning(message)


def _is_success(outcome: int | str) -> bool:
    return isinstance(outcome, int) and 200 <= outcome < 300


def _checked_url(kind: ReceiverKind, url: str) -> str:
    try:
        parts = urlsplit(str(url))
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise OptionError(f"--{kind} takes a URL that begins with http:// or https://, and names a host.")
    if kind == "alertmanager":
        parts = parts._replace(
            path=parts.path.rstrip("/").removesuffix(_ALERTMANAGER_PATH) + _ALERTMANAGER_PATH
        )
    return parts.geturl()


def alertmanager_alert(line: str) -> dict[str, Any]:
    """A record as Alertmanager's API v2 takes it. Alerts with equal labels are one, so the id is a label.

    >>> alertmanager_alert('{"chronicle": "flap", "key": {"if name": 7}, "id": "ab"}')["labels"]
    {'if_name': '7', 'alertname': 'flap', 'id': 'ab'}
    """
    record = json.loads(line, parse_float=str, parse_int=str)
    labels = {**(record.get("key") or {}), **record.get("labels", {})}
    labels |= {"alertname": record["chronicle"]}
    labels |= {name: record[name] for name in ("sequence", "severity", "id") if name in record}
    annotations = {name: record[name] for name in ("summary", "description") if name in record}
    return {
        "labels": {
            re.sub(r"^(?=[0-9])|[^A-Za-z0-9_]", "_", name): str(value)
            for name, value in labels.items()
            if name and value not in (None, "")
        },
        "annotations": annotations | {"record": line},
    }
