"""The hook through which a notebook displays the model's classes, so that the model imports no view."""

from collections.abc import Callable
from typing import Any, ClassVar


class Drawable:
    """A class that notebooks display as a picture. `chronoc/__init__.py` sets the renderer."""

    _svg_renderer: ClassVar[Callable[[Any], str | None]]

    def _repr_svg_(self) -> str | None:
        return Drawable._svg_renderer(self)
