"""Partial orders on typed events, many at once.

A row of `types` is ascending. Bit i of `before[e, j]` says that in episode e event i comes before event j;
the order is transitively closed. In *canonical* form, two episodes that differ only in how their events are
numbered have the same rows.
"""

import numpy as np

from chronoc.jit import Flags, Int32s, Int64s, kernel_step, lean_kernel

MAX_EVENTS = 62
"""The most events that a mask can hold."""
_MIX = 0x2545F4914F6CDD1D


def relation(before: Int64s) -> Flags:
    """`[e, i, j]` tells whether event i comes before event j."""
    return (before[:, None, :] >> np.arange(before.shape[1])[:, None] & 1).astype(np.bool_)


def _after(ordered: Flags) -> Int64s:
    after: Int64s = ordered @ (1 << np.arange(ordered.shape[1]))
    return after


def reduction(before: Int64s) -> Flags:
    """The transitive reduction: the pairs of `relation` with no third event between them."""
    ordered = relation(before)
    return ordered & ~(_after(ordered)[:, :, None] & before[:, None, :]).astype(np.bool_)


def stricter(types: Int32s, before: Int64s) -> tuple[Int64s, Int64s]:
    """Each order that has exactly one pair more than a row does: the row's number, and the order."""
    ordered = relation(before)
    after = _after(ordered)
    free = ~ordered & ~ordered.transpose(0, 2, 1) & ~np.eye(before.shape[1], dtype=np.bool_)
    free &= before[:, :, None] & ~before[:, None, :] == 0
    free &= after[:, None, :] & ~after[:, :, None] == 0
    return _flipped(types, before, free)


def looser(types: Int32s, before: Int64s) -> tuple[Int64s, Int64s]:
    """Each order that has exactly one pair fewer than a row does: the row's number, and the order."""
    return _flipped(types, before, reduction(before))


def _flipped(types: Int32s, before: Int64s, pairs: Flags) -> tuple[Int64s, Int64s]:
    rows, earlier, later = np.nonzero(pairs)
    changed = before[rows]
    changed[np.arange(len(rows)), later] ^= 1 << earlier
    return rows, canonical(types[rows], changed)


def without_loose_event(types: Int32s, before: Int64s, event: int) -> tuple[Int64s, Int32s, Int64s]:
    """The rows in which `event` is in no pair, and what is left of them without it."""
    rows = np.flatnonzero((before[:, event] == 0) & ~(before >> event & 1).any(axis=1))
    rest, masks = np.delete(types[rows], event, axis=1), np.delete(before[rows], event, axis=1)
    return rows, rest, canonical(rest, masks >> (event + 1) << event | masks & ((1 << event) - 1))


def canonical(types: Int32s, before: Int64s) -> Int64s:
    forms = np.array(before, order="C")
    _make_canonical(np.ascontiguousarray(types), forms, np.empty((7, types.shape[1]), np.int64))
    return forms


def schedules_of(types: Int32s, before: Int64s) -> tuple[Int64s, Int64s]:
    """The schedules of each episode, as `occurrences.count_schedules` takes them, and where each one's begin.

    Greedy matching is right only once it is fixed in which order the events of one type take their rows. So
    there is a schedule for each such order that could give the earliest occurrence.
    """
    count, size = types.shape
    firsts, capacity = np.zeros(count + 1, np.int64), 2 * count
    while True:
        schedules = np.empty((capacity + 1, size, 3), np.int64)
        _list_schedules(types, before, np.empty((5, size), np.int64), schedules, firsts)
        if firsts[-1] <= capacity:
            return schedules, firsts
        capacity = firsts[-1]


@kernel_step
def _arrange(waits: Int64s, places: Int64s, resume: bool) -> bool:
    """Put in `places` the first topological order of the events, or with `resume` the next one.

    `waits` has the mask of the events that each must follow. Return whether there was one.
    """
    size = len(places)
    place, placed = (size - 1, (1 << size) - 1) if resume else (0, 0)
    if not resume:
        places[0] = -1
    while 0 <= place < size:
        event = places[place]
        if event >= 0:
            placed ^= 1 << event
        event += 1
        while event < size and (placed >> event & 1 or waits[event] & ~placed):
            event += 1
        if event == size:
            place -= 1
            continue
        places[place] = event
        placed |= 1 << event
        place += 1
        if place < size:
            places[place] = -1
    return place == size


@kernel_step
def _transpose(before: Int64s, after: Int64s) -> None:
    for i in range(len(before)):
        after[i] = 0
        for j in range(len(before)):
            after[i] |= (before[j] >> i & 1) << j


@kernel_step
def _renumbered(mask: int, places: Int64s) -> int:
    new = 0
    for place in range(len(places)):
        new |= (mask >> places[place] & 1) << place
    return new


@kernel_step
def _colour(types: Int32s, before: Int64s, colours: Int64s, spare: Int64s) -> None:
    """Colour refinement: hash each event's type and neighbours, independently of the events' numbering."""
    size = len(types)
    for event in range(size):
        colours[event] = types[event] + 1
    for _ in range(3):
        for event in range(size):
            mixed = colours[event] * _MIX
            spare[event] = (mixed ^ mixed >> 29) * _MIX
        for i in range(size):
            for j in range(size):
                colours[i] += spare[j] * (before[i] >> j & 1) + (spare[j] >> 17) * (before[j] >> i & 1)


@lean_kernel
def _make_canonical(types: Int32s, forms: Int64s, scratch: Int64s) -> None:
    """Number the events of each type by colour, and try each way of numbering those that tie."""
    before, after, colours, waits = scratch[0], scratch[1], scratch[2], scratch[3]
    places, trial, size = scratch[4], scratch[5], types.shape[1]
    for episode in range(len(types)):
        kinds, best = types[episode], forms[episode]
        repeats = False
        for event in range(size):
            before[event] = best[event]
            repeats |= event > 0 and kinds[event] == kinds[event - 1]
        if not repeats:
            continue
        _transpose(before, after)
        _colour(kinds, before, colours, scratch[6])
        for j in range(size):
            waits[j] = 0
            for i in range(size):
                twin = i < j and before[i] == before[j] and after[i] == after[j]
                sooner = kinds[i] < kinds[j] or (kinds[i] == kinds[j] and (twin or colours[i] < colours[j]))
                waits[j] |= np.int64(sooner) << i
        resume = False
        while _arrange(waits, places, resume):
            verdict = 0 if resume else -1
            for place in range(size):
                trial[place] = _renumbered(before[places[place]], places)
                verdict = verdict or trial[place] - best[place]
            for place in range(size if verdict < 0 else 0):
                best[place] = trial[place]
            resume = True


@lean_kernel
def _list_schedules(
    types: Int32s, orders: Int64s, scratch: Int64s, schedules: Int64s, firsts: Int64s
) -> None:
    """Schedules that do not fit in `schedules` are still counted in `firsts`, so the caller can try again."""
    after, waits, places, needs, sequence = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    size, found = types.shape[1], 0
    for episode in range(len(types)):
        kinds, before = types[episode], orders[episode]
        _transpose(before, after)
        for j in range(size):
            waits[j] = 0
            for i in range(size):
                # Within a type, an event with fewer predecessors and more successors can go first.
                urgent = before[i] & ~before[j] == 0 and after[j] & ~after[i] == 0
                urgent &= i < j or before[i] != before[j] or after[i] != after[j]
                waits[j] |= np.int64(kinds[i] < kinds[j] or (kinds[i] == kinds[j] and urgent)) << i
        resume = False
        while _arrange(waits, places, resume):
            resume = True
            if _write_schedule(
                kinds, before, places, needs, sequence, schedules[min(found, len(schedules) - 1)]
            ):
                found += 1
        firsts[episode + 1] = found


@kernel_step
def _write_schedule(
    types: Int32s, before: Int64s, places: Int64s, previous: Int64s, sequence: Int64s, schedule: Int64s
) -> bool:
    """Write the schedule in which events of one type take rows in the order of `places`, if one exists."""
    size = len(types)
    for place in range(size):
        previous[places[place]] = places[place - 1] if place and types[place] == types[place - 1] else -1
    placed = 0
    for step in range(size):
        event = 0
        while event < size and (
            placed >> event & 1
            or before[event] & ~placed
            or (previous[event] >= 0 and not placed >> previous[event] & 1)
        ):
            event += 1
        if event == size:
            return False
        sequence[step] = event
        placed |= 1 << event
        schedule[step, 0], schedule[step, 1], schedule[step, 2] = (
            types[event],
            _renumbered(before[event], sequence[:step]),
            -1,
        )
        for earlier in range(step):
            if sequence[earlier] == previous[event]:
                schedule[step, 2] = earlier
    return True
