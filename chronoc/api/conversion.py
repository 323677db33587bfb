"""`convert`, `schema` and `example`: the functions that only write specs and files."""

import json
import os
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chronoc.api.keywords import checks_keywords
from chronoc.api.result import Result
from chronoc.api.saving import refuse_emptying
from chronoc.errors import OptionError, require_choice
from chronoc.files import replacing, write_text
from chronoc.model import Spec
from chronoc.progress import notes
from chronoc.specs.crs import dump_crs
from chronoc.specs.documents import unit_of
from chronoc.specs.loading import FORMATS, SpecSource, load
from chronoc.specs.writing import dump

if TYPE_CHECKING:
    import polars as pl
    from rich.console import RenderableType


@dataclass(frozen=True, repr=False)
class ConversionResult(Result):
    """The chronicles as `text` in `format`, which is `yaml` or `crs`."""

    spec: Spec
    format: str
    text: str

    def to_dict(self) -> dict[str, Any]:
        return {"format": self.format, "chronicles": list(self.spec.chronicles), "text": self.text}

    def to_frame(self) -> "pl.DataFrame":
        import polars as pl

        return pl.DataFrame({"format": [self.format], "text": [self.text]})

    def __rich__(self) -> "RenderableType":
        from chronoc.views.terminal import line

        return line(self.text.rstrip("\n"))


@checks_keywords
def convert(
    spec: SpecSource,
    output: str | os.PathLike[str] | None = None,
    *,
    to: str | None = None,
    unit: str | None = None,
    patterns_only: bool = False,
) -> ConversionResult:
    """Turn CRS into YAML, or a spec into CRS, and write it to `output` if that is given.

    `to` is `yaml` or `crs`; by default it follows the ending of `output`, or is the format that `spec` is
    not in. CRS has only bare numbers: `unit` says what 1 means there. What CRS cannot say is refused, and
    `patterns_only` allows leaving out what has no effect on matches (signals, examples, expectations).

    >>> flap = {"events": {"down": "DOWN", "up": "UP"}, "constraints": ["down -> up in [1s, 2min]"]}
    >>> convert({"chronicles": {"flap": flap}}, unit="s")
    chronicle flap[]()
    {
        event(DOWN[], down)
        event(UP[], up)
        up-down in [1,120]
    }
    """
    to = to or _target(spec, output)
    require_choice("--to", to, ["yaml", "crs"])
    loaded = load(spec)
    if unit is not None:
        unit_of({"unit": unit})
        loaded = replace(loaded, log={**loaded.log, "unit": unit})
    if patterns_only:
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

    >>> "chronicles" in schema()["properties"]
    True
    """
    published: dict[str, Any] = json.loads(files("chronoc.specs").joinpath("spec.schema.json").read_bytes())
    return published


def _target(spec: SpecSource, output: str | os.PathLike[str] | None) -> str:
    if output is None:
        is_crs = isinstance(spec, str | os.PathLike) and FORMATS.get(Path(spec).suffix.lower()) == "crs"
        return "yaml" if is_crs else "crs"
    if (named := FORMATS.get(Path(output).suffix.lower())) is None:
        raise OptionError(f"cannot tell the format of {output}. End it in .yaml or .crs, or give --to.")
    return named


def _crs(spec: Spec) -> str:
    text = dump_crs(spec, unit_of(spec.log))
    if spec.log.keys() - {"unit"} or any(chronicle.description for chronicle in spec.chronicles.values()):
        notes.info("CRS has no place for descriptions or for the log section, so they stay in the YAML")
    return text


def example(folder: str | os.PathLike[str] = ".") -> list[Path]:
    """Write a simulated router log and the chronicles of its incidents, and return their paths.

    They are `examples/network.csv` and `specs/network.yaml` under `folder`, as the manual has them.
    A file that is there already and differs is never overwritten.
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
