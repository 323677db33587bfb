"""Small logs for the tests of episodes."""

import numpy as np
import polars as pl

from chronoc.logs.categorical import Categorical
from chronoc.logs.eventlog import EventLog


def history(text):
    """`A0 B3` as (date, type) pairs."""
    return [(int(word[1:]), word[0]) for word in text.split()]


def log_of(*sequences):
    """Sequences, as text or as pairs, named s0, s1..."""
    listed = (history(one) if isinstance(one, str) else one for one in sequences)
    rows = [(date, kind, f"s{number}") for number, one in enumerate(listed) for date, kind in one]
    dates, *labels = zip(*rows, strict=True)
    return EventLog.of(np.array(dates), *(Categorical.encode(pl.Series(column)) for column in labels))


def random_sequences(random, alphabet="ABC", most=3, events=9):
    """Unsorted, with equal dates and repeated rows."""
    span, offset = random.choice([3, 8, 14]), random.choice([0, -5])
    return [
        [(offset + random.randrange(span), random.choice(alphabet)) for _ in range(random.randint(2, events))]
        for _ in range(random.randint(1, most))
    ]
