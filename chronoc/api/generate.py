"""`generate`, and its result."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from chronoc.api.choosing import chosen_chronicles
from chronoc.api.keywords import checks_keywords
from chronoc.api.result import Result
from chronoc.errors import LimitError, OptionError, SpecError
from chronoc.generation.instances import InstanceSampler
from chronoc.generation.planting import COLUMNS, MOST_ROWS, TRUTH, Planter, clock_for
from chronoc.logs.settings import as_names
from chronoc.model import Chronicle, Spec
from chronoc.options import GenerateKeywords
from chronoc.progress import notes
from chronoc.specs.loading import SpecSource, load
from chronoc.text import counted

if TYPE_CHECKING:
    from rich.console import RenderableType


@dataclass(frozen=True, eq=False, repr=False)
class GenerationResult(Result):
    """A simulated log. `to_frame()` has its rows, with the ground truth of each."""

    rows: pl.DataFrame

    def to_frame(self) -> pl.DataFrame:
        """The log: `sequence`, `time`, `event`, the attributes, `planted`, `instance` and `near_miss`."""
        return self.rows

    def to_dict(self) -> dict[str, Any]:
        instances = self.rows.drop_nulls("planted").unique("instance")
        planted = instances.group_by("planted").agg(
            matches=(~pl.col("near_miss")).sum(), near_misses=pl.sum("near_miss")
        )
        return {
            "rows": self.rows.height,
            "sequences": self.rows["sequence"].n_unique(),
            "noise": self.rows["planted"].null_count(),
            "chronicles": planted.sort("planted").rows_by_key("planted", named=True, unique=True),
        }

    def __rich__(self) -> "RenderableType":
        from rich.console import Group

        from chronoc.views.terminal import line, table

        log = self.to_dict()
        sizes = f"{counted(log['rows'], 'row')} in {counted(log['sequences'], 'sequence')}"
        rows = [(name, *numbers.values()) for name, numbers in log["chronicles"].items()]
        return Group(
            line(f"A simulated log of {sizes}, of which {log['noise']:,} are noise. -o FILE.csv writes it."),
            table(["chronicle", "matches", "near misses"], rows),
        )


@checks_keywords
def generate(spec: SpecSource, **options: Unpack[GenerateKeywords]) -> GenerationResult:
    """Simulate a log in which matches and near misses of a spec's chronicles are planted.

    Delays are spread over the whole of their bounds, and each near miss breaks one line narrowly. For a
    chronicle that is generated alone, `recognize` with `closed` finds exactly the matches that were planted.

    Parameters
    ----------
    spec : path, Spec, Chronicle, mapping or result
        The chronicles. Several may be given as a list.

    Returns
    -------
    GenerationResult
        The log, with the ground truth of each row.

    Raises
    ------
    SpecError, OptionError, LimitError
        If no match of a chronicle can be drawn, an option is not valid, or the log would be too large.

    Examples
    --------
    >>> spec = {"chronicles": {"reply": {
    ...     "events": {"a": "ASK", "b": "ANSWER"}, "constraints": ["a -> b in [1, 5]"]}}}
    >>> generate(spec, matches=3, near_misses=2, noise=0).to_dict()["chronicles"]
    {'reply': {'matches': 3, 'near_misses': 2}}
    """
    loaded = load(spec)
    chronicles = chosen_chronicles(loaded, options["chronicle"])
    _check_request(chronicles, options)
    copies = _named_columns(loaded)
    sampler = InstanceSampler(
        clock_for(chronicles), {*COLUMNS, *copies}, np.random.default_rng(options["seed"])
    )
    rows = Planter(sampler).log(
        chronicles, options["sequences"], options["matches"], options["near_misses"], options["noise"]
    )
    if others := sorted(loaded.log.keys() & {"templates", "extract", "end", "time_format", "where"}):
        notes.warning(f"the generated log is a plain table, so the spec's log.{others[0]} may not apply")
    return GenerationResult(rows.with_columns(**copies).select(pl.exclude(TRUTH), *TRUTH))


def _named_columns(spec: Spec) -> dict[str, str]:
    """The spec's own names for `COLUMNS`. The log has copies under those, so that the spec reads it."""
    names = {role: as_names(spec.log.get(role))[:1] for role in COLUMNS}
    return {own[0]: role for role, own in names.items() if own and own[0] not in (*COLUMNS, "none", "file")}


def _check_request(chronicles: list[Chronicle], options: GenerateKeywords) -> None:
    if not chronicles:
        raise SpecError("the spec has no chronicle to generate. Add one under `chronicles`.")
    for chronicle in chronicles:
        if chronicle.needs_topology:
            raise SpecError(f'"{chronicle.name}" has `at: neighbour`, which generate cannot simulate.')
        if taken := set(chronicle.attributes) & set(TRUTH):
            raise SpecError(
                f'"{chronicle.name}" tests "{taken.pop()}", a column name that generate reserves.'
            )
    for name, least in (("matches", 0), ("near_misses", 0), ("seed", 0), ("sequences", 1)):
        value = options.get(name)
        if value is not None and (not isinstance(value, int) or value < least):
            raise OptionError(
                f"--{name.replace('_', '-')} cannot be {value}: give a whole number from {least}."
            )
    if not options["matches"] + options["near_misses"]:
        raise OptionError("there is nothing to plant. Raise --matches or --near-misses.")
    if not 0 <= options["noise"] < 1:
        raise OptionError(f"--noise cannot be {options['noise']}: give a share from 0 to below 1.")
    each = sum(
        len(one.events) + sum(count.min for count in one.counts if not count.sum) for one in chronicles
    )
    if each * (options["matches"] + options["near_misses"]) > MOST_ROWS:
        raise LimitError(f"a simulated log has at most {MOST_ROWS:,} rows. Lower --matches.")
