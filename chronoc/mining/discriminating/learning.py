"""The patterns of the search and of the chorus, joined into one weighted vote."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from chronoc.jit import Flags, Floats, Int32s
from chronoc.mining.discriminating.candidates import Candidate
from chronoc.mining.discriminating.cases import Cases
from chronoc.mining.discriminating.chorus import Chorus, chorus
from chronoc.mining.discriminating.patterns import Pattern
from chronoc.mining.discriminating.search import SURE, search, trust_in
from chronoc.mining.discriminating.weighing import Tally, taken_over, weigh
from chronoc.mining.steering import Steering

RIDGE = 1.0
LASSO = 0.1
FAINT = 0.02
"""A pattern that moves the support by less than this share of what the loudest does is left out."""
MOST_OF_THE_CHORUS = 400
CHORUS_TRUST = 0.3
"""So that a pattern which is significant alone comes before a sign of the chorus."""
_STEPS = 300


class Learnt(NamedTuple):
    """`trust` is the share of each pattern's evidence that counts towards its rank."""

    patterns: list[Pattern]
    votes: Floats
    trust: Floats


def learn(cases: Cases, classes: int, steering: Steering) -> Learnt:
    """What the search chose fits the cases too well to leave the chorus a say, so each is weighed apart."""
    found = search(cases, classes, steering)
    sets = np.array([candidate.matched for candidate in found], np.bool_).reshape(len(found), len(cases))
    trust = trust_in(found)
    scales = trust * Tally.of(sets, cases.labels, classes).purity
    lead = weigh(sets, cases.labels, classes, scales, RIDGE, LASSO, _STEPS)
    silence = Chorus([], sets[:0], lead.votes[:0])
    faint = silence if _is_settled(found, cases.labels, classes) else chorus(cases, classes, steering)

    patterns = [*(candidate.pattern for candidate in found), *faint.patterns]
    sets = np.concatenate([sets, faint.sets])
    votes = _merged(patterns, sets, _discounted(np.concatenate([lead.votes, faint.votes]), sets, len(found)))
    loudness = np.ptp(votes, axis=1) * sets.std(axis=1)
    loud = np.flatnonzero(loudness > FAINT * loudness.max(initial=0))
    loudest = loud[np.argsort(-loudness[loud], kind="stable")]
    rows = np.append(loud[loud < len(found)], loudest[loudest >= len(found)][:MOST_OF_THE_CHORUS])
    trust = np.append(trust, np.full(len(faint.patterns), CHORUS_TRUST))
    return Learnt([patterns[row] for row in rows], taken_over(votes, sets, rows), trust[rows])


def _is_settled(found: Sequence[Candidate], labels: Int32s, classes: int) -> bool:
    """Whether every class, bar one, is exactly the cases of some simple pattern."""
    simple = (one for one in found if len(one.pattern.steps) < 2 and one.margin > SURE)
    return (
        len({one.label for one in simple if np.array_equal(one.matched, labels == one.label)}) >= classes - 1
    )


def _discounted(votes: Floats, sets: Flags, split: int) -> Floats:
    """Two opinions, before and after `split`, add up if independent and are averaged if they are one."""
    first, second = sets[:split].T @ votes[:split], sets[split:].T @ votes[split:]
    apart, together = first.var(axis=0).sum() + second.var(axis=0).sum(), (first + second).var(axis=0).sum()
    return votes * float(apart / together) if together > apart else votes


def _merged(patterns: Sequence[Pattern], sets: Flags, votes: Floats) -> Floats:
    """Of patterns with the same types and the same cases, the first gets the votes of all."""
    first_of: dict[object, int] = {}
    merged = np.zeros_like(votes)
    for row, (pattern, own) in enumerate(zip(patterns, sets, strict=True)):
        merged[first_of.setdefault((*sorted(pattern.types), own.tobytes()), row)] += votes[row]
    return merged
