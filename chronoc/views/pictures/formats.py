"""The formats of a picture. This module imports no library, so a bad request fails before any work."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, get_args

from chronoc.errors import OptionError, require_choice

Format = Literal["text", "svg", "png", "dot", "mermaid"]

BY_ENDING: dict[str, Format] = {
    ".svg": "svg",
    ".png": "png",
    ".dot": "dot",
    ".gv": "dot",
    ".mmd": "mermaid",
    ".mermaid": "mermaid",
    ".txt": "text",
}

DRAWN_BY_DEFAULT = 12
"""How many episodes, rules, common windows or sequences the picture of a result shows by default."""


def require_plot_extra(what: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise OptionError(
            f'{what} needs the plot extra: pip install "chronoc[plot]", or pip install ".[plot]" in a clone.'
        )


def picture_format(format: Format | None, path: str | os.PathLike[str] | None) -> Format:
    """The given format, or else the one that the ending of `path` names. Fails if it is unavailable."""
    chosen = format or ("text" if path is None else BY_ENDING.get(Path(path).suffix.lower()))
    if chosen is None:
        raise OptionError(f"cannot tell the format of {path}. End it in {', '.join(BY_ENDING)}.")
    require_choice("--format", chosen, get_args(Format))
    if chosen in ("svg", "png"):
        require_plot_extra(chosen.upper(), "matplotlib")
    return chosen


def require_report(path: str | os.PathLike[str] | None) -> None:
    """Refuse a report without the plot extra, or with a name that could be that of a log or a spec."""
    require_plot_extra("a report", "matplotlib", "jinja2")
    if path is not None and Path(path).suffix.lower() not in ("", ".html", ".htm"):
        raise OptionError(f"a report is HTML, so it cannot be {path}. End the name in .html.")
