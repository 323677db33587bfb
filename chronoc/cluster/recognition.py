"""Recognition over partitions: each one's reply, put together into the outcomes of the whole log."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

import numpy as np

from chronoc.cluster.joining import joined, landed, portable
from chronoc.cluster.questions import Found, Question, Reply, Spent, cutting_for
from chronoc.cluster.scattered import Scattered
from chronoc.cluster.shelf import Shelf, Shelved
from chronoc.cluster.spread import Spread, regroup
from chronoc.errors import OptionError
from chronoc.logs.eventlog import EventLog
from chronoc.model import Chronicle
from chronoc.progress import stage
from chronoc.recognition.domains import Domains
from chronoc.recognition.matches import Matches
from chronoc.recognition.mismatches import warn_of_mismatches
from chronoc.recognition.outcomes import Outcome, RowCounts
from chronoc.recognition.recognizer import Tally

_SHELVED_ROWS = 1_000
"""Matches with more rows than this are worth a place on disk, and a batch of their own."""


class Recognitions:
    """The answer to a question on a whole log. Matches wait on this machine's disk, and outlast a cluster."""

    def __init__(self, log: Spread, question: Question) -> None:
        self._outline, self._bounds, self._question, self._shelf = log.outline, log.bounds, question, Shelf()
        self._found: dict[int, dict[str, Found]] = {}
        self._unlisted: dict[int, Shelved] = {}
        self._telling: list[EventLog] = []
        with stage("recognising", len(log.bounds)) as advance:
            for number, answer in self._answers(log):
                self._keep(number, answer)
                advance(1)

    @classmethod
    def of(cls, log: Scattered, outline: EventLog, question: Question) -> "Recognitions":
        """In the sequences of `outline`, with warnings of what the spec asks and the log lacks."""
        recognitions = cls(regroup(log, cutting_for(question.chronicles, outline.clock), outline), question)
        recognitions.warn_of_mismatches()
        return recognitions

    def warn_of_mismatches(self) -> None:
        warn_of_mismatches(self._question.chronicles, Domains(joined(self._outline, self._telling)))

    def outcomes(self) -> dict[str, Outcome]:
        return {chronicle.name: self._outcome(chronicle) for chronicle in self._question.chronicles}

    def matches(self, chronicle: Chronicle) -> Matches:
        """All those that were listed, at once."""
        listed = [self._get(found) for _, found in self._parts(chronicle)]
        return landed(self._outline, listed) if listed else self._none(chronicle)

    def _answers(self, log: Spread) -> Iterator[tuple[int, Reply]]:
        """Partitions are answered side by side. One that assumed the wrong rows to be spent is done again."""
        spent: Spent = {}
        for number, answer in enumerate(log.map(partial(self._question.answer, None))):
            if not all(np.array_equal(keys, spent[name]) for name, keys in answer.assumed.items()):
                [answer] = log.each([(number, partial(self._question.answer, spent))])
            spent = answer.spent
            yield number, answer

    def _keep(self, number: int, answer: Reply) -> None:
        self._found[number] = {name: self._shelved(found) for name, found in answer.found.items()}
        self._telling.append(answer.telling)
        if answer.unlisted is not None:
            self._unlisted[number] = self._shelf.put(answer.unlisted)

    def _shelved(self, found: Found) -> Found:
        is_large = isinstance(found.matches, Matches) and len(found.matches.log) > _SHELVED_ROWS
        return found._replace(matches=self._shelf.put(found.matches)) if is_large else found

    def _get(self, found: Found) -> Matches:
        assert found.matches is not None
        return found.matches.get() if isinstance(found.matches, Shelved) else found.matches

    def _parts(self, chronicle: Chronicle) -> Iterator[tuple[int, Found]]:
        for _, group in groupby(range(len(self._bounds)), lambda number: self._bounds[number].first):
            parts = {number: self._found[number][chronicle.name] for number in group}
            if len(parts) > 1 and self._question.spans_cuts(chronicle):
                yield min(parts), self._across_cuts(list(parts.values()))
            else:
                yield from parts.items()

    def _across_cuts(self, parts: Sequence[Found]) -> Found:
        matches = landed(self._outline, [self._get(found) for found in parts])
        matches = matches.at(slice(1)) if self._question.select == "first" else matches.folded()
        return parts[0]._replace(
            **Tally.of(matches.sequences)._asdict(), matches=portable(self._question.chosen(matches), 0)
        )

    def _outcome(self, chronicle: Chronicle) -> Outcome:
        every = [found[chronicle.name] for found in self._found.values()]
        parts, names = list(self._parts(chronicle)), self._outline.sequences.names
        tally = Tally.of(
            np.concatenate([np.zeros(0, np.int32), *(found.sequences for _, found in parts)]),
            np.concatenate([np.zeros(0, np.int64), *(found.counts for _, found in parts)]),
        )
        undecided = np.unique(np.concatenate([np.zeros(0, np.int32), *(found.undecided for found in every)]))
        per = self._row_counts(chronicle)
        batches = partial(self._batches, chronicle, parts, tally.total)
        none = self._none(chronicle)
        return Outcome(
            none, names.gather(tally.sequences), tally.counts, names.gather(undecided), batches, per
        )

    def _row_counts(self, chronicle: Chronicle) -> RowCounts | None:
        event = self._question.per
        if event is None or event not in chronicle.positions:
            return None
        totals = np.zeros((3, len(self._outline.sequences)), np.int64)
        for number, found in self._found.items():
            if per := found[chronicle.name].per:
                first = self._bounds[number].first
                totals[:, first : first + len(per.rows)] += per[1:]
        return RowCounts(event, *totals)

    def _none(self, chronicle: Chronicle) -> Matches:
        return Matches.none(chronicle, self._outline).folded()

    def _batches(
        self, chronicle: Chronicle, parts: Sequence[tuple[int, Found]], total: int
    ) -> Iterator[Matches]:
        waiting: list[Matches] = []
        given = 0
        for matches in (matches for part in parts for matches in self._portable(chronicle, *part)):
            waiting.append(matches)
            given += len(matches.log) // len(chronicle.events)
            if sum(len(one.log) for one in waiting) > _SHELVED_ROWS:
                yield landed(self._outline, waiting)
                waiting = []
        yield landed(self._outline, waiting) if waiting else self._none(chronicle)
        if given < total:
            raise OptionError(f'the matches of "{chronicle.name}" were counted, not kept. Leave `count` out.')

    def _portable(self, chronicle: Chronicle, number: int, found: Found) -> Iterator[Matches]:
        if found.matches is not None:
            yield self._get(found)
            return
        part = self._unlisted[number].get()
        for matches in self._question.recognizer(part, None).batches(chronicle):
            yield portable(matches, part.bounds.first)
