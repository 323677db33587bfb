"""The result of `show`."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import IO, TYPE_CHECKING, Any, cast, get_args

from chronoc.api.result import Result
from chronoc.errors import OptionError, require_choice
from chronoc.files import replacing
from chronoc.views.pictures.formats import Format, picture_format, require_plot_extra
from chronoc.views.pictures.parts import Part, rendered
from chronoc.views.pictures.shapes import Graph, Timeline

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from rich.console import RenderableType


@dataclass(frozen=True, eq=False, repr=False)
class Picture(Result):
    """Graphs, histograms and timelines. `picture[n]` is one of those `parts`, as a picture of its own."""

    parts: Sequence[Part]

    @classmethod
    def of(cls, parts: Sequence[Part]) -> "Picture":
        return cls(parts or [Graph("nothing to draw", [], [])])

    def __len__(self) -> int:
        return len(self.parts)

    def __getitem__(self, place: int | slice) -> "Picture":
        return Picture(self.parts[place] if isinstance(place, slice) else [self.parts[place]])

    def to_text(self, format: Format = "text") -> str:
        """The picture as `text`, `svg`, `dot` or `mermaid`."""
        require_choice("the format", format, (name for name in get_args(Format) if name != "png"))
        return rendered(self.parts, format).decode()

    def save(self, path: str | os.PathLike[str], format: Format | None = None) -> None:
        """Write it in `format`, or in the one that the file's ending names."""
        self.inputs.refuse_overwriting(path)
        content = rendered(self.parts, picture_format(format, path))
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
        for place, own in enumerate(axes):
            draw_on(own, self.parts if len(axes) == 1 else self[place].parts)
        return ax

    def to_dict(self) -> dict[str, Any]:
        return {"parts": [part.to_dict() for part in self.parts]}

    def to_frame(self) -> "pl.DataFrame":
        """A row for each arrow of a graph, bar of a histogram and link of a timeline."""
        import polars as pl

        rows = [{"title": part.title, **row} for part in self.parts for row in _rows(part)]
        return pl.DataFrame(rows or {"title": []}, infer_schema_length=None)

    def write(self, format: str, sink: IO[bytes]) -> None:
        if format in get_args(Format):
            sink.write(rendered(self.parts, cast(Format, format)))
        else:
            super().write(format, sink)

    def __rich__(self) -> "RenderableType":
        from chronoc.views.pictures.text_formats import plain_view

        return plain_view(self.parts)

    def _repr_html_(self) -> None:
        """None, so that a notebook takes the SVG."""

    def _repr_svg_(self) -> str | None:
        from chronoc.views.pictures.notebook import svg_or_none

        return svg_or_none(self.parts)


def _rows(part: Part) -> Iterator[dict[str, Any]]:
    if isinstance(part, Graph):
        for edge in part.edges:
            start, end = (part.nodes[place].lines[0] for place in (edge.start, edge.end))
            yield {"from": start, "to": end, "label": ", ".join(edge.lines), "marked": edge.marked}
    elif isinstance(part, Timeline):
        for link in part.links:
            names = {"from": part.lanes[link.start].name, "to": part.lanes[link.end].name}
            yield names | {"start": link.start_date, "end": link.end_date, "marked": link.marked}
    else:
        for (low, high), pairs, matched in zip(pairwise(part.edges), part.pairs, part.matched, strict=True):
            yield {"start": low, "end": high, "pairs": pairs, "matched": matched, "chance": part.chance}
