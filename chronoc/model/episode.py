"""Episodes: event types under a partial order (Mannila, Toivonen and Verkamo, 1997)."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import accumulate, count, pairwise, product

from chronoc.drawable import Drawable
from chronoc.errors import OptionError
from chronoc.model.chronicle import Chronicle, Constraint, Event
from chronoc.model.delays import DelayLike, parse_delay
from chronoc.model.interval import Interval

Pair = tuple[int, int]

SIMULTANEOUS = Interval(Fraction(0), Fraction(0))
_LONGEST_NAME = 60
_MOST_NEGATIONS = 3
_SIGNS = {"+": "_plus", "-": "_minus"}


_NEGATION = re.compile(
    r"(?:no|not|never|neither|nor|without|cannot|cant|t|off|out|lost|loss|bad|err|nak|nack|false|end|ended"
    r"|(?:un|non|not|dis|mis|inval|inact|incom|incon|incor|insuf|imposs|illeg|abnorm|deact|error|den[iy]|reject"
    r"|refus|abort|cancel|clear|stop|block|drop|expir|absent|lack|timeout|timed).*|.*(?:fail|down).*)",
    re.IGNORECASE,
)
"""Words that turn the sense of the others, as in "Not ready", "Unable to reach" or "Login failed"."""


def negations(words: Sequence[str]) -> list[str]:
    """The words that a shortened name must keep, or it would say the opposite.

    >>> negations(["link", "not", "ready"]), negations(["peer", "doesn", "t", "reply"])
    (['not'], ['not'])
    """
    return list(dict.fromkeys("not" if word == "t" else word for word in words if _NEGATION.fullmatch(word)))


def _stem(text: str) -> str:
    whole = re.sub(r"\W+", "_", re.sub(r"^[!¬](?=\w)", "not ", text)).strip("_")
    kept = whole[:_LONGEST_NAME].split("_")
    lost = [word[:_LONGEST_NAME] for word in negations(whole.split("_")) if word not in kept]
    return "_".join([*kept, *lost[:_MOST_NEGATIONS]] if len(whole) > _LONGEST_NAME else kept) or "event"


def event_names(types: Sequence[str]) -> list[str]:
    """A name for each event of a learnt chronicle: its type, numbered where the type repeats.

    >>> event_names(["A", "B", "B", "11", "11", "link down"])
    ['A', 'B1', 'B2', '11_1', '11_2', 'link_down']
    >>> event_names(["38+", "38-", "39+"])
    ['38_plus', '38_minus', '39']
    """
    stem_of = {text: _stem(text) for text in set(types)}
    sharing = Counter(stem_of.values())
    for text, stem in stem_of.items():
        stem_of[text] = stem + _SIGNS.get(text[-1:], "") * (sharing[stem] > 1)
    stems = list(map(stem_of.__getitem__, types))
    taken = set(stems)

    def numbered(stem: str) -> Iterator[str]:
        prefix = stem + "_" * stem[-1].isdigit()
        for number in count(1):
            if (name := f"{prefix}{number}") not in taken:
                taken.add(name)
                yield name

    unused = {stem: numbered(stem) if total > 1 else iter([stem]) for stem, total in Counter(stems).items()}
    return [next(unused[stem]) for stem in stems]


@dataclass(frozen=True, eq=False)
class Episode(Drawable):
    """Events, given by their types, of which some come strictly before others.

    `(i, j)` in `order` puts event i before event j; it is kept as its transitive reduction. `(i, j)` in
    `together` gives them one date. Episodes are equal if they differ only in how events are numbered,
    and `a <= b` says that `a` is a subepisode of `b`.

    >>> both_then_c = Episode(["A", "B", "C"], [(0, 2), (1, 2)])
    >>> print(both_then_c)
    {A, B} -> C
    >>> Episode.parallel("A", "B") < both_then_c < Episode.serial("B", "A", "C")
    True
    """

    events: Sequence[str]
    order: Sequence[Pair] = ()
    together: Sequence[Pair] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "events", tuple(map(str, self.events)))
        object.__setattr__(self, "together", tuple((i, j) for i, j in self.together))
        size = len(self.events)
        if not size:
            raise OptionError("an episode needs at least one event.")
        for pair in (*self.order, *self.together):
            if not all(0 <= event < size for event in pair):
                raise OptionError(f"{tuple(pair)} is no pair of events: number them from 0 to {size - 1}.")
        if any(event in later for event, later in enumerate(self._later)):
            raise OptionError(f"the order {list(self.order)} puts an event before itself. Remove a pair.")
        beyond = [set().union(*(self._later[j] for j in later)) for later in self._later]
        covers = ((i, j) for i in range(size) for j in sorted(self._later[i] - beyond[i]))
        object.__setattr__(self, "order", tuple(covers))

    @classmethod
    def serial(cls, *types: str) -> "Episode":
        return cls(types, list(pairwise(range(len(types)))))

    @classmethod
    def parallel(cls, *types: str) -> "Episode":
        return cls(types)

    @classmethod
    def stepwise(cls, *steps: Iterable[str]) -> "Episode":
        """A series of sets of simultaneous types.

        >>> print(Episode.stepwise(["A", "B"], ["C"]))
        A & B -> C
        """
        listed = [[step] if isinstance(step, str) else list(step) for step in steps]
        members = [range(*ends) for ends in pairwise(accumulate(map(len, listed), initial=0))]
        order = [pair for step, following in pairwise(members) for pair in product(step, following)]
        together = [pair for step in members for pair in pairwise(step)]
        return cls([name for step in listed for name in step], order, together)

    @cached_property
    def _step_of(self) -> list[frozenset[int]]:
        """For each event, those that have its date."""
        steps = [frozenset([event]) for event in range(len(self.events))]
        for i, j in self.together:
            for event in (merged := steps[i] | steps[j]):
                steps[event] = merged
        return steps

    @cached_property
    def _later(self) -> list[set[int]]:
        """For each event, all those that come after it."""
        later: list[set[int]] = [set() for _ in self.events]
        for i, j in self.order:
            for event in self._step_of[i]:
                later[event] |= self._step_of[j]
        for via, onward in enumerate(later):
            for reached in later:
                if via in reached:
                    reached |= onward
        return later

    @cached_property
    def _layers(self) -> list[list[int]] | None:
        """The events as a series of unordered sets, or `None` if the order cannot be written that way."""
        by_followers: dict[int, list[int]] = {}
        for event, later in enumerate(self._later):
            by_followers.setdefault(len(later), []).append(event)
        layers = [by_followers[followers] for followers in sorted(by_followers, reverse=True)]
        complete = {pair for layer, following in pairwise(layers) for pair in product(layer, following)}
        return layers if complete == set(self.order) else None

    @cached_property
    def steps(self) -> list[list[str]] | None:
        """The types of each date in turn, if the episode is serial or stepwise."""
        if self._layers is None or any(self._step_of[layer[0]] != set(layer) for layer in self._layers):
            return None
        return [[self.events[event] for event in layer] for layer in self._layers]

    def is_subepisode_of(self, other: "Episode") -> bool:
        """Whether its events map one-to-one into those of `other`, keeping types, order and equal dates."""
        if not Counter(self.events) <= Counter(other.events):
            return False
        if self.steps and other.steps:
            remaining = map(Counter, other.steps)
            return all(any(Counter(step) <= wider for wider in remaining) for step in self.steps)
        return self._embeds(other, [])

    def _embeds(self, other: "Episode", images: list[int]) -> bool:
        """Whether `images`, which map the first events into `other`, extend to all the events."""
        event = len(images)
        if event == len(self.events):
            return True
        return any(
            self._embeds(other, [*images, image])
            for image, name in enumerate(other.events)
            if name == self.events[event] and image not in images
            if all(
                self._relation(i, event) in (None, other._relation(j, image)) for i, j in enumerate(images)
            )
        )

    def _relation(self, i: int, j: int) -> str | None:
        if j in self._step_of[i]:
            return "with"
        return "before" if j in self._later[i] else "after" if i in self._later[j] else None

    def __le__(self, other: "Episode") -> bool:
        return self.is_subepisode_of(other)

    def __lt__(self, other: "Episode") -> bool:
        return self <= other and not other <= self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Episode) and self <= other <= self

    def __hash__(self) -> int:
        return hash(tuple(sorted(zip(self.events, map(len, self._later), strict=True))))

    def __len__(self) -> int:
        return len(self.events)

    def __str__(self) -> str:
        if self.steps:
            return " -> ".join(" & ".join(step) for step in self.steps)
        if self._layers and not self.together:
            sets = ([self.events[event] for event in layer] for layer in self._layers)
            return " -> ".join(f"{{{', '.join(types)}}}" if types[1:] else types[0] for types in sets)
        seen = [self.events[: event + 1].count(name) for event, name in enumerate(self.events)]
        names = [
            f"{n}#{k}" if self.events.count(n) > 1 else n for n, k in zip(self.events, seen, strict=True)
        ]
        linked = {event for pair in (*self.order, *self.together) for event in pair}
        parts = [f"{names[i]} -> {names[j]}" for i, j in self.order]
        parts += [f"{names[i]} & {names[j]}" for i, j in self.together]
        return "{" + ", ".join(parts + [n for event, n in enumerate(names) if event not in linked]) + "}"

    def to_chronicle(self, window: DelayLike, name: str = "episode", description: str = "") -> Chronicle:
        """The chronicle that occurs exactly where this episode does in less than `window`."""
        width, names = parse_delay(window), event_names(self.events)
        constraints = [Constraint(names[i], names[j], SIMULTANEOUS) for i, j in self.together]
        constraints += [Constraint(names[i], names[j]) for i, j in self.order]
        return Chronicle(
            name,
            tuple(map(Event.of, names, self.events)),
            tuple(constraints),
            timed=width.timed,
            within=Interval(None, width.value, max_open=True),
            description=description,
        )
