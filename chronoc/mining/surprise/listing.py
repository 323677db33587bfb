"""Turning a candidate into a result: its final bounds, key and figures, unless it has to be left out."""

from dataclasses import replace

import numpy as np

from chronoc.arrays import run_starts
from chronoc.logs.columns import LIFECYCLE
from chronoc.logs.eventlog import EventLog
from chronoc.mining.options import MiningOptions
from chronoc.mining.results import ChanceFigures, MinedChronicle
from chronoc.mining.surprise import bounds, validation
from chronoc.mining.surprise.candidates import HANDOVER, TIMER, USUAL_SHARE, Candidate
from chronoc.mining.surprise.delay_scan import CONTRAST
from chronoc.mining.surprise.keys import Keys
from chronoc.model import Chronicle
from chronoc.recognition.recognizer import Recognizer

LEAST_MATCHES = 5
"""Fewer matches are an anecdote: they place no bound, and leave none to hold out."""
MANY_SEQUENCES = 10
ONE_SEQUENCE = 0.8
"""Among `MANY_SEQUENCES` or more, one that has over this share of the matches supplies the result. That is a
fact about one faulty device, and the rest may be chance."""
NOT_SIGNIFICANT = "The sequences share this, but some such pattern could well be a coincidence."


class Lister:
    """Makes the results for one log. Without `keys`, none is added."""

    def __init__(self, log: EventLog, options: MiningOptions, keys: Keys | None) -> None:
        self._log, self._options, self._keys = log, options, keys
        self._recognizer = Recognizer(log)
        # These options say what is frequent enough, or ask for every pair.
        self._is_asked = bool(options.min_count or options.min_support is not None or options.max_size == 2)

    def is_eligible(self, candidate: Candidate) -> bool:
        """Whether it meets the options, and is neither rare, nor peculiar to one sequence, nor trivial."""
        options, search_log = self._options, candidate.search_log
        sequences = search_log.sequence_of[search_log.groups[candidate.rows[0]]]
        if options.missing(candidate.tree.chronicle.types) or not self._is_frequent(sequences):
            return False
        if not self._is_asked and candidate.is_at_once and candidate.share < USUAL_SHARE:
            return False  # an exception that happened once, however many sequences saw it
        if self._keys and search_log.same:
            return self._keys.agree_beyond_chance(candidate.tree.chronicle, *search_log.same)
        return not self._is_one_activity(candidate)

    def _is_frequent(self, sequences: np.ndarray) -> bool:
        """Whether matches in these sequences are enough, and spread widely enough."""
        options, every = self._options, len(self._log.sequences)
        counts = np.unique(sequences, return_counts=True)[1]
        if self._is_asked:
            return len(sequences) >= (options.min_count or 1) and len(counts) >= options.least_sequences(
                every
            )
        return len(sequences) >= LEAST_MATCHES and (
            every < MANY_SEQUENCES or counts.max() <= ONE_SEQUENCE * len(sequences)
        )

    def _is_one_activity(self, candidate: Candidate) -> bool:
        """Whether a type only follows itself in another phase, as told by the lifecycle column."""
        if len(candidate.tree.chronicle.types) > 1 or not self._log.has_attribute(LIFECYCLE):
            return False
        positions = candidate.search_log.positions[candidate.rows].astype(np.int32)
        first, *others = (self._log.attribute(LIFECYCLE, own) for own in positions)
        return any(2 * first.ne_missing(other).sum() > len(first) for other in others)

    def listed(self, candidate: Candidate) -> MinedChronicle | None:
        """The result, unless its final form fails against chance or in the held-out rows."""
        mined, sequences = self._measured(candidate)
        assert isinstance(mined.figures, ChanceFigures)
        if self._options.max_size == 2:
            return mined
        # Shuffling keeps the order of half of a hand-over's pairs, so it has had a sign test instead.
        common = candidate.kind == HANDOVER or mined.count >= CONTRAST * mined.figures.expected
        holds = common and not validation.is_refuted(mined.figures, lenient=self._is_asked)
        return mined if holds and self._is_frequent(sequences) else None

    def measured(self, candidate: Candidate) -> MinedChronicle:
        return self._measured(candidate)[0]

    def _measured(self, candidate: Candidate) -> tuple[MinedChronicle, np.ndarray]:
        """The result with its final bounds and its figures, and the sequence of each match."""
        search_log, context, recognizer = candidate.search_log, candidate.tree.context, self._recognizer
        unkeyed = self._with_final_bounds(candidate)
        measures = validation.chance_figures(search_log, unkeyed, candidate.trained)
        chronicle = replace(unkeyed, same=search_log.same)
        if search_log.rounded and len(recognizer.find(chronicle)) < len(search_log.recognizer.find(unkeyed)):
            chronicle = bounds.widened_for_rounding(search_log, chronicle, context)
        matches = recognizer.find(chronicle)
        if self._keys and not (chronicle.same or self._is_asked) and (key := self._keys.best_for(matches)):
            chronicle = replace(chronicle, same=key)
            matches = recognizer.find(chronicle)
        if context.target is not None:
            measures = validation.warning_figures(recognizer, chronicle, measures)
        sequences = matches.folded().sequences
        mined = MinedChronicle(
            chronicle, len(sequences), len(run_starts(sequences)), candidate.score, measures
        )
        return replace(mined, kind=TIMER) if candidate.kind == TIMER else mined, sequences

    def _with_final_bounds(self, candidate: Candidate) -> Chronicle:
        search_log, tree, recognizer = candidate.search_log, candidate.tree, candidate.search_log.recognizer
        rarest = bounds.rarest(search_log, tree).name
        if not candidate.significant:  # it only describes these sequences, so it gets no margin
            tight = bounds.tightest(search_log, tree, per=None)
            dates = search_log.dates[recognizer.each(tight, rarest).positions]
            return replace(bounds.final_chronicle(tree, tight, dates), description=NOT_SIGNIFICANT)
        if candidate.kind is None:
            tight = bounds.tightest(search_log, bounds.loosened(search_log, tree), per=rarest)
            dates = search_log.dates[recognizer.each(tight, rarest).positions]
        else:
            dates = search_log.dates[candidate.rows]
        drop_outliers = self._options.min_support is None and self._options.min_count is None
        return bounds.final_chronicle(
            tree, bounds.generalised(search_log, tree, dates, drop_outliers).chronicle, dates
        )
