"""`show`."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, Unpack, get_args

from chronoc.api.choosing import Names, chosen_chronicles, chosen_sequences, listed
from chronoc.api.keywords import checks_keywords
from chronoc.api.pictured import Picture
from chronoc.api.result import Result
from chronoc.errors import OptionError, require_choice
from chronoc.logs.reading import LogSource, as_log
from chronoc.mining.options import require_positive
from chronoc.model import Chronicle, LogOptions, Spec
from chronoc.model.episode import Episode
from chronoc.progress import notes, stage
from chronoc.recognition.mismatches import warn_of_mismatches
from chronoc.recognition.recognizer import Recognizer
from chronoc.specs.loading import SpecSource, load
from chronoc.views.pictures.evidence import ChroniclePictures
from chronoc.views.pictures.formats import Format, picture_format
from chronoc.views.pictures.graphs import episode_graph, hierarchy_graph, spec_graphs
from chronoc.views.pictures.parts import Part

if TYPE_CHECKING:
    from matplotlib.axes import Axes

View = Literal["graph", "delays", "timeline", "match", "miss", "hierarchy"]

_OF_A_LOG = ("delays", "timeline", "match", "miss")


@checks_keywords
def show(
    spec: "SpecSource | Result | Episode",
    log: LogSource = None,
    *,
    view: View | Sequence[View] | None = None,
    chronicle: Names = None,
    only: Names = None,
    top: int | None = None,
    closed: bool = False,
    output: str | os.PathLike[str] | None = None,
    format: Format | None = None,
    ax: "Axes | Sequence[Axes] | None" = None,
    **log_options: Unpack[LogOptions],
) -> Picture:
    """Draw chronicles, an episode, or the result of another function.

    Each `view` is the `graph` of each chronicle, or the set's `hierarchy`; or, with a log, the `delays` of
    each constraint, the `timeline` of a sequence, a typical `match`, or the nearest `miss`. The default is
    the graph, and with a log the delays and a timeline too. `chronicle` chooses chronicles, `top` the first
    few, and `only` sequences. The picture is also saved as `output`, and drawn on `ax`, if those are given.

    >>> from chronoc import chronicle
    >>> show(chronicle("reply", {"ask": "ASK", "answer": "ANSWER"}, "ask -> answer in [1s, 5s]"))
    reply
      ask: ASK
      └─ [1s, 5s] ─▶ answer: ANSWER
    """
    views = listed(view)
    for name in views:
        require_choice("--view", name, get_args(View))
        if name in _OF_A_LOG and log is None:
            raise OptionError(f"--view {name} is drawn from a log. Name one after the spec.")
    if log is None and only is not None:
        raise OptionError("--only chooses sequences of a log. Name one after the spec.")
    require_positive(top=top)
    picture_format(format, output)
    if isinstance(spec, Episode):
        if log is not None:
            raise OptionError(
                "an episode has no window to look for in a log. Give episode.to_chronicle(window)."
            )
        parts: list[Part] = [episode_graph(spec)]
    elif isinstance(spec, Result) and log is None and not views and chronicle is None:
        from chronoc.api.result_pictures import parts_of

        parts = list(parts_of(spec, top))
    elif isinstance(spec, Result) and not hasattr(spec, "spec"):
        raise OptionError(
            "this result has one picture. For a log, a view or a chronicle, give the spec instead."
        )
    else:
        loaded = load(spec)
        chronicles = chosen_chronicles(loaded, chronicle)[:top]
        views = views or (["graph"] if log is None else ["graph", "delays", "timeline"])
        recognizer = None if log is None else recognizer_for(chronicles, loaded, log, closed, log_options)
        chosen = None
        if recognizer and only is not None:
            chosen = Recognizer(chosen_sequences(recognizer.log, only), closed)
        parts = list(_parts(narrowed(loaded, chronicles), views, recognizer, chosen))
    picture = Picture.of(parts)
    if output is not None:
        picture.save(output, format)
    if ax is not None:
        picture.plot(ax)
    return picture


def narrowed(spec: Spec, chronicles: Sequence[Chronicle]) -> Spec:
    """The spec with only these chronicles, and what it expects of them alone."""
    kept = {chronicle.name: chronicle for chronicle in chronicles}
    expect = tuple(one for one in spec.expect if kept.keys() >= set(one.chronicles))
    return replace(spec, chronicles=kept, expect=expect)


def recognizer_for(
    chronicles: Sequence[Chronicle], spec: Spec, log: LogSource, closed: bool, options: LogOptions
) -> Recognizer:
    """Read the log, and warn of what the chronicles ask of it that it lacks."""
    attributes = {name for chronicle in chronicles for name in chronicle.attributes}
    recognizer = Recognizer(as_log(log, spec, attributes=attributes, **options), closed)
    recognizer.prepare(chronicles)
    warn_of_mismatches(chronicles, recognizer.domains)
    return recognizer


def _hierarchy(spec: Spec) -> Part:
    from chronoc.api.checking import check

    return hierarchy_graph(spec.chronicles, check(spec).hierarchy)


def _parts(
    spec: Spec, views: list[str], recognizer: Recognizer | None, only: Recognizer | None
) -> Iterator[Part]:
    """`only` has the sequences that were chosen, if any were. Delays are always those of the whole log."""
    if "hierarchy" in views:
        yield _hierarchy(spec)
    with stage("drawing", len(spec.chronicles)) as advance:
        for name, chronicle in spec.chronicles.items():
            if "graph" in views:
                yield from spec_graphs(spec, [name])
            if recognizer is not None:
                chosen = ChroniclePictures.of(chronicle, only) if only else None
                yield from _from_log(views, ChroniclePictures.of(chronicle, recognizer), chosen)
            advance(1)


def _from_log(views: list[str], whole: ChroniclePictures, chosen: ChroniclePictures | None) -> Iterator[Part]:
    evidence, sequences = (chosen, range(len(chosen.matches.log.sequences))) if chosen else (whole, range(0))
    drawers: dict[str, Callable[[], Sequence[Part]]] = {
        "delays": whole.histograms,
        "timeline": lambda: evidence.timelines(sequences),
        "match": lambda: evidence.examples(most=1),
        "miss": lambda: evidence.misses(sequences),
    }
    for view in (view for view in views if view in drawers):
        if not (parts := drawers[view]()):
            notes.info(f'"{whole.matches.chronicle.name}" has no {view} to draw in this log')
        yield from parts
