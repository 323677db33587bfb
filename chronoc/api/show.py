"""`show`, and its result."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import IO, TYPE_CHECKING, Any, Unpack, cast, get_args

from chronoc.api.choosing import chosen_chronicles, chosen_sequences
from chronoc.api.diagrams import LogDiagrams, checked_graph
from chronoc.api.keywords import checks_keywords
from chronoc.api.result import Result
from chronoc.errors import OptionError, require_choice
from chronoc.files import replacing
from chronoc.logs.reading import LogSource, as_log
from chronoc.mining.options import require_positive
from chronoc.model import Chronicle, Spec
from chronoc.model.episode import Episode
from chronoc.options import LogOptions, ShowKeywords, View, listed, log_options_in
from chronoc.progress import notes, stage
from chronoc.recognition.mismatches import warn_of_mismatches
from chronoc.recognition.recognizer import Recognizer
from chronoc.specs.loading import SpecSource, load
from chronoc.views.pictures.diagrams import NOTHING_TO_DRAW, Diagram, Graph, Timeline
from chronoc.views.pictures.formats import Format, picture_format, require_plot_extra
from chronoc.views.pictures.graphs import episode_graph, hierarchy_graph
from chronoc.views.pictures.rendering import notebook_svg, render
from chronoc.views.pictures.text_formats import plain_view

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from rich.console import RenderableType

_VIEWS_OF_A_LOG = ("delays", "timeline", "match", "miss")


@dataclass(frozen=True, eq=False, repr=False)
class Picture(Result):
    """The result of `show`. `picture[n]` is its nth diagram, as a picture of its own.

    Attributes
    ----------
    parts : sequence of Graph, Histogram or Timeline
        The diagrams, as plain data.
    """

    parts: Sequence[Diagram]

    def __len__(self) -> int:
        return len(self.parts)

    def __getitem__(self, index: int | slice) -> "Picture":
        return Picture(self.parts[index] if isinstance(index, slice) else [self.parts[index]])

    def to_text(self, format: Format = "text") -> str:
        """The picture as `text`, `svg`, `dot` or `mermaid`."""
        require_choice("the format", format, (name for name in get_args(Format) if name != "png"))
        return render(self.parts, format).decode()

    def save(self, path: str | os.PathLike[str], format: Format | None = None) -> None:
        """Write it in `format`, or in the one that the file's ending names."""
        self.inputs.refuse_overwriting(path)
        content = render(self.parts, picture_format(format, path))
        with replacing(path) as file:
            file.write(content)

    def figure(self) -> "Figure":
        """A new Matplotlib figure, of the size that the picture needs."""
        require_plot_extra("a figure", "matplotlib")
        from chronoc.views.pictures.page import figure_of

        return figure_of(self.parts)

    def plot(self, ax: "Axes | Sequence[Axes] | None" = None) -> "Axes | Sequence[Axes]":
        """Draw everything on `ax`, or each part on one of several; by default, on a new pyplot figure."""
        require_plot_extra("plotting", "matplotlib")
        import numpy as np

        from chronoc.views.pictures.page import draw_on, new_axes

        ax = new_axes(self.parts) if ax is None else ax
        axes = np.ravel(cast(Any, ax))
        if len(axes) not in (1, len(self)):
            raise OptionError(
                f"the picture has {len(self)} parts. Give 1 axes or {len(self)}, not {len(axes)}."
            )
        for index, own in enumerate(axes):
            draw_on(own, self.parts if len(axes) == 1 else self[index].parts)
        return ax

    def to_dict(self) -> dict[str, Any]:
        return {"parts": [part.to_dict() for part in self.parts]}

    def to_frame(self) -> "pl.DataFrame":
        """A row for each arrow of a graph, bar of a histogram and link of a timeline."""
        import polars as pl

        rows = [{"title": part.title, **row} for part in self.parts for row in _frame_rows(part)]
        return pl.DataFrame(rows or {"title": []}, infer_schema_length=None)

    def write(self, format: str, sink: IO[bytes]) -> None:
        if format in get_args(Format):
            sink.write(render(self.parts, cast(Format, format)))
        else:
            super().write(format, sink)

    def _diagrams(self, top: int | None) -> Sequence[Diagram]:
        return self.parts[:top]

    def __rich__(self) -> "RenderableType":
        return plain_view(self.parts)

    def _repr_html_(self) -> None:
        """Offer no HTML, so that a notebook displays the SVG."""

    def _repr_svg_(self) -> str | None:
        return notebook_svg(self.parts)


def _frame_rows(diagram: Diagram) -> Iterator[dict[str, Any]]:
    if isinstance(diagram, Graph):
        for edge in diagram.edges:
            start, end = (diagram.nodes[index].lines[0] for index in (edge.start, edge.end))
            yield {"from": start, "to": end, "label": ", ".join(edge.lines), "marked": edge.marked}
    elif isinstance(diagram, Timeline):
        for link in diagram.links:
            names = {"from": diagram.lanes[link.start].name, "to": diagram.lanes[link.end].name}
            yield names | {"start": link.start_date, "end": link.end_date, "marked": link.marked}
    else:
        for (low, high), pairs, matched in zip(
            pairwise(diagram.edges), diagram.pairs, diagram.matched, strict=True
        ):
            yield {"start": low, "end": high, "pairs": pairs, "matched": matched, "chance": diagram.chance}


@checks_keywords
def show(
    spec: "SpecSource | Result | Episode",
    log: LogSource = None,
    *,
    output: str | os.PathLike[str] | None = None,
    format: Format | None = None,
    ax: "Axes | Sequence[Axes] | None" = None,
    **options: Unpack[ShowKeywords],
) -> Picture:
    """Draw chronicles, an episode, or the result of another function.

    The view `graph` draws each chronicle, and `hierarchy` the implications between them. With a log, `delays`
    draws a histogram for each constraint, `timeline` a sequence, `match` a typical match, and `miss` the
    nearest misses.

    Parameters
    ----------
    spec : path, Spec, Chronicle, Episode or result
        What to draw.
    log : path, frame, rows or EventLog, optional
        A log in which to draw the chronicles' delays and matches.
    output : path, optional
        A file to save the picture in.
    format : {"text", "svg", "png", "dot", "mermaid"}, optional
        The format of `output`. By default, its ending decides.
    ax : Axes or list of Axes, optional
        Matplotlib axes to draw on: one for the whole picture, or one for each part.

    Returns
    -------
    Picture

    Raises
    ------
    OptionError
        If a view needs a log and there is none, or an image needs the plot extra.
    LimitError
        If the picture is too large to draw as an image.

    Examples
    --------
    >>> from chronoc import chronicle
    >>> show(chronicle("reply", {"ask": "ASK", "answer": "ANSWER"}, "ask -> answer in [1s, 5s]"))
    reply
      ask: ASK
      └─ [1s, 5s] ─▶ answer: ANSWER
    """
    views, chronicle, only = listed(options["view"]), options["chronicle"], options["only"]
    top, closed, log_options = options["top"], options["closed"], log_options_in(options)
    for name in views:
        require_choice("--view", name, get_args(View))
        if name in _VIEWS_OF_A_LOG and log is None:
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
        diagrams: Sequence[Diagram] = [episode_graph(spec)]
    elif isinstance(spec, Result) and log is None and not views and chronicle is None:
        diagrams = spec._diagrams(top)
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
        diagrams = list(_spec_diagrams(restricted_spec(loaded, chronicles), views, recognizer, chosen))
    picture = Picture(diagrams or [NOTHING_TO_DRAW])
    if output is not None:
        picture.save(output, format)
    if ax is not None:
        picture.plot(ax)
    return picture


def restricted_spec(spec: Spec, chronicles: Sequence[Chronicle]) -> Spec:
    """The spec with only these chronicles, and the expectations that concern no others."""
    kept = {chronicle.name: chronicle for chronicle in chronicles}
    expect = tuple(one for one in spec.expect if kept.keys() >= set(one.chronicles))
    return replace(spec, chronicles=kept, expect=expect)


def recognizer_for(
    chronicles: Sequence[Chronicle],
    spec: Spec,
    log: LogSource,
    closed: bool,
    options: LogOptions,
    all_attributes: bool = False,
    shown: Sequence[str] = (),
) -> Recognizer:
    """Read the log, and warn about types and values that the chronicles need and it lacks."""
    attributes = None if all_attributes else {name for one in chronicles for name in one.attributes}
    recognizer = Recognizer(as_log(log, spec, attributes=attributes, **options), closed)
    recognizer.prepare(chronicles, shown)
    warn_of_mismatches(chronicles, recognizer.domains)
    return recognizer


def _hierarchy(spec: Spec) -> Diagram:
    from chronoc.api.check import check

    return hierarchy_graph(spec.chronicles, check(spec).hierarchy)


def _spec_diagrams(
    spec: Spec, views: list[str], recognizer: Recognizer | None, only: Recognizer | None
) -> Iterator[Diagram]:
    """`only` is a recogniser for the chosen sequences, if any. Delays always come from the whole log."""
    if "hierarchy" in views:
        yield _hierarchy(spec)
    drawn = set(spec.chronicles)
    with stage("drawing", len(spec.chronicles)) as advance:
        for chronicle in spec.chronicles.values():
            if "graph" in views:
                yield checked_graph(chronicle, spec)
                for part in (part for part in reversed(chronicle.all_parts) if part.name not in drawn):
                    drawn.add(part.name)
                    yield replace(checked_graph(part, spec), title=f"{part.name}, a part of {chronicle.name}")
            if recognizer is not None:
                chosen = LogDiagrams.of(chronicle, only) if only else None
                yield from _log_diagrams(views, LogDiagrams.of(chronicle, recognizer), chosen)
            advance(1)


def _log_diagrams(views: list[str], whole: LogDiagrams, chosen: LogDiagrams | None) -> Iterator[Diagram]:
    source, sequences = (chosen, range(len(chosen.matches.log.sequences))) if chosen else (whole, range(0))
    builders: dict[str, Callable[[], Sequence[Diagram]]] = {
        "delays": whole.histograms,
        "timeline": lambda: source.timelines(sequences),
        "match": lambda: source.examples(most=1),
        "miss": lambda: source.misses(sequences),
    }
    for view in (view for view in views if view in builders):
        if not (diagrams := builders[view]()):
            notes.info(f'"{whole.matches.chronicle.name}" has no {view} to draw in this log')
        yield from diagrams
