"""Specs from files, folders, text and Python values."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from glob import glob
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, cast

from chronoc.errors import LimitError, SpecError, suggestion
from chronoc.model import Chronicle, LogOptions, Spec
from chronoc.model.composition import cycle_in, too_large, with_parts
from chronoc.model.delays import DelayLike
from chronoc.model.spec import HasSpec
from chronoc.progress import notes
from chronoc.specs.crs import parse_crs
from chronoc.specs.documents import read_spec
from chronoc.specs.fields import Problems, place
from chronoc.specs.keys import SETTING_KEYS
from chronoc.specs.nodes import MAX_BYTES, compose, from_python
from chronoc.specs.writing import as_mapping
from chronoc.text import quoted

FORMATS = {".yaml": "yaml", ".yml": "yaml", ".crs": "crs"}
IN_MEMORY = "<spec>"
_DIAGNOSIS_SETTINGS = ("default_state", "priors")

SpecSource: TypeAlias = (
    str | os.PathLike[str] | Mapping[str, Any] | Spec | Chronicle | HasSpec | Sequence["SpecSource"]
)


class _LoadedFile(NamedTuple):
    spec: Spec
    problems: Problems


def load(source: SpecSource) -> Spec:
    """Read a spec. Several sources make one set of chronicles.

    Parameters
    ----------
    source
        A YAML or CRS file, a folder or a glob of them, a mapping, a chronicle, a result that holds
        chronicles, or a list of any of these.

    Returns
    -------
    Spec

    Raises
    ------
    SpecError
        With all the errors that were found, each with its file and line.

    Examples
    --------
    >>> spec = load({"chronicles": {"flap": {"events": {"down": "DOWN", "up": "UP"}, "within": "5s"}}})
    >>> [event.name for event in spec.chronicles["flap"].events]
    ['down', 'up']
    """
    return source if isinstance(source, Spec) else _merged(list(_load_each(source)))


def load_for_checking(source: SpecSource) -> Spec:
    """Like `load`, but where files disagree on a setting that `check` does not use, it is left out."""
    return _merged(
        list(_load_each(source)), optional={*LogOptions.__annotations__, *_DIAGNOSIS_SETTINGS} - {"unit"}
    )


def loads(text: str, file: str = IN_MEMORY) -> Spec:
    """Read a spec from YAML text.

    Parameters
    ----------
    text
        The YAML.
    file
        The name that error messages give it.

    Returns
    -------
    Spec

    Examples
    --------
    >>> list(loads("chronicles: {reboot: {events: {boot: BOOT}}}").chronicles)
    ['reboot']
    """
    return _merged([_from_yaml(_within_limit(text.encode(errors="surrogatepass"), file), file)])


def _load_each(source: SpecSource) -> Iterator[_LoadedFile]:
    if isinstance(source, str | os.PathLike):
        yield from map(_from_file, files_of(source))
    elif isinstance(source, Spec):
        yield _LoadedFile(source, Problems(IN_MEMORY))
    elif isinstance(source, Chronicle):
        spec = Spec({source.name: source})
        yield _LoadedFile(
            spec, _from_mapping(as_mapping(spec)).problems
        )  # one built by hand may be malformed
    elif (
        isinstance(source, Mapping) and source and all(isinstance(one, Chronicle) for one in source.values())
    ):
        yield from _load_each([replace(chronicle, name=name) for name, chronicle in source.items()])
    elif isinstance(source, Mapping):
        yield _from_mapping(source)
    elif isinstance(spec_inside := getattr(source, "spec", None), Spec):
        yield from _load_each(spec_inside)
    elif isinstance(source, Iterable) and not isinstance(source, bytes) and (items := list(source)):
        yield from (part for item in _without_repeats(items) for part in _load_each(item))
    else:
        raise SpecError(f"{source!r:.80} is not a spec. Give a path, a mapping, a Spec or a Chronicle.")


def _without_repeats(sources: Iterable[SpecSource]) -> Iterator[SpecSource]:
    """A file that is named twice, or also through its folder, is read once."""
    seen = set()
    for source in sources:
        if not isinstance(source, str | os.PathLike):
            yield source
            continue
        for file in files_of(source):
            if (real := os.path.realpath(file)) not in seen:
                seen.add(real)
                yield file


def files_of(path: str | os.PathLike[str]) -> list[Path]:
    """The spec files that a path names. It may be a file, a folder or a glob."""
    if "\n" in str(path) or "\0" in str(path):
        raise SpecError(f"{quoted(path)} is not a path. To read YAML text, call chronoc.loads.")
    folder = Path(os.path.expanduser(path))  # noqa: PTH111 (unlike Path.expanduser, it never raises)
    if not os.path.lexists(folder) and (found := sorted(glob(str(folder), recursive=True))):  # noqa: PTH207
        return list(map(Path, found))
    if not os.path.isdir(folder):  # noqa: PTH112 (unlike Path.is_dir, it never raises)
        return [folder]
    files = _specs_in(folder)
    if not files:
        raise SpecError(f"{folder} holds no spec. Name a file, or a folder with .yaml, .yml or .crs files.")
    if skipped := sorted({str(file.parent) for file in _specs_in(folder, "*/*")}):
        notes.info(f"subfolders are read only if named, so this leaves out {', '.join(skipped)}")
    return files


def _specs_in(folder: Path, pattern: str = "*") -> list[Path]:
    return sorted(
        file
        for file in folder.glob(pattern)
        if file.suffix.lower() in FORMATS
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
    )


def _from_file(path: Path) -> _LoadedFile:
    try:
        with path.open("rb") as file:
            content = _within_limit(file.read(MAX_BYTES + 1), str(path))
    except OSError as error:
        remedy = suggestion(path.name, (file.name for file in _specs_in(path.parent))) or " Check the path."
        raise SpecError(f"cannot read the spec {path}: {error.strerror}.{remedy}") from None
    read = _from_crs if FORMATS.get(path.suffix.lower()) == "crs" else _from_yaml
    spec, problems = read(content, str(path))
    if topology := spec.log.get("topology"):  # It is named from the spec's own folder.
        named = (path.parent / os.path.expanduser(topology)).absolute()  # noqa: PTH111
        spec = replace(spec, log={**spec.log, "topology": os.path.normpath(named)})
    return _LoadedFile(spec, problems)


def _within_limit(content: bytes, file: str) -> bytes:
    if len(content) > MAX_BYTES:
        raise LimitError(
            f"{file} is past the limit of {MAX_BYTES // 2**20} MB for a spec."
            " If it is one, and not a log, split it into several files."
        )
    return content


def _from_yaml(content: bytes, file: str) -> _LoadedFile:
    problems = Problems(file)
    return _LoadedFile(read_spec(compose(content, file, problems.found), problems), problems)


def _from_crs(content: bytes, file: str) -> _LoadedFile:
    problems = Problems(file)
    return _LoadedFile(read_spec(parse_crs(content, problems), problems), problems)


def _from_mapping(mapping: Mapping[str, Any]) -> _LoadedFile:
    problems = Problems(IN_MEMORY)
    return _LoadedFile(read_spec(from_python(mapping, IN_MEMORY), problems), problems)


def _merged(parts: Sequence[_LoadedFile], optional: Collection[str] = ()) -> Spec:
    chronicles: dict[str, Chronicle] = {}
    for spec, problems in parts:
        for name, chronicle in spec.chronicles.items():
            if name in chronicles:
                message = f"chronicle {quoted(name)} is also at {place(chronicles[name].source)}. Rename one."
                problems.add(chronicle.source.line if chronicle.source else 0, message)
            chronicles.setdefault(name, chronicle)
    chronicles = with_parts(chronicles)
    for part in parts:
        _find_unknown_names(part, chronicles)
    _find_bad_nesting(parts, chronicles)
    _raise_any([part.problems for part in parts])
    settings = _shared_settings(parts, optional)
    own = {key: settings.pop(key) for key in SETTING_KEYS if key in settings}
    own |= {key: tuple(value.items()) for key, value in own.items() if SETTING_KEYS[key] == "weights"}
    expect = tuple(expectation for part in parts for expectation in part.spec.expect)
    return Spec(chronicles, cast(LogOptions, settings), expect=expect, **own)


def _find_unknown_names(part: _LoadedFile, chronicles: Mapping[str, Chronicle]) -> None:
    uses = [(name, one.source) for one in part.spec.expect for name in one.chronicles]
    for chronicle in part.spec.chronicles.values():
        sources = [*(one.source for one in chronicle.events), *(one.source for one in chronicle.counts)]
        named = zip((one.chronicle for one in chronicle.selectors), sources, strict=True)
        uses += [(name, source) for name, source in named if name is not None]
    for name, source in uses:
        if name not in chronicles:
            remedy = suggestion(name, chronicles) or " Name its file too, or their folder."
            part.problems.add(source.line if source else 0, f"there is no chronicle {quoted(name)}.{remedy}")


def _find_bad_nesting(files: Sequence[_LoadedFile], chronicles: Mapping[str, Chronicle]) -> None:
    def add(chronicle: Chronicle, message: str) -> Problems:
        problems = next((one for one in files if chronicle.name in one.spec.chronicles), files[0]).problems
        line = chronicle.source.line if chronicle.source else 0
        problems.add(line, f"chronicle {quoted(chronicle.name)} {message}")
        return problems

    if cycle := cycle_in(chronicles):
        add(chronicles[cycle[0]], f"is a part of itself, in the cycle {' -> '.join(cycle)}. Remove one use.")
    elif found := too_large(chronicles):
        add(found[0], f"{found[1]}. Use fewer parts.").past_limit = True


def _raise_any(files: Sequence[Problems]) -> None:
    if reports := [problems.report() for problems in files if problems.found]:
        raise (LimitError if any(problems.past_limit for problems in files) else SpecError)(
            "\n".join(reports)
        )


def _shared_settings(parts: Sequence[_LoadedFile], optional: Collection[str]) -> dict[str, Any]:
    """The settings of the set. Files that give the same one must give it the same value."""
    settings: dict[str, tuple[Any, str]] = {}
    disputed = set()
    for spec, problems in parts:
        own = {key: getattr(spec, key) for key in SETTING_KEYS}
        # Weights agree in any order, so they are compared as mappings.
        own |= {key: dict(own[key]) or None for key, form in SETTING_KEYS.items() if form == "weights"}
        for key, value in {**spec.log, **own}.items():
            if value is None:
                continue
            first, file = settings.setdefault(key, (value, problems.file))
            if first != value and key in optional:
                disputed.add(key)
            elif first != value:
                raise SpecError(
                    f"{problems.file} has {key}: {value}, but {file} has {key}: {first}."
                    " Make them agree, or use the files one at a time."
                )
    return {key: value for key, (value, _) in settings.items() if key not in disputed}


def chronicle(
    name: str,
    events: Mapping[str, Any],
    constraints: str | Sequence[str] = (),
    *,
    within: DelayLike | None = None,
    same: str | Sequence[str] = (),
    compare: str | Sequence[str] = (),
    absent: Mapping[str, Any] | Sequence[Mapping[str, Any]] = (),
    count: Mapping[str, Any] | Sequence[Mapping[str, Any]] = (),
    cooldown: DelayLike | None = None,
    signals: str | Sequence[str] = (),
    weights: Mapping[str, float] | None = None,
    description: str = "",
    examples: Mapping[str, Any] | None = None,
    trigger: str | None = None,
    internal: bool = False,
    throttle: DelayLike | None = None,
    severity: str | None = None,
    summary: str = "",
    labels: Mapping[str, str] | None = None,
) -> Chronicle:
    """Build a chronicle without YAML. Every function that takes a spec takes one, or a list of them.

    Parameters
    ----------
    name
        The chronicle's name.
    events
        Each event's name, with its type or its selector.
    constraints, within, same, compare, absent, count, cooldown, signals, weights, description, examples
        Each means what the key of that name means in a spec, and is checked in the same way.
    trigger, internal, throttle, severity, summary, labels
        Likewise.

    Returns
    -------
    Chronicle

    Examples
    --------
    >>> flap = chronicle("flap", {"down": "DOWN", "up": "UP"}, ["down -> up in (0s, 5s]"], same="port")
    >>> flap.bounds()
    [{'from': 'down', 'to': 'up', 'min': '0s', 'max': '5s', 'min_open': True, 'max_open': False}]
    """
    body = {key: value for key, value in locals().items() if key != "name"}
    spec, problems = _from_mapping({"chronicles": {name: body}})
    _raise_any([problems])  # Its parts are looked up later, among the chronicles that it is given with.
    return next(iter(spec.chronicles.values()))
