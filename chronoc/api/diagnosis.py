"""`diagnose`."""

from collections.abc import Sequence
from math import floor
from typing import Unpack

from chronoc.api.choosing import Names, chosen_sequences, listed
from chronoc.api.diagnosed import Diagnosed
from chronoc.api.keywords import checks_keywords
from chronoc.cluster.opening import Means, Memory, Scheduler, opened, outline_of
from chronoc.errors import OptionError
from chronoc.logs.eventlog import EventLog
from chronoc.logs.reading import LogSource
from chronoc.mining.classes import LabelSource, label_columns, labelled
from chronoc.mining.diagnosis.ranking import Evidence, Grounds, Scales, may_wait, rank_sequences
from chronoc.mining.diagnosis.timeline import periods_of
from chronoc.model import Chronicle, LogOptions
from chronoc.model.delays import DelayLike
from chronoc.recognition.mismatches import warn_of_mismatches
from chronoc.recognition.recognizer import Recognizer
from chronoc.specs.loading import SpecSource, load


@checks_keywords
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
    memory: Memory = None,
    scheduler: Scheduler = None,
    **log_options: Unpack[LogOptions],
) -> Diagnosed:
    """Say which state each sequence is most likely in, which others it may be in, and on what evidence.

    Each chronicle that matches adds its `weights`, or else 1 to each state that it `signals`. Where nothing
    matches, the state is the spec's `default_state`, or `None`. `timeline` adds each sequence's state over
    time, in which a match stays in force for `hold` after its end. With `label` or `label_event`, as for
    `mine`, the result has the accuracy and the confusion matrix. It costs what `recognize` does, and
    takes `memory` and `scheduler` as that does.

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
    types = {*listed(label_event), *(name for c in scales.chronicles for name in c.types)}
    means = Means(memory, scheduler)
    with opened(
        log, scales.spec, log_options, means, needed, None if label_columns(label) else types
    ) as whole:
        events = chosen_sequences(outline_of(whole), only)
        held = 0 if hold is None else floor(events.clock.ticks(hold, "--hold"))
        if held < 0:
            raise OptionError(f"--hold cannot be {hold}: give a delay of 0 or more.")
        asked = events, scales.chronicles, closed, timeline, label, listed(label_event)
        if isinstance(whole, EventLog):
            evidence, found, undecided, labels = _grounds(*asked)
        else:
            from chronoc.cluster.diagnosis import grounds_in_partitions

            evidence, found, undecided, labels = grounds_in_partitions(whole, *asked)
    ranking = rank_sequences(scales, evidence, len(events.sequences))
    periods = None if found is None else periods_of(scales, found, events, held)
    return Diagnosed(scales, events, evidence, undecided, ranking, labels, periods)


def _grounds(
    log: EventLog,
    chronicles: Sequence[Chronicle],
    closed: bool,
    timeline: bool,
    label: LabelSource,
    label_events: Sequence[str],
) -> Grounds:
    labels = None
    if label is not None or label_events:
        log, classes = labelled(log, label, label_events)
        labels = classes.text()
    recognizer = Recognizer(log, closed)
    recognizer.prepare(chronicles)
    warn_of_mismatches(chronicles, recognizer.domains)
    evidence, found, undecided = [], [], []
    for chronicle in chronicles:
        matches = recognizer.find(chronicle).folded()
        evidence.append(Evidence.of(matches))
        found += [matches] * timeline
        undecided.append(recognizer.undecided(chronicle) if may_wait(chronicle) else matches.sequences[:0])
    return Grounds(evidence, found if timeline else None, undecided, labels)
