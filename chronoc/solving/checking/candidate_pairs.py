"""The pairs of chronicles that their types alone do not rule out."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from math import inf

from chronoc.model import Chronicle
from chronoc.solving.checking.translation import Translation, without_place

Types = tuple[str, ...]


class TypeProfile:
    """What a chronicle needs of a history, and what its bare matches can offer to another chronicle.

    `needs` has lower bounds on the number of rows among some types. `supply` has upper bounds on the rows
    of each type in a bare match, and `total` on all its rows. If `unlimited`, it may supply anything.
    """

    def __init__(
        self, chronicle: Chronicle, known: dict[str, "TypeProfile"], translation: Translation | None
    ) -> None:
        self.needs: dict[Types, int] = {}
        self.event_needs: dict[Types, int] = {}
        self.supply: dict[str, float] = {}
        self.total: float = 0
        self.unlimited = False
        core = translation.core(chronicle) if translation else chronicle
        # For each selector: the fewest rows that it takes, and the most in a bare match.
        rows = [(1, 1.0)] * len(chronicle.events)
        rows += [
            (1, inf) if one.sum and one.min else (int(one.min), float(one.min)) for one in chronicle.counts
        ]
        of_events = Counter(event.selector.types for event in core.events)
        for place, (selector, (fewest, most)) in enumerate(zip(chronicle.selectors, rows, strict=True)):
            types, is_event = core.selectors[place].types, place < len(chronicle.events)
            fewest = of_events[types] if is_event else fewest
            types = tuple(map(without_place, types))
            if not (part := selector.part):
                self._need(types, fewest)
                self._offer(types, most)
                if is_event and not selector.at_neighbour:
                    self.event_needs[types] = fewest
            else:
                if part.name not in known:
                    known[part.name] = TypeProfile(part, known, translation)
                steered = most and not _selected_alone(part, chronicle)
                self._add_part(part, known[part.name], fewest, inf if steered else most)
        self.single_types = frozenset(types[0] for types in self.needs if len(types) == 1)

    def _need(self, types: Types, rows: int) -> None:
        if rows > self.needs.get(types, 0):
            self.needs[types] = rows

    def _offer(self, types: Sequence[str], rows: float) -> None:
        self.total += rows
        for name in types if rows else ():
            self.supply[name] = self.supply.get(name, 0) + rows

    def _add_part(self, part: Chronicle, profile: "TypeProfile", fewest: int, most: float) -> None:
        for types, rows in profile.needs.items() if fewest else ():
            # The part's matches are disjoint, but they may count the same rows.
            self._need(types, max(rows, fewest * profile.event_needs.get(types, 0)))
        for name, supplied in profile.supply.items() if most else ():
            self._offer([name], most * supplied)
        self.unlimited |= part.is_derived and (profile.unlimited or not most)
        if any(count.max is not None for count in part.counts):  # rows may be needed to break its matches
            self.unlimited |= part.has_except or part.is_derived
            self._offer(part.types, inf)

    def may_hold(self, other: "TypeProfile") -> bool:
        """Whether a bare match of this chronicle can have the rows that the other needs."""
        return self.unlimited or all(
            rows <= self.total and rows <= sum(self.supply.get(name, 0) for name in types)
            for types, rows in other.needs.items()
        )


def _selected_alone(part: Chronicle, owner: Chronicle) -> bool:
    """Whether the owner never needs further rows to steer which of the part's matches are selected."""
    others = (one for one in owner.selectors if one.chronicle != part.name)
    shared = {name for one in others for name in (one.part.types if one.part else one.types)} & {*part.types}
    return not (part.counts or part.is_derived or owner.has_except or shared)


def may_hold(a: Chronicle, b: Chronicle, translation: Translation | None = None) -> bool:
    """Whether a bare match of `a` could match `b`, judging by types."""
    return TypeProfile(a, {}, translation).may_hold(TypeProfile(b, {}, translation))


def candidates(chronicles: Sequence[Chronicle], translation: Translation) -> Iterator[list[int]]:
    """For each chronicle, the indexes of the others that its bare matches could match."""
    parts: dict[str, TypeProfile] = {}
    profiles = [TypeProfile(chronicle, parts, translation) for chronicle in chronicles]
    supplied = Counter(name for profile in profiles for name in profile.supply)
    # Each chronicle is filed under its rarest need, so that most pairs are never looked at.
    needing: dict[str | None, list[int]] = defaultdict(list)
    for place, profile in enumerate(profiles):
        rarest = min(profile.needs, key=lambda types: sum(supplied[name] for name in types), default=(None,))
        for name in rarest:
            needing[name].append(place)
    for place, profile in enumerate(profiles):
        offered = frozenset(profile.supply)
        others = (
            set(range(len(profiles)))
            if profile.unlimited
            else {
                b for name in (None, *offered) for b in needing[name] if profiles[b].single_types <= offered
            }
        )
        yield [b for b in sorted(others - {place}) if profile.may_hold(profiles[b])]
