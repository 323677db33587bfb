"""The files that a result was made from, which saving it must not destroy."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from chronoc.errors import ChronocError, OptionError
from chronoc.files import FileName, absolute_names, is_among, refuse_overwriting
from chronoc.model import Spec

_YAML_ENDINGS = (".yaml", ".yml")


class Inputs(NamedTuple):
    """The input files, by role. `revised` are specs that the result is a new version of, and may replace."""

    logs: tuple[str, ...] = ()
    specs: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    intervals: tuple[str, ...] = ()
    revised: tuple[str, ...] = ()
    topologies: tuple[str, ...] = ()
    orders: tuple[str, ...] = ()

    @classmethod
    def of(cls, command: str, arguments: Mapping[str, Any]) -> "Inputs":
        """From the arguments of a command, or of its function."""

        def named(*keys: str) -> tuple[str, ...]:
            return tuple(name for key in keys for name in absolute_names(arguments.get(key)))

        logs, specs, revised = named("log", "logs"), named("spec", "specs"), named("extend")
        if command == "tighten":
            specs, revised = (), specs
        if hasattr(
            type(log := arguments.get("log")), "paths"
        ):  # An EventLog, whose module is slow to import.
            logs += getattr(log, "paths", ())
        earlier: Inputs = getattr(arguments.get("spec"), "inputs", cls())
        labels, topologies = named("label") + earlier.labels, named("topology") + earlier.topologies
        return cls(logs + earlier.logs, specs, labels, named("interval"), revised, topologies, named("order"))

    def refuse_overwriting(self, output: FileName) -> None:
        in_place = Path(output).suffix.lower() in _YAML_ENDINGS and self.revises(output)
        specs = self.specs if in_place else self.specs + self.revised
        refuse_overwriting(
            output,
            logs=self.logs,
            specs=specs,
            labels=self.labels,
            intervals=self.intervals,
            orders=self.orders,
        )
        if Path(output).is_file():
            refuse_overwriting(output, topologies=[*self.topologies, *self._topologies_of_specs()])

    def _topologies_of_specs(self) -> list[str]:
        """The file that the specs name as their `topology`. A pipe is left unread."""
        from chronoc.specs.loading import files_of, load

        with suppress(ChronocError, OSError):
            files = [file for name in self.specs + self.revised for file in files_of(name)]
            if all(map(Path.is_file, files)) and any(b"topology" in file.read_bytes() for file in files):
                return list(absolute_names(load(files).log.get("topology")))
        return []

    def revises(self, output: FileName) -> bool:
        """Whether the revised spec came from `output` alone. One of several files must not be replaced."""
        if not is_among(output, self.revised):
            return False
        from chronoc.specs.loading import files_of

        return all(is_among(output, file) for name in self.revised for file in files_of(name))


def spec_text(spec: Spec, output: FileName | None, inputs: Inputs) -> str:
    """The YAML to write to `output`. A spec that is rewritten in place keeps its comments."""
    from chronoc.specs.comments import with_comments
    from chronoc.specs.writing import dump

    if output is not None:
        refuse_emptying(spec, output)
    if output is None or not inputs.revises(output):
        return dump(spec)
    try:
        return with_comments(dump(spec), Path(output).read_text(encoding="utf-8-sig"))
    except UnicodeError:
        raise OptionError(
            f"{output} is not UTF-8, so its comments would be lost. Name another file."
        ) from None


def refuse_emptying(spec: Spec, output: FileName) -> None:
    """Refuse to overwrite a file with an empty spec, unless that file is an empty spec too."""
    from chronoc.specs.loading import load

    path = Path(output)
    if spec.chronicles or not path.is_file() or not path.stat().st_size:
        return
    with suppress(ChronocError):
        if not load(path).chronicles and b"#" not in path.read_bytes():
            return
    raise OptionError(
        f"the result has no chronicle, so {output} is left as it was. For an empty spec, name a new file."
    )
