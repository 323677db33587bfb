"""Every option, declared once for the Python function, the command and the estimator.

Each command has a `TypedDict` of its keywords. Signatures, docstrings, flags and `--help` are all made
from it. This module imports no other, so that `--help` is quick.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Annotated, Any, Literal, NamedTuple, TypedDict, cast, get_args, is_typeddict

DelayLike = str | int | float | Decimal | Fraction | timedelta
Names = str | int | Iterable[str | int] | None
"""One name, several, or `None` for all."""
Texts = str | Sequence[str] | None
OptionalPath = str | os.PathLike[str] | None
Selection = Literal["disjoint", "first", "all"]
Listing = Literal["matching", "unmatched"]
EpisodeKind = Literal["serial", "parallel", "partial", "stepwise"]
Frequency = Literal["windows", "minimal", "nonoverlapping", "head", "sequences"]
View = Literal["graph", "delays", "timeline", "match", "miss", "hierarchy"]


class Option(NamedTuple):
    """What a keyword's type does not say about it. `metavar` stands for its value in `--help`."""

    help: str
    metavar: str | None = None
    default: Any = None
    repeatable: bool = False
    in_python: str = ""
    """A sentence for the docstring only, about values that a command line cannot hold."""
    alias: str | None = None
    """A second flag."""


def _switch(help: str) -> Option:
    return Option(help, default=False)


def _repeatable(help: str, metavar: str) -> Option:
    return Option(help, metavar, repeatable=True)


class LogOptions(TypedDict, total=False):
    """How to read a log: the keys of a spec's `log` section, and keywords of every function with a log."""

    time: Annotated[Texts, _repeatable("The column of dates, or a date column and a time column.", "COLUMN")]
    event: Annotated[Texts, _repeatable("The column of event types. Several are joined.", "COLUMN")]
    sequence: Annotated[str | None, Option("The column of sequence ids, or none for one sequence.", "COLUMN")]
    unit: Annotated[str | None, Option("What 1 means in a numeric log, such as s or ms.", "DURATION")]
    since: Annotated[DelayLike | date | None, Option("Observe from this date, included.", "DATE")]
    until: Annotated[DelayLike | date | None, Option("Observe up to this date, excluded.", "DATE")]
    where: Annotated[
        Mapping[str, Any] | Texts,
        Option(
            "Keep only the rows that pass, such as 'case:Age >= 70'.",
            "TEST",
            repeatable=True,
            in_python="It may be a mapping, like an event's `where`.",
        ),
    ]
    end: Annotated[
        Texts, _repeatable("The column of end dates: a row gives TYPE+start and TYPE+end.", "COLUMN")
    ]
    debounce: Annotated[
        DelayLike | None, Option("Fold a type that repeats within this delay into its first row.", "DELAY")
    ]
    time_format: Annotated[
        str | None, Option("Codes such as '%d/%m/%Y %H:%M', or day-first, month-first, epoch.", "FORMAT")
    ]
    timezone: Annotated[Texts, _repeatable("The zone of local times, such as Europe/Paris.", "[GLOB=]ZONE")]
    year: Annotated[int | str | None, Option("The year of the first date, where dates have none.", "YYYY")]
    pattern: Annotated[
        str | None, Option("Read raw lines: named groups, or cisco, syslog, rfc3164, rfc5424.", "REGEX")
    ]
    templates: Annotated[
        str | Mapping[str, Any] | None,
        Option(
            "Make each row's type the template of this column's text.",
            "COLUMN",
            in_python="It may be a mapping with `column` and `types`, as in a spec.",
        ),
    ]
    extract: Annotated[Texts, _repeatable("Make attributes of the named groups.", "COLUMN:REGEX")]
    input_format: Annotated[
        str | None, Option("csv, jsonl, parquet, arrow, excel, xes or spmf. Default: detected.", "NAME")
    ]
    encoding: Annotated[str | None, Option("The encoding of text files. Default: utf-8.", "NAME")]
    sheet: Annotated[str | None, Option("The sheet of a workbook.", "NAME")]
    topology: Annotated[
        Any,
        Option(
            "Which sequences are neighbours: a table with a header, and two ids in each row.",
            "FILE",
            in_python="It may be a frame, and may come with a log that is already read.",
        ),
    ]
    skip_bad_rows: Annotated[
        bool | str | None, Option("Count unreadable rows instead of stopping at the first.")
    ]


class ResourceKeywords(TypedDict, total=False):
    """For logs that are larger than memory."""

    memory: Annotated[
        int | str | None,
        Option("Work in partitions within this, such as 2GB. Default: half of the machine's.", "SIZE"),
    ]
    scheduler: Annotated[
        Any,
        Option(
            "Work on the Dask cluster there, such as tcp://HOST:8786.",
            "ADDRESS",
            in_python="It may be a Dask client.",
        ),
    ]


class LabelKeywords(TypedDict, total=False):
    label: Annotated[
        Any,
        Option(
            "The class of each sequence: a column of the log, or a file with the columns sequence,label.",
            "COLUMN|FILE",
            in_python="It may be a frame, or a mapping from sequence to label.",
        ),
    ]
    label_event: Annotated[
        Names, _repeatable("Class sequences by this event, hiding rows from its date on.", "TYPE")
    ]


# Options that mean the same in several commands.
_Closed = Annotated[bool, _switch("Nothing happened outside the log.")]
_Chronicles = Annotated[Names, _repeatable("Only this chronicle.", "NAME")]
_Only = Annotated[Names, _repeatable("Only this sequence.", "ID")]
_Select = Annotated[
    Selection,
    Option("In each sequence: the matches that share no row, the first, or all.", default="disjoint"),
]
_Tighten = Annotated[bool, _switch("Give each result the narrowest bounds on its delays.")]
_By = Annotated[
    Names,
    _repeatable(
        "Give the rate for each value on the trigger's row, such as case:ward or date:month.", "ATTRIBUTE"
    ),
]
_Trigger = Annotated[str | None, Option("The trigger of the chronicles that name none.", "EVENT")]


class SearchKeywords(TypedDict, total=False):
    """The options of `mine` that the estimators take too."""

    window: Annotated[
        DelayLike | None, Option("The longest a chronicle may last. Default: from the log.", "DELAY")
    ]
    top: Annotated[int | None, Option("List at most this many chronicles. Default: 20.", "N")]
    max_size: Annotated[
        int | None, Option("At most this many events. Default: 8. With 2, every significant pair.", "N")
    ]
    min_support: Annotated[float | None, Option("Found in this share of the sequences; 1 is all.", "SHARE")]
    require: Annotated[Names, _repeatable("Each chronicle has this type.", "TYPE")]
    exclude: Annotated[Names, _repeatable("Ignore this type.", "TYPE")]
    same: Annotated[Names, _repeatable("Events agree on this column.", "COLUMN")]


class MineKeywords(SearchKeywords, LabelKeywords, ResourceKeywords, LogOptions, total=False):
    min_count: Annotated[int | None, Option("Found at least this many times.", "N")]
    target: Annotated[str | int | None, Option("Find what comes before this type.", "TYPE")]
    attribute: Annotated[
        Names, _repeatable("With labels, events may have conditions on this column.", "COLUMN")
    ]
    complete: Annotated[bool, _switch("Every frequent chronicle that no stricter frequent one implies.")]
    interval: Annotated[
        Any,
        _repeatable(
            "A candidate for --complete, such as 'A -> B in [0, 5]', or a file of them.", "LINE|FILE"
        ),
    ]
    closed: _Closed
    extend: Annotated[Any, Option("Add events to the one chronicle of this spec.", "SPEC")]
    report: Annotated[OptionalPath, Option("Also write an HTML report.", "FILE")]


class EstimatorKeywords(SearchKeywords, total=False):
    closed: Annotated[
        bool,
        Option("Nothing happened outside a sample, so no result depends on other samples.", default=True),
    ]
    log_options: Annotated[LogOptions | None, Option("The log options with which samples are read.")]


class GenerateKeywords(TypedDict, total=False):
    chronicle: _Chronicles
    sequences: Annotated[
        int | None,
        Option("How many sequences. Default: 10, or one for each instance of an unbounded chronicle.", "N"),
    ]
    matches: Annotated[int, Option("Plant this many matches of each chronicle.", "N", default=100)]
    near_misses: Annotated[int, Option("Plant this many near misses of each chronicle.", "N", default=20)]
    noise: Annotated[float, Option("The share of rows that belong to no chronicle.", "SHARE", default=0.5)]
    seed: Annotated[int, Option("The same seed gives the same log.", "N", default=0)]


class TightenKeywords(ResourceKeywords, LogOptions, total=False):
    quorum: Annotated[
        float | Fraction | str | None,
        Option("Keep only this share, such as 0.95, and drop the outliers.", "SHARE"),
    ]
    round: Annotated[bool, _switch("Widen the bounds to round numbers.")]
    per: Annotated[
        str | None, Option("Keep a match for each row of this event, not one in each sequence.", "EVENT")
    ]
    time_limit: Annotated[
        DelayLike | None, Option("Search this long. Default: a fixed, repeatable effort.", "SECONDS")
    ]
    closed: _Closed
    chronicle: _Chronicles


class CheckKeywords(TypedDict, total=False):
    strict: Annotated[bool, _switch("Fail on warnings too.")]
    witnesses: Annotated[
        OptionalPath, Option("Save each witness in this folder, as a log that recognize reads.", "FOLDER")
    ]
    time_limit: Annotated[
        DelayLike | None, Option("Answer unknown to what is left after this long.", "SECONDS")
    ]


class RecognizeKeywords(ResourceKeywords, LogOptions, total=False):
    select: _Select
    count: Annotated[bool, _switch("Count the matches without listing them.")]
    closed: _Closed
    chronicle: _Chronicles
    only: _Only
    per: Annotated[str | None, Option("Give the share of this event's rows that match.", "EVENT")]
    sequences: Annotated[Listing | None, Option("List these sequences in place of the matches.")]
    attribute: Annotated[Names, _repeatable("Show this column with each event.", "COLUMN")]


class ConformKeywords(ResourceKeywords, LogOptions, total=False):
    by: _By
    per: _Trigger
    fail_under: Annotated[
        float | Fraction | str | None, Option("Fail if a rule's rate is under this, such as 0.95.", "SHARE")
    ]
    reasons: Annotated[bool, _switch("Add each violation's nearest miss, in words, to the rows.")]
    closed: _Closed
    chronicle: _Chronicles
    only: _Only


class ExplainKeywords(LogOptions, total=False):
    chronicle: Annotated[str | None, Option("The chronicle to explain, if the spec has several.", "NAME")]
    only: _Only
    closed: _Closed
    time_limit: Annotated[
        DelayLike | None,
        Option("Time for the hardest sequences. Default: a fixed, repeatable effort.", "SECONDS"),
    ]


class DiagnoseKeywords(LabelKeywords, ResourceKeywords, LogOptions, total=False):
    timeline: Annotated[bool, _switch("Give each sequence's state over time.")]
    hold: Annotated[
        DelayLike | None, Option("In a timeline, keep a state this long after its match.", "DELAY")
    ]
    closed: _Closed
    only: _Only


class WatchKeywords(LogOptions, total=False):
    lateness: Annotated[
        DelayLike | None,
        Option("Accept rows that trail their sequence by this much. Default: 1s, or 0 for numbers.", "DELAY"),
    ]
    select: _Select
    forecast: Annotated[bool, _switch("Say which event a partial match expects, and whether it came.")]
    checkpoint: Annotated[OptionalPath, Option("Save the state to this file, and resume from it.", "FILE")]
    closed: Annotated[bool, _switch("Nothing happened outside the stream.")]
    chronicle: _Chronicles
    kind: Annotated[
        Names,
        _repeatable("Write only records of this kind: match, violation, repeats, forecast, late.", "KIND"),
    ]
    attribute: Annotated[Names, _repeatable("Add this column to each event of a record.", "COLUMN")]
    webhook: Annotated[str | None, Option("POST each alert to this URL, as its JSON record.", "URL")]
    alertmanager: Annotated[str | None, Option("Send each alert to the Alertmanager at this URL.", "URL")]
    metrics: Annotated[
        str | int | None,
        Option("Serve Prometheus metrics at /metrics, on loopback unless a host is named.", "[HOST:]PORT"),
    ]
    max_leap: Annotated[
        DelayLike | None, Option("A row further ahead than this cannot move time on alone.", "DELAY")
    ]


class FollowKeywords(TypedDict, total=False):
    """The options of the command `watch` that belong to `Watcher.follow`."""

    follow: Annotated[bool, Option("At the end of the files, wait for more lines or stop.", default=True)]
    wall_clock: Annotated[bool, _switch("Let the wall clock move time on while the source is quiet.")]


class EpisodesKeywords(ResourceKeywords, LogOptions, total=False):
    kind: Annotated[
        EpisodeKind,
        Option(
            "A total order, none, any partial order, or a series of sets of simultaneous types.",
            default="serial",
        ),
    ]
    frequency: Annotated[
        Frequency,
        Option("What is counted.", default="windows"),
    ]
    step: Annotated[
        DelayLike | None, Option("How far windows slide. Default: the precision of the dates.", "DELAY")
    ]
    min_count: Annotated[int | None, Option("The threshold, as a count.", "N")]
    min_frequency: Annotated[float | None, Option("The threshold, as a share such as 0.05.", "SHARE")]
    top: Annotated[int | None, Option("This many of the most frequent, in place of a threshold.", "K")]
    in_all: Annotated[bool, _switch("Each sequence must meet the threshold by itself.")]
    max_size: Annotated[int | None, Option("At most this many events in an episode.", "N")]
    maximal: Annotated[bool, _switch("Only episodes that are part of no other, or rules that conclude one.")]
    closed_only: Annotated[
        bool, _switch("Only episodes that no larger one equals in count, or rules that conclude one.")
    ]
    tighten: _Tighten
    max_episodes: Annotated[
        int | None, Option("Give up past this many results. Default: 2000000, within 1 GB.", "N")
    ]


class RulesKeywords(EpisodesKeywords, total=False):
    min_confidence: Annotated[float, Option("How often a rule must hold.", "SHARE", default=0.5)]
    all_rules: Annotated[bool, _switch("Keep the rules that others imply.")]


class CommonKeywords(LogOptions, total=False):
    quorum: Annotated[
        float | None, Option("Only this share of the sequences need agree, such as 0.9.", "SHARE")
    ]
    tighten: _Tighten


class IncidentsKeywords(LogOptions, total=False):
    order: Annotated[
        Any,
        Option(
            "Types from root to symptom, one on each line, as far as you know them.",
            "FILE",
            in_python="It may be a list.",
        ),
    ]
    incident: Annotated[int | None, Option("Show only this incident. The largest is 0.", "N")]


class ShowKeywords(LogOptions, total=False):
    view: Annotated[
        View | Sequence[View] | None,
        _repeatable(
            "graph or hierarchy; with a log, delays, timeline, match or miss."
            " Default: graph, and with a log delays and timeline too.",
            "NAME",
        ),
    ]
    chronicle: _Chronicles
    only: Annotated[Names, _repeatable("Draw this sequence's timeline.", "ID")]
    top: Annotated[int | None, Option("Only this many chronicles, from the first.", "N")]
    closed: _Closed


class ReportKeywords(LogOptions, total=False):
    title: Annotated[str | None, Option("The heading of the page.", "TEXT")]
    by: _By
    per: _Trigger
    chronicle: _Chronicles
    top: Annotated[int | None, Option("Draw pictures for this many chronicles. Default: 50.", "N")]
    closed: _Closed


class ConvertKeywords(TypedDict, total=False):
    to: Annotated[
        str | None,
        Option("Default: by the ending of the output, or the other format.", "yaml|crs", alias="--format"),
    ]
    unit: Annotated[str | None, Option("What 1 means in CRS, such as s or ms.", "DURATION")]
    patterns_only: Annotated[bool, _switch("Leave out signals, examples and expectations.")]


class Keyword(NamedTuple):
    """A declared option, with its name and its type."""

    name: str
    type: Any
    option: Option

    @property
    def flag(self) -> str:
        return flag_of(self.name)

    @property
    def is_switch(self) -> bool:
        return bool in (self.type, *get_args(self.type))


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def keywords_of(declaration: Any) -> list[Keyword]:
    """The options in one of this module's classes, with those for resources and for logs last."""
    keywords = [Keyword(name, *get_args(hint)) for name, hint in declaration.__annotations__.items()]
    for_logs, for_resources = LogOptions.__annotations__, ResourceKeywords.__annotations__
    return sorted(keywords, key=lambda one: (one.name in for_logs, one.name in for_resources))


def all_keywords() -> list[Keyword]:
    return [keyword for one in globals().values() if is_typeddict(one) for keyword in keywords_of(one)]


def log_options_in(options: Mapping[str, Any]) -> LogOptions:
    """The log options among a function's keywords."""
    return cast(LogOptions, {name: options[name] for name in options if name in LogOptions.__annotations__})


def listed(names: Names) -> list[str]:
    """The value of a repeatable option, as a list of distinct names."""
    if names is None:
        return []
    several = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    return list(dict.fromkeys(map(str, several)))
