"""What a picture can hold, and its bytes in each format."""

from collections.abc import Sequence

from chronoc.errors import OptionError
from chronoc.views.pictures.formats import Format, picture_format
from chronoc.views.pictures.shapes import Graph, Histogram, Timeline

Part = Graph | Histogram | Timeline


def rendered(parts: Sequence[Part], format: Format) -> bytes:
    if picture_format(format, None) in ("svg", "png"):
        from chronoc.views.pictures.page import as_image

        return as_image(parts, format)
    if format == "text":
        from chronoc.views.pictures.text_formats import plain_view
        from chronoc.views.terminal import as_text

        return as_text(plain_view(parts)).encode() + b"\n"
    from chronoc.views.pictures.text_formats import to_dot, to_mermaid

    graphs = [part for part in parts if isinstance(part, Graph)]
    if len(graphs) < len(parts):
        raise OptionError(f"{format} holds graphs only. For delays and timelines, use svg, png or text.")
    return (to_dot if format == "dot" else to_mermaid)(graphs).encode()
