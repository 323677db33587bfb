"""`convert`, `schema` and `example`: the functions that only write specs and files."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from chronoc.api.keywords import checks_keywords
from chronoc.api.result import Result
from chronoc.api.saving import refuse_emptying
from chronoc.errors import OptionError, require_choice
from chronoc.files import replacing, write_text
from chronoc.model import Spec
from chronoc.options import ConvertKeywords, OptionalPath
from chronoc.progress import notes
from chronoc.specs.crs import dump_crs
from chronoc.specs.documents import unit_of
from chronoc.specs.loading import FORMATS, SpecSource, load
from chronoc.specs.writing import dump

if TYPE_CHECKING:
    import polars as pl
    from rich.console import RenderableType

    from chronoc.views.pictures.diagrams import Diagram


@dataclass(frozen=True, repr=False)
class ConversionResult(Result):
    """A spec in another format.

    Attributes
    ----------
    spec : Spec
        The chronicles that were converted.
    format : str
        `yaml` or `crs`.
    text : str
        The chronicles in that format.
    """

    spec: Spec
    format: str
    text: str

    def to_dict(self) -> dict[str, Any]:
        return {"format": self.format, "chronicles": list(self.spec.chronicles), "text": self.text}

    def to_frame(self) -> "pl.DataFrame":
        import polars as pl

        return pl.DataFrame({"format": [self.format], "text": [self.text]})

    def _diagrams(self, top: int | None) -> "Sequence[Diagram]":
        from chronoc.api.diagrams import spec_graphs

        return spec_graphs(self.spec, top)

    def __rich__(self) -> "RenderableType":
        from chronoc.views.terminal import line

        return line(self.text.rstrip("\n"))


@checks_keywords
def convert(
    spec: SpecSource, output: OptionalPath = None, **options: Unpack[ConvertKeywords]
) -> ConversionResult:
    """Convert CRS to YAML, or a spec to CRS.

    Parameters
    ----------
    spec : path, Spec, Chronicle, mapping or result
        The chronicles. Several may be given as a list.
    output : path, optional
        The file to write.

    Returns
    -------
    ConversionResult
        The converted text.

    Raises
    ------
    SpecError
        If the spec is malformed, or has something that CRS cannot express.
    OptionError
        If the format cannot be told from `output`, or the file cannot be written.

    Examples
    --------
    >>> flap = {"events": {"down": "DOWN", "up": "UP"}, "constraints": ["down -> up in [1s, 2min]"]}
    >>> convert({"chronicles": {"flap": flap}}, unit="s")
    chronicle flap[]()
    {
        event(DOWN[], down)
        event(UP[], up)
        up-down in [1,120]
    }
    """
    to, unit = options["to"] or _default_format(spec, output), options["unit"]
    require_choice("--to", to, ["yaml", "crs"])
    loaded = load(spec)
    if unit is not None:
        unit_of({"unit": unit})
        loaded = replace(loaded, log={**loaded.log, "unit": unit})
    if options["patterns_only"]:
        patterns = {
            name: replace(one, signals=(), weights=(), examples=()) for name, one in loaded.chronicles.items()
        }
        loaded = Spec(patterns, loaded.log)
    text = dump(loaded) if to == "yaml" else _crs(loaded)
    if output is not None:
        refuse_emptying(loaded, output)
        write_text(output, text)
    return ConversionResult(loaded, to, text)


def schema() -> dict[str, Any]:
    """The JSON Schema of specs, with which an editor completes and validates them.

    Returns
    -------
    dict
        The schema.

    Examples
    --------
    >>> "chronicles" in schema()["properties"]
    True
    """
    published: dict[str, Any] = json.loads(files("chronoc.specs").joinpath("spec.schema.json").read_bytes())
    return published


def _default_format(spec: SpecSource, output: str | os.PathLike[str] | None) -> str:
    if output is None:
        is_crs = isinstance(spec, str | os.PathLike) and FORMATS.get(Path(spec).suffix.lower()) == "crs"
        return "yaml" if is_crs else "crs"
    if (named := FORMATS.get(Path(output).suffix.lower())) is None:
        raise OptionError(f"cannot tell the format of {output}. End it in .yaml or .crs, or give --to.")
    return named


def _crs(spec: Spec) -> str:
    text = dump_crs(spec, unit_of(spec.log))
    if spec.log.keys() - {"unit"} or any(chronicle.description for chronicle in spec.chronicles.values()):
        notes.info("CRS has no place for descriptions or for the log section, so they are left out")
    return text


def example(folder: str | os.PathLike[str] = ".") -> list[Path]:
    """Write a simulated router log and the chronicles of its incidents, and return their paths.

    Parameters
    ----------
    folder : path, default '.'
        Where to write `examples/network.csv` and `specs/network.yaml`.

    Returns
    -------
    list of Path
        The log, then the spec.

    Raises
    ------
    OptionError
        If one of the files exists with other contents. Nothing is overwritten.
    """
    names = ("examples/network.csv", "specs/network.yaml")
    contents = {Path(folder, name): files("chronoc_example").joinpath(name).read_bytes() for name in names}
    for path, content in contents.items():
        if path.exists() and path.read_bytes() != content:
            raise OptionError(f"{path} exists, and is not the example. Name another folder.")
    for path, content in contents.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(content)
    return list(contents)
