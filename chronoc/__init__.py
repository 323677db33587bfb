"""Mine, tighten, check and recognise chronicles: timed patterns in event logs."""

from typing import Any

import lazy_loader

from chronoc import drawable

__version__ = "0.1.0"

# The public names are in `__init__.pyi`. Each is imported on first use, which keeps start-up quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def _render_svg(item: Any) -> str | None:
    from chronoc.api.notebook import model_svg

    return model_svg(item)


drawable.Drawable._svg_renderer = _render_svg
