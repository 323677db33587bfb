"""`diagnose`."""

from math import floor
from typing import Unpack

from chronoc.api.choosing import Names, chosen_sequences, listed
from chronoc.api.diagnosed import Diagnosed
from chronoc.errors import OptionError
from chronoc.logs.reading import LogSource, as_log
from chronoc.mining.diagnosis import Evidence, Scales, rank_sequences
from chronoc.mining.diagnosis_timeline import periods_of
from chronoc.mining.discriminating.classes import LabelSource, label_columns, labelled
from chronoc.model import LogOptions
from chronoc.model.delays import DelayLike
from chronoc.recognition.mismatches import warn_of_mismatches
from chronoc.recognition.recognizer import Recognizer
from chronoc.specs.loading import SpecSource, load


def diagnose(
    spec: SpecSource,
    log: LogSource,
    *,
    label: LabelSource = None,
    label_event: Names = None,
    timeline: bool = False,
    hold: DelayLike | None = None,
    closed: bool = False,
    only: Names = None,
    **log_options: Unpack[LogOptions],
) -> Diagnosed:
    """Give each sequence its best-supported state, the other candidates, and the matches behind them.

    Each chronicle that matches adds its `weights`, or else 1 to each state that it `signals`. Where nothing
    matches, the state is the spec's `default_state`, or `None`. `timeline` adds each sequence's state over
    time, in which a match stays in force for `hold` after its end. With `label` or `label_event`, as for
    `mine`, the result has the accuracy and the confusion matrix. It costs what `recognize` does.

    >>> spec = {"default_state": "up", "chronicles": {"flap": {
    ...     "signals": "unstable", "events": {"a": "DOWN", "b": "DOWN"}, "within": 5}}}
    >>> rows = [("r1", 0), ("r1", 3), ("r2", 0), ("r2", 60)]
    >>> diagnose(spec, [{"sequence": s, "time": t, "event": "DOWN"} for s, t in rows]).states
    {'r1': 'unstable', 'r2': 'up'}
    """
    if hold is not None and not timeline:
        raise OptionError("--hold only bears on --timeline. Add that, or leave --hold out.")
    scales = Scales(load(spec))
    needed = {*label_columns(label), *(name for c in scales.chronicles for name in c.attributes)}
    events = chosen_sequences(as_log(log, scales.spec, attributes=needed, **log_options), only)
    labels = None
    if label is not None or listed(label_event):
        events, classes = labelled(events, label, listed(label_event))
        labels = classes.text()
    held = 0 if hold is None else floor(events.clock.ticks(hold, "--hold"))
    if held < 0:
        raise OptionError(f"--hold cannot be {hold}: give a delay of 0 or more.")
    recognizer = Recognizer(events, closed)
    recognizer.prepare(scales.chronicles)
    warn_of_mismatches(scales.chronicles, recognizer.domains)
    evidence, found = [], []
    for chronicle in scales.chronicles:
        matches = recognizer.find(chronicle).folded()
        evidence.append(Evidence.of(matches))
        found += [matches] * timeline
    ranking = rank_sequences(scales, evidence, len(events.sequences))
    periods = periods_of(scales, found, events, held) if timeline else None
    return Diagnosed(scales, recognizer, evidence, ranking, labels, periods)
