"""What `episodes` and `rules` return. Both stay columnar until an episode is asked for."""

import json
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from io import BytesIO
from typing import IO, TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
import polars as pl

from chronoc.api.result import Result
from chronoc.errors import LimitError
from chronoc.jit import Int64s
from chronoc.logs.eventlog import EventLog
from chronoc.mining.episodes.query import Mined, Query
from chronoc.mining.episodes.rules import Pairs, least_confidences
from chronoc.mining.episodes.tables import episodes_in, frame_of
from chronoc.mining.naming import name_for
from chronoc.model import Chronicle, Spec, parse_delay
from chronoc.model.delays import plain_delay
from chronoc.model.episode import Episode
from chronoc.specs.limits import MAX_EVENTS, MAX_VALUES
from chronoc.views.export import write_frames, write_json_items

if TYPE_CHECKING:
    from rich.console import RenderableType

    from chronoc.solving.tightening.tightened import Tightened

BATCH = 50_000
FEWER = "Ask for fewer with --maximal, --top, --max-size or a higher threshold."


class Rule(NamedTuple):
    antecedent: Episode
    consequent: Episode
    confidence: float


@dataclass(frozen=True, eq=False, repr=False)
class _Listing(Result):
    """Rows about episodes. `tightened` holds, by number, the episodes that went through `--tighten`."""

    query: Query
    mined: Mined
    log: EventLog
    tightened: Mapping[int, "Tightened"] = field(default_factory=dict, kw_only=True)
    _key: ClassVar[str]

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _frame(self, rows: Int64s) -> pl.DataFrame: ...

    @property
    @abstractmethod
    def _numbers(self) -> Int64s:
        """The episodes that the rows speak of, each once."""

    @property
    def windows(self) -> int:
        """How many windows overlap the observed periods."""
        return self.mined.windows

    def chronicles(self) -> dict[int, Chronicle]:
        """Each episode as a chronicle with no bound but the window, by its number."""
        sizes = self.mined.catalogue.sizes[self._numbers]
        if (3 * sizes + 8).sum() > MAX_VALUES or sizes.max(initial=0) > MAX_EVENTS:
            raise LimitError(
                f"{len(sizes):,} episodes of up to {sizes.max()} events are too much for a spec. {FEWER}"
            )
        frame, chronicles, uses = self._episodes(self._numbers), {}, dict[str, int]()
        for number, episode, count in zip(
            self._numbers.tolist(), episodes_in(frame), frame["count"], strict=True
        ):
            stem = name_for(episode.events)
            uses[stem] = uses.get(stem, 0) + 1
            name = stem if uses[stem] == 1 else f"{stem}--{uses[stem]}"
            chronicles[number] = episode.to_chronicle(
                self.query.window, name, f"{episode} ({self.query.frequency}: {count})"
            )
        return chronicles

    @cached_property
    def spec(self) -> Spec:
        """The episodes as chronicles, for `check`, `recognize` and `tighten`."""
        chronicles = [one.chronicle for one in self.tightened.values()] or self.chronicles().values()
        return Spec({chronicle.name: chronicle for chronicle in chronicles}, self.log.options)

    def to_frame(self) -> pl.DataFrame:
        return self._frame(np.arange(len(self)))

    def to_dict(self) -> dict[str, Any]:
        self.write("json", buffer := BytesIO())
        plain: dict[str, Any] = json.loads(buffer.getvalue())
        return plain

    def write(self, format: str, sink: IO[bytes]) -> None:
        if format != "json":
            write_frames(self._batches(), format, sink)
            return
        sink.write(json.dumps(self._header() | {self._key: []}).removesuffix("]}").encode())
        write_json_items(self._batches(), sink)
        sink.write(b"]}\n")

    def _batches(self) -> Iterator[pl.DataFrame]:
        return (
            self._frame(np.arange(at, min(at + BATCH, len(self)))) for at in range(0, len(self) or 1, BATCH)
        )

    def _header(self) -> dict[str, Any]:
        return {
            "kind": self.query.kind,
            "frequency": self.query.frequency,
            "window": plain_delay(*parse_delay(self.query.window)),
            "step": self.log.clock.plain_delay(self.mined.step),
            "windows": self.windows,
            "complete": True,
        }

    def _episodes(self, numbers: Int64s) -> pl.DataFrame:
        frame = frame_of(self.mined.catalogue, numbers, self.log.types.names, self.mined.total)
        if not self.tightened:
            return frame
        from chronoc.mining.tightening import figures

        rows = [figures(self.tightened[number], self.log.clock) for number in numbers.tolist()]
        if not rows:
            return frame
        tight = pl.read_json(BytesIO(json.dumps(rows).encode()), infer_schema_length=None)
        return frame.hstack(self.log.clock.with_durations(tight, "width", "min", "max"))

    def _texts(self, numbers: Int64s) -> list[str]:
        """Each episode as a table shows it: with its bounds below, if it was tightened."""
        texts = []
        for number, episode in zip(numbers.tolist(), episodes_in(self._episodes(numbers)), strict=True):
            tight = [self.tightened[number].chronicle] if self.tightened else []
            bounds = (f"\n  {bound.text(one.timed)}" for one in tight for bound in one.constraints)
            texts.append(f"{episode}{''.join(bounds)}")
        return texts


@dataclass(frozen=True, eq=False, repr=False)
class Episodes(_Listing):
    """Frequent episodes, the most frequent first. Iterating gives each `Episode` with its count."""

    _key = "episodes"

    @cached_property
    def _numbers(self) -> Int64s:
        return np.argsort(-self.mined.catalogue.counts, kind="stable")

    def __len__(self) -> int:
        return len(self.mined.catalogue)

    def __iter__(self) -> Iterator[tuple[Episode, int]]:
        for frame in self._batches():
            yield from zip(episodes_in(frame), frame["count"], strict=True)

    def _frame(self, rows: Int64s) -> pl.DataFrame:
        return self._episodes(self._numbers[rows])

    def __rich__(self) -> "RenderableType":
        from chronoc.views import episodes

        catalogue = self.mined.catalogue
        shown = self._numbers[episodes.shown_rows(catalogue.sizes[self._numbers], self.query.top)]
        counts = catalogue.counts[shown].tolist()
        rows = zip(self._texts(shown), counts, (count / self.mined.total for count in counts), strict=True)
        return episodes.episode_table(self._header(), len(self), list(rows))


@dataclass(frozen=True, eq=False, repr=False)
class Rules(_Listing):
    """Rules, the most confident first. Iterating gives each `Rule`."""

    pairs: Pairs
    _key = "rules"

    @cached_property
    def _numbers(self) -> Int64s:
        both = pl.Series(np.column_stack(self.pairs).ravel())
        return both.unique(maintain_order=True).to_numpy()

    def __len__(self) -> int:
        return len(self.pairs.antecedents)

    def __iter__(self) -> Iterator[Rule]:
        for frame in self._batches():
            sides = (episodes_in(frame[side].struct.unnest()) for side in ("antecedent", "consequent"))
            yield from (Rule(*rule) for rule in zip(*sides, frame["confidence"], strict=True))

    def _frame(self, rows: Int64s) -> pl.DataFrame:
        pairs, catalogue = self.pairs.take(rows), self.mined.catalogue
        columns = {
            "antecedent": self._episodes(pairs.antecedents).to_struct(),
            "consequent": self._episodes(pairs.consequents).to_struct(),
            "confidence": pl.Series(pairs.confidences(catalogue)),
        }
        if self.query.in_all:
            columns["least_confidence"] = pl.Series(np.concatenate([*least_confidences(catalogue, pairs)]))
        return pl.DataFrame(columns)

    def __rich__(self) -> "RenderableType":
        from chronoc.views import episodes

        shown, catalogue = self.pairs.take(slice(episodes.MOST_ROWS)), self.mined.catalogue
        figures = shown.confidences(catalogue).tolist(), catalogue.counts[shown.consequents].tolist()
        rows = zip(*map(self._texts, shown), *figures, strict=True)
        return episodes.rule_table(self._header(), len(self), list(rows))
