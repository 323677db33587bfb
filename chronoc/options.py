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

    time: Annotated[Texts, _repeatable("The column of timestamps. Name two for a day and a time.", "COLUMN")]
    event: Annotated[Texts, _repeatable("The column of event types. Several are joined.", "COLUMN")]
    sequence: Annotated[
        str | None,
        Option("The column that names each device or case. 'none' makes the log one sequence.", "COLUMN"),
    ]
    unit: Annotated[str | None, Option("The unit of dates that are numbers, such as s or ms.", "DURATION")]
    since: Annotated[
        DelayLike | date | None, Option("Observe from this date on, and drop earlier rows.", "DATE")
    ]
    until: Annotated[
        DelayLike | date | None, Option("Observe until just before this date, and drop the rest.", "DATE")
    ]
    where: Annotated[
        Mapping[str, Any] | Texts,
        Option(
            "Keep only the rows that pass a test, such as 'case:Age >= 70'.",
            "TEST",
            repeatable=True,
            in_python="It may be a mapping, like an event's `where`.",
        ),
    ]
    end: Annotated[
        Texts,
        _repeatable(
            "The column of end dates. Each row becomes two events, TYPE+start and TYPE+end.", "COLUMN"
        ),
    ]
    debounce: Annotated[
        DelayLike | None, Option("Keep only the first row of a type that repeats within this delay.", "DELAY")
    ]
    time_format: Annotated[
        str | None,
        Option(
            "How dates are written: day-first, month-first, epoch, or codes such as '%d/%m/%Y %H:%M'.",
            "FORMAT",
        ),
    ]
    timezone: Annotated[Texts, _repeatable("The zone of local times, such as Europe/Paris.", "[GLOB=]ZONE")]
    year: Annotated[int | str | None, Option("The year of the first date, where dates have none.", "YYYY")]
    pattern: Annotated[
        str | None,
        Option(
            "How to split raw lines: cisco, syslog, rfc3164, rfc5424, or a regex with named groups.", "REGEX"
        ),
    ]
    templates: Annotated[
        str | Mapping[str, Any] | None,
        Option(
            "Learn message templates from this column, and use them as the event types.",
            "COLUMN",
            in_python="It may be a mapping with `column` and `types`, as in a spec.",
        ),
    ]
    extract: Annotated[
        Texts,
        _repeatable(
            "Add an attribute for each named group that the regex finds in the column.", "COLUMN:REGEX"
        ),
    ]
    input_format: Annotated[
        str | None, Option("csv, jsonl, parquet, arrow, excel, xes or spmf. Default: detected.", "NAME")
    ]
    encoding: Annotated[str | None, Option("The encoding of text files. Default: utf-8.", "NAME")]
    sheet: Annotated[str | None, Option("The sheet to read from a workbook.", "NAME")]
    topology: Annotated[
        Any,
        Option(
            "A table of neighbours, with a header and two sequence ids in each row.",
            "FILE",
            in_python="It may be a frame, and may come with a log that is already read.",
        ),
    ]
    skip_bad_rows: Annotated[
        bool | str | None, Option("Skip unreadable rows instead of stopping at the first.")
    ]


class ResourceKeywords(TypedDict, total=False):
    """For logs that are larger than memory."""

    memory: Annotated[
        int | str | None,
        Option(
            "Split a log that needs more memory than this, such as 2GB. Default: half of the RAM.", "SIZE"
        ),
    ]
    scheduler: Annotated[
        Any,
        Option(
            "Run on the Dask cluster at this address, such as tcp://HOST:8786.",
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
        Names,
        _repeatable(
            "Label each sequence by whether it has this type, and ignore its rows from then on.", "TYPE"
        ),
    ]


# Options that mean the same in several commands.
_Closed = Annotated[
    bool, _switch("Assume that nothing happened before or after the log, so nothing is undecided.")
]
_Chronicles = Annotated[Names, _repeatable("Use only this chronicle.", "NAME")]
_Only = Annotated[Names, _repeatable("Use only this sequence.", "ID")]
_Select = Annotated[
    Selection,
    Option(
        "Which matches to keep in each sequence: those that share no row, the first, or all.",
        default="disjoint",
    ),
]
_Tighten = Annotated[bool, _switch("Give each result the narrowest bounds on its delays.")]
_By = Annotated[
    Names,
    _repeatable(
        "Break the rate down by this attribute of the trigger, such as case:ward or date:month.", "ATTRIBUTE"
    ),
]
_Trigger = Annotated[
    str | None, Option("Use this event as the trigger of chronicles that have none.", "EVENT")
]


class SearchKeywords(TypedDict, total=False):
    """The options of `mine` that the estimators take too."""

    window: Annotated[
        DelayLike | None, Option("The longest a chronicle may last. Default: from the log.", "DELAY")
    ]
    top: Annotated[int | None, Option("List at most this many chronicles. Default: 20.", "N")]
    max_size: Annotated[
        int | None, Option("At most this many events. Default: 8. With 2, every significant pair.", "N")
    ]
    min_support: Annotated[
        float | None, Option("Require a match in this share of the sequences. 1 means all.", "SHARE")
    ]
    require: Annotated[Names, _repeatable("Require this event type in each chronicle.", "TYPE")]
    exclude: Annotated[Names, _repeatable("Ignore this event type.", "TYPE")]
    same: Annotated[Names, _repeatable("Require the events of a match to agree on this column.", "COLUMN")]


class MineKeywords(SearchKeywords, LabelKeywords, ResourceKeywords, LogOptions, total=False):
    min_count: Annotated[int | None, Option("Require at least this many matches.", "N")]
    target: Annotated[str | int | None, Option("Find the patterns that lead up to this event type.", "TYPE")]
    attribute: Annotated[Names, _repeatable("With labels, also learn conditions on this column.", "COLUMN")]
    complete: Annotated[bool, _switch("List all the strictest frequent chronicles, not the surprising ones.")]
    interval: Annotated[
        Any,
        _repeatable(
            "A candidate bound for --complete, such as 'A -> B in [0, 5]', or a file of them.", "LINE|FILE"
        ),
    ]
    closed: _Closed
    extend: Annotated[Any, Option("Add events to the one chronicle of this spec.", "SPEC")]
    report: Annotated[OptionalPath, Option("Also write an HTML report.", "FILE")]


class EstimatorKeywords(SearchKeywords, total=False):
    closed: Annotated[
        bool,
        Option(
            "Assume that nothing happened outside a sample, so that samples are independent.", default=True
        ),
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
        Option(
            "Keep only this share of the sequences or rows, such as 0.95, and drop the outliers.", "SHARE"
        ),
    ]
    round: Annotated[bool, _switch("Widen the bounds to round numbers.")]
    per: Annotated[
        str | None, Option("Keep a match for each row of this event, not one in each sequence.", "EVENT")
    ]
    time_limit: Annotated[
        DelayLike | None,
        Option("Search for this long. Default: a fixed effort, so results repeat.", "SECONDS"),
    ]
    closed: _Closed
    chronicle: _Chronicles


class CheckKeywords(TypedDict, total=False):
    strict: Annotated[bool, _switch("Fail on warnings too.")]
    witnesses: Annotated[
        OptionalPath, Option("Save each example and counterexample found in this folder, as a log.", "FOLDER")
    ]
    time_limit: Annotated[
        DelayLike | None,
        Option("Stop after this long, and report the remaining questions as unknown.", "SECONDS"),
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
        float | Fraction | str | None,
        Option("Fail if a rule is met less often than this, such as 0.95.", "SHARE"),
    ]
    reasons: Annotated[bool, _switch("Add a column that explains each violation in words.")]
    closed: _Closed
    chronicle: _Chronicles
    only: _Only


class ExplainKeywords(LogOptions, total=False):
    chronicle: Annotated[str | None, Option("The chronicle to explain, if the spec has several.", "NAME")]
    only: _Only
    closed: _Closed
    time_limit: Annotated[
        DelayLike | None,
        Option("Search for this long. Default: a fixed effort, so results repeat.", "SECONDS"),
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
        Option("Accept rows that arrive out of order by up to this. Default: 1s, or 0 for numbers.", "DELAY"),
    ]
    select: _Select
    forecast: Annotated[bool, _switch("Say which event a partial match expects, and whether it came.")]
    checkpoint: Annotated[OptionalPath, Option("Save the state to this file, and resume from it.", "FILE")]
    closed: Annotated[bool, _switch("Assume that nothing happened before or after the stream.")]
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
        DelayLike | None,
        Option("Distrust a date that jumps further ahead than this, until the next row agrees.", "DELAY"),
    ]


class FollowKeywords(TypedDict, total=False):
    """The options of the command `watch` that belong to `Watcher.follow`."""

    follow: Annotated[bool, Option("Whether to wait for more lines at the end of the files.", default=True)]
    wall_clock: Annotated[bool, _switch("Let deadlines expire in real time while no rows arrive.")]


class EpisodesKeywords(ResourceKeywords, LogOptions, total=False):
    kind: Annotated[
        EpisodeKind,
        Option(
            "The order of an episode's events: fixed, free, partial, or in steps that share a date.",
            default="serial",
        ),
    ]
    frequency: Annotated[
        Frequency,
        Option("What an episode's count is the number of.", default="windows"),
    ]
    step: Annotated[
        DelayLike | None, Option("How far windows slide. Default: the precision of the dates.", "DELAY")
    ]
    min_count: Annotated[int | None, Option("Keep episodes with at least this count.", "N")]
    min_frequency: Annotated[
        float | None, Option("Keep episodes with at least this frequency, such as 0.05.", "SHARE")
    ]
    top: Annotated[int | None, Option("Keep this many of the most frequent, in place of a threshold.", "K")]
    in_all: Annotated[bool, _switch("Each sequence must meet the threshold by itself.")]
    max_size: Annotated[int | None, Option("At most this many events in an episode.", "N")]
    maximal: Annotated[bool, _switch("Drop each episode that is contained in a larger frequent one.")]
    closed_only: Annotated[
        bool, _switch("Drop each episode that is contained in a larger one with the same count.")
    ]
    tighten: _Tighten
    max_episodes: Annotated[
        int | None, Option("Give up past this many results. Default: 2000000, within 1 GB.", "N")
    ]


class RulesKeywords(EpisodesKeywords, total=False):
    min_confidence: Annotated[
        float, Option("Keep rules that hold at least this often.", "SHARE", default=0.5)
    ]
    all_rules: Annotated[bool, _switch("Keep the rules that others imply.")]


class CommonKeywords(LogOptions, total=False):
    quorum: Annotated[
        float | None, Option("Require the window in only this share of the sequences, such as 0.9.", "SHARE")
    ]
    tighten: _Tighten


class IncidentsKeywords(LogOptions, total=False):
    order: Annotated[
        Any,
        Option(
            "Event types in order from root cause to symptom, one on each line. Some may be left out.",
            "FILE",
            in_python="It may be a list.",
        ),
    ]
    incident: Annotated[int | None, Option("Show only this incident. The largest is 0.", "N")]


class ShowKeywords(LogOptions, total=False):
    view: Annotated[
        View | Sequence[View] | None,
        _repeatable(
            "What to draw: graph or hierarchy; with a log, delays, timeline, match or miss."
            " Default: graph, and with a log delays and timeline too.",
            "NAME",
        ),
    ]
    chronicle: _Chronicles
    only: Annotated[Names, _repeatable("Draw this sequence's timeline.", "ID")]
    top: Annotated[int | None, Option("Draw only the first N chronicles.", "N")]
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
        Option(
            "The format to write. Default: from the output's extension, or the other format.",
            "yaml|crs",
            alias="--format",
        ),
    ]
    unit: Annotated[str | None, Option("The unit of the numbers in CRS, such as s or ms.", "DURATION")]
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
