"""`recognize`."""

from typing import Unpack, get_args

from chronoc.api.choosing import Names, chosen_chronicles, chosen_event, chosen_sequences, listed
from chronoc.api.keywords import checks_keywords
from chronoc.api.recognized import Listing, Recognized
from chronoc.cluster.opening import Means, Memory, Scheduler, opened, outline_of
from chronoc.errors import OptionError, require_choice
from chronoc.logs.eventlog import EventLog
from chronoc.logs.reading import LogSource
from chronoc.model import LogOptions
from chronoc.progress import notes
from chronoc.recognition.mismatches import warn_of_mismatches
from chronoc.recognition.outcomes import outcomes_of
from chronoc.recognition.recognizer import Recognizer, Selection
from chronoc.specs.loading import SpecSource, load


@checks_keywords
def recognize(
    spec: SpecSource,
    log: LogSource,
    *,
    select: Selection = "disjoint",
    count: bool = False,
    closed: bool = False,
    chronicle: Names = None,
    only: Names = None,
    per: str | None = None,
    sequences: Listing | None = None,
    attribute: Names = None,
    memory: Memory = None,
    scheduler: Scheduler = None,
    **log_options: Unpack[LogOptions],
) -> Recognized:
    """Find the matches of a spec's chronicles in a log.

    `select` keeps, in each sequence, the matches that share no row (`disjoint`), the `first`, or `all`.
    `count` leaves the matches out, and `sequences` lists the `matching` or the `unmatched` sequences in
    their place. `closed` says that nothing happened outside the log. `chronicle` and `only` choose
    chronicles and sequences. `per` names an event, and gives the share of its rows that are in some match.
    With `per`, a sequence is `unmatched` if one of those rows is in none, and `matching` if all are in some.
    `attribute` names columns to show with each event. Files that would take more than `memory` are worked
    on in partitions; with a `scheduler`, which is an address or a Dask client, on that cluster.

    With `disjoint` and `first` the time is linear in the rows of the chronicles' types. With `all`, matches
    are counted at once and listed only when asked for.

    >>> spec = {"version": 1, "chronicles": {"reply": {
    ...     "events": {"a": "ASK", "b": "ANSWER"}, "constraints": ["a -> b in [1, 5]"]}}}
    >>> log = [{"time": t, "event": e} for t, e in [(1, "ASK"), (2, "ASK"), (3, "ANSWER"), (4, "ANSWER")]]
    >>> recognize(spec, log)["reply"].count, recognize(spec, log, select="all")["reply"].count
    (2, 4)
    """
    require_choice("--select", select, get_args(Selection))
    if sequences is not None:
        require_choice("--sequences", sequences, get_args(Listing))
    loaded, shown = load(spec), listed(attribute)
    chronicles = chosen_chronicles(loaded, chronicle)
    per = chosen_event(chronicles, per)
    if per is not None and (lacking := [one.name for one in chronicles if per not in one.positions]):
        others = f" and {len(lacking) - 1:,} more" * (len(lacking) > 1)
        problem = f'--per cannot apply to "{lacking[0]}"{others}, which has no event "{per}"'
        if sequences is not None:  # its list would answer another question
            raise OptionError(f"{problem}. Choose the chronicles that have it with --chronicle.")
        notes.warning(problem)
    needed = {*shown, *(name for c in chronicles for name in c.attributes)}
    types = {name for c in chronicles for name in c.types}
    with opened(log, loaded, log_options, Means(memory, scheduler), needed, types) as whole:
        events = chosen_sequences(outline_of(whole), only)
        for name in shown:
            if not events.has_attribute(name):
                require_choice("--attribute", name, dict.fromkeys([*events.columns, *events.attribute_names]))
        if isinstance(whole, EventLog):
            recognizer = Recognizer(events, closed)
            recognizer.prepare(chronicles)
            warn_of_mismatches(chronicles, recognizer.domains)
            outcomes = outcomes_of(chronicles, recognizer, select, per)
        else:
            from chronoc.cluster.questions import Question
            from chronoc.cluster.recognition import Recognitions

            question = Question(chronicles, select, closed, per, "a few" if count or sequences else "every")
            outcomes = Recognitions.of(whole, events, question).outcomes()
    return Recognized(
        outcomes,
        events.sequences.names,
        "counts" if count and not sequences else sequences or "matches",
        shown,
    )
