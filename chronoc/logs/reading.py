"""Reading a log: from whatever a user names, to raw tables, to an `EventLog`."""

import glob
import os
import re
import sys
from collections.abc import Collection, Iterator, Sequence, Set
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from chronoc.errors import LogError, OptionError, suggestion
from chronoc.files import absolute_names
from chronoc.logs.building import LogBuilder
from chronoc.logs.content import NOT_A_LOG, Content, ending_of, previous_files
from chronoc.logs.eventlog import EventLog
from chronoc.logs.formats import frames, registry
from chronoc.logs.settings import Inference, Settings, as_names, set_options
from chronoc.logs.shaping import require_filtered_attributes, shaped
from chronoc.logs.table import RawTable
from chronoc.logs.templates.tables import may_learn, sample_of, with_learnt_templates
from chronoc.logs.topology import Topology
from chronoc.model import LogOptions, Spec
from chronoc.model.templates import Templates
from chronoc.progress import notes, stage
from chronoc.text import first_few, quoted

LogSource = Any
"""A path, folder or glob, several of them, an open file, a data frame, a list of events, or an `EventLog`."""

_AFTER_READING = ("where", "since", "until", "debounce", "unit", "skip_bad_rows")


def read_log(
    source: LogSource, *, attributes: Collection[str] | None = None, **options: Unpack[LogOptions]
) -> EventLog:
    """Read files, frames or a list of events into one log, to use in any number of calls.

    Parameters
    ----------
    source
        A path, folder or glob, several of them, an open file, a data frame, a list of events, or a log.
    attributes
        The columns to keep besides the date, the event type and the sequence. By default, all.
    **options
        The log options of the command line. Columns that are not named with `time`, `event` and
        `sequence` are found by their usual names.

    Returns
    -------
    EventLog

    Raises
    ------
    LogError
        If the source cannot be read, or a row is bad and `skip_bad_rows` is not set.
    OptionError
        If an option is unknown or has an invalid value.

    Examples
    --------
    >>> log = read_log([{"time": 0.1, "event": "A"}, {"time": 0.3, "event": "B"}])
    >>> log
    <EventLog: 2 events, 2 types, 1 sequence>
    >>> log.dates.tolist(), log.clock.places
    ([1, 3], 1)
    """
    return _read(source, options, attributes, Inference.HEADERS)


def _read(
    source: LogSource, options: LogOptions, attributes: Collection[str] | None, inference: Inference
) -> EventLog:
    if "topology" in set_options(options):
        topology = read_topology(options.pop("topology"))
        return with_topology(_read(source, options, attributes, inference), topology)
    if isinstance(source, EventLog):
        return _adjusted(source, set_options(options))
    settings = Settings.of(options, attributes, inference)
    with stage("reading the log"):
        tables = tables_of(source, settings)
        _check_not_empty(tables)
        if may_learn(settings):
            settings = with_learnt_templates(settings, (sample_of(table, settings) for table in tables))
        return replace(LogBuilder(settings).log(tables), paths=tuple(absolute_names(source)))


def as_log(
    source: LogSource,
    spec: Spec | None = None,
    *,
    attributes: Collection[str] | None = None,
    inference: Inference | None = None,
    **options: Unpack[LogOptions],
) -> EventLog:
    """Read `source` by the spec's `log` section and the `options`, which take precedence.

    Only the named `attributes` are read, or all of them if None. An `EventLog` is not read again.
    """
    if isinstance(source, EventLog):
        own = spec.log if spec else LogOptions()
        if source.topology is None and options.get("topology") is None:
            options["topology"] = own.get("topology")
        log = read_log(with_unit(source, own.get("unit")), **options)
        return log if options.get("where") else filtered(log, own.get("where"))
    return _read(source, options_with(spec, options), attributes, inference or inference_for(spec))


def inference_for(spec: Spec | None) -> Inference:
    """By default, headers and templates are learnt unasked only where there is no spec."""
    return Inference.HEADERS if spec is None else Inference.NOTHING


def read_topology(source: Any) -> Topology:
    """The links in a file or a frame, whose first two columns are ids of sequences."""
    if isinstance(source, Topology):
        return source
    is_path = isinstance(source, str | os.PathLike)
    if not is_path and not hasattr(source, "columns"):
        raise OptionError(f"topology={source!r:.60} is not a file or a frame. Give a table of two columns.")
    topology = Topology.of(
        [table.frame for table in tables_of(source, Settings.of({}))],
        os.fspath(source) if is_path else "the topology",
    )
    topology = replace(topology, paths=tuple(absolute_names(source)))
    topology.require_header()
    return topology


def with_topology(log: EventLog, topology: Topology) -> EventLog:
    """The log with this topology. Ids that the two do not share are pointed out."""
    topology.check_against((log if log.unfiltered is None else log.unfiltered).sequences.names)
    return replace(log, topology=topology, paths=(*log.paths, *topology.paths))


def with_unit(log: EventLog, unit: str | None) -> EventLog:
    """The log with `unit`, unless it has a unit already or its dates are date-times."""
    return log if unit is None or log.clock.timed or log.clock.unit else _adjusted(log, {"unit": unit})


def filtered(log: EventLog, where: Any, quiet: bool = False) -> EventLog:
    """A log that has been read, with only the rows that pass `where`, if that is given."""
    settings = Settings.of({"where": where})
    if not settings.filters or settings.given["where"] == log.options.get("where"):
        return log
    require_filtered_attributes(log, settings)
    return shaped(replace(log, options={**log.options, **settings.given}), None, settings, quiet)


def options_with(spec: Spec | None, options: LogOptions) -> LogOptions:
    """The spec's `log` section, overridden by the `options` that are set."""
    own, given = spec.log if spec else LogOptions(), set_options(options)
    if "templates" in own and given.get("templates") == Templates.of(own["templates"]).column:
        del given["templates"]  # Naming the spec's column again does not discard its templates.
    return {**own, **given}


def _check_not_empty(tables: list[RawTable]) -> None:
    if any(table.frame.height for table in tables):
        return
    for table in tables:
        if table.unmatched:
            raise LogError(
                f"no line matches --pattern '{table.defaults.get('pattern')}'. The first is"
                f" {table.source}:{table.unmatched.first_line}: {quoted(table.unmatched.text)}"
            )
    notes.warning("the log has no events")


def _adjusted(log: EventLog, options: LogOptions) -> EventLog:
    """Apply options to a log that has been read. Refuse those that would have changed the reading."""
    for key, value in options.items():
        if (
            key == "templates"
            and key in log.options
            and value == Templates.of(log.options["templates"]).column
        ):
            continue
        if key not in _AFTER_READING and as_names(log.options.get(key)) != as_names(value):
            raise OptionError(
                f"the log is read already, so {key}={value!r} comes too late. Give it to read_log."
            )
    if not options:
        return log
    log, settings = filtered(log, options.get("where")), Settings.of({**options, "where": None})
    if settings.unit and not log.clock.timed:
        clock = replace(log.clock, unit=settings.unit)
        log = replace(log, clock=clock, options={**log.options, "unit": options["unit"]})
    return shaped(log, None, settings)


_FEW_BYTES = 1000


def tables_of(source: Any, settings: Settings) -> list[RawTable]:
    """A raw table for each file or frame of `source`."""
    if isinstance(source, Set | Iterator) and not _is_whole_source(source):
        source = list(source)
        if all(isinstance(item, str | os.PathLike) for item in source):  # A set or an iterator has no order.
            source.sort(key=natural_order)
    many = isinstance(source, list | tuple) and source and all(map(_is_whole_source, source))
    items = source if many else [source]
    tables, empty = [], []
    for number, item in enumerate(_each_file(items)):
        if not isinstance(item, Content):
            tables.append(frames.read(item, f"log_{number}" if len(items) > 1 else "log", settings))
        elif is_blank(item):
            empty.append(item.name)
        else:
            tables.append(registry.read(item, settings))
    note_blanks(empty, others=bool(tables))
    return tables


def is_blank(content: Content) -> bool:
    return len(content.data) - content.text_start < _FEW_BYTES and not content.opening().head.strip()


def note_blanks(names: Sequence[str], others: bool) -> None:
    """Warn of the empty files that were left out, or raise an error if there are no `others`."""
    if not others:
        raise LogError(f"{names[0]} is empty. A log needs at least a header, such as time,event.")
    if names:
        notes.warning(f"left out because they are empty: {first_few(names)}")


def _each_file(items: Sequence[Any]) -> Iterator[Any]:
    """The content of each file or pipe that `items` name. Frames pass through."""
    named = [
        paths_of(item) if isinstance(item, str | os.PathLike) and item != "-" else None for item in items
    ]
    resolved = {path: path.resolve() for paths in named for path in paths or ()}
    previous, seen = previous_files(set(resolved.values())), set()
    for item, paths in zip(items, named, strict=True):
        if paths is not None:
            for path in paths:
                if resolved[path] not in seen:  # Two globs may overlap.
                    seen.add(resolved[path])
                    yield replace(Content.of_file(path), previous=previous.get(resolved[path]))
        elif isinstance(item, str | bytes) or hasattr(type(item), "read"):
            yield _stream_content(item)
        else:
            yield item


def _is_whole_source(item: Any) -> bool:
    """Whether `item` is a file or a frame, and not one event of a list."""
    return isinstance(item, str | os.PathLike) or hasattr(item, "columns") or hasattr(type(item), "read")


def _stream_content(stream: Any) -> Content:
    if stream == "-":
        return Content("stdin", sys.stdin.buffer.read())
    data = stream if isinstance(stream, bytes) else stream.read()
    return Content(str(getattr(stream, "name", "log")), data.encode() if isinstance(data, str) else data)


def paths_of(name: str | os.PathLike[str], quiet: bool = False) -> list[Path]:
    """The files that a path, a folder or a glob stands for, in natural order."""
    path = Path(os.path.expanduser(name))  # noqa: PTH111
    if os.path.isdir(path):  # noqa: PTH112
        return _logs_in(path, quiet)
    if os.path.exists(path):  # noqa: PTH110
        return [path]
    if matches := sorted(map(Path, glob.glob(str(path), recursive=True)), key=natural_order):  # noqa: PTH207
        return [match for match in matches if match.is_file()] or [
            p for m in matches for p in _logs_in(m, quiet)
        ]
    nearby = os.listdir(path.parent) if os.path.isdir(path.parent) else []  # noqa: PTH112, PTH208
    raise LogError(f"cannot read {name}: there is no such file.{suggestion(path.name, nearby)}")


def _logs_in(folder: Path, quiet: bool) -> list[Path]:
    """The files at any depth that have a log's extension, or all files if none has."""
    files = [
        path
        for path in sorted(folder.rglob("*"), key=natural_order)
        if path.is_file() and not any(map(NOT_A_LOG.match, path.relative_to(folder).parts))
    ]
    endings = {path: _ending_in_folder(path) for path in files}
    known = [path for path in files if endings[path] in (*registry.BY_NAME, "log", "")]
    logs = known if any(endings[path] for path in known) else files
    if not logs:
        raise LogError(f"the folder {folder} holds no log. Name a file, or another folder.")
    if not quiet and (others := sorted({path.name for path in set(files) - set(logs)})):
        notes.warning(f"left out of {folder}, by their extensions: {first_few(others)}")
    return logs


def _ending_in_folder(path: Path) -> str:
    """`a.csv.zip` is a log, but `a.zip` beside other logs is more often the archive that they came from."""
    return ending_of(path.name) or ("zip" if path.suffix.lower() == ".zip" else "")


def natural_order(path: Path | str) -> list[str | int]:
    """A sort key that compares digits as numbers, so that `log2` comes before `log10`."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split("([0-9]+)", str(path)))]
