"""Incidents: each alarm joins its likeliest trigger, unless it is more likely to be background."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from chronoc.errors import LimitError
from chronoc.jit import Flags, Floats, Int32s, Int64s, on_threads
from chronoc.logs.eventlog import EventLog
from chronoc.logs.topology import Adjacency
from chronoc.triggering.alarms import Alarms, folded_alarms
from chronoc.triggering.links import EffectModel, Fit, effect_models, learn_links

Scope = Literal["same", "neighbour"]

MOST_TYPES = 2_000
_BIN_COST, _LEAST_EVIDENCE = 2.0, 15.0
"""The log-likelihood that a bin of delays must gain to lengthen a link, and that a second scope must gain."""
_LEAST_SCOPE = 0.05
"""A link holds on a device, or across to a neighbour, if that accounts for this share of what it triggers."""
_TAIL = 0.01
"""The share of a link's delays that may lie beyond each of its bounds."""


class TriggerLink(NamedTuple):
    """`cause` and `effect` are type codes. About `alarms` are triggered.

    `delays` has the usual least and greatest delay in ticks, for each scope in which the link holds.
    """

    cause: int
    effect: int
    directed: bool
    alarms: int
    delays: dict[Scope, tuple[int, int]]

    @property
    def at(self) -> str:
        return "both" if len(self.delays) > 1 else next(iter(self.delays))

    @property
    def all_delays(self) -> tuple[int, int]:
        lows, highs = zip(*self.delays.values(), strict=True)
        return min(lows), max(highs)


@dataclass(frozen=True)
class Grouping:
    """For each row of the log, the position of its `parent`, which is its own if it is a `root`.

    A repeat's parent is the first row of its run. `links` has the strongest first.
    """

    links: list[TriggerLink]
    parents: Int64s
    roots: Int64s
    reach: int

    def members(self, root: int, log: EventLog) -> Int32s:
        """The positions of an incident's rows: the root, then the others by date."""
        positions = np.flatnonzero(self.roots == root).astype(np.int32)
        return positions[np.lexsort((log.dates[positions], positions != root))]


def group_alarms(log: EventLog, order: Sequence[int] = (), reach: int | None = None) -> Grouping:
    """`order` has type codes from root to symptom, as far as they are known. `reach` is in ticks."""
    if len(log.types) > MOST_TYPES:
        raise LimitError(f"links are learnt among at most {MOST_TYPES:,} types. Keep some with --where.")
    if not len(log):
        return Grouping([], np.zeros(0, np.int64), np.zeros(0, np.int64), 0)
    unlinked = Adjacency(np.zeros(len(log.sequences) + 1, np.int64), np.zeros(0, np.int32))
    adjacency = unlinked if log.topology is None else log.topology.adjacency(log.sequences.names)
    alarms, runs = folded_alarms(log, adjacency, reach)
    models = effect_models(alarms)
    gains = learn_links(alarms, models, order)
    parents = np.arange(len(alarms.dates))

    def links_to(effect: int) -> list[TriggerLink]:
        model = models[effect]
        fit = model.fit(gains[model.causes, effect] > 0)
        supported = _supported_features(model, fit, alarms.shape)
        fit = model.fit(supported.ravel()[model.used], fit)
        _choose_parents(model, fit, parents)
        causes = np.flatnonzero(supported.any(axis=(1, 2))).tolist()
        return [_link(cause, effect, model, fit, alarms, order) for cause in causes]

    links = [link for found in on_threads(links_to, range(len(models))) for link in found]
    roots = parents
    while not np.array_equal(higher := roots[roots], roots):
        roots = higher
    firsts = alarms.positions[runs]
    is_first = firsts == np.arange(len(log))
    return Grouping(
        sorted(links, key=lambda link: -gains[link.cause, link.effect]),
        np.where(is_first, alarms.positions[parents[runs]], firsts),
        alarms.positions[roots[runs]].astype(np.int64),
        int(alarms.edges[-1]) * alarms.step,
    )


def _supported_features(model: EffectModel, fit: Fit, shape: tuple[int, int, int]) -> Flags:
    """By cause, scope and bin: the delays up to the last that has evidence, in the scopes that matter."""
    evidence, triggered = np.zeros((2, *shape))
    evidence.flat[model.used], triggered.flat[model.used] = model.evidence(fit), fit.weights * model.exposure
    scores = np.cumsum(np.maximum(evidence - _BIN_COST, 0) - _BIN_COST / 4, axis=2)
    last = np.where(scores.max(axis=2) > 0, scores.argmax(axis=2), -1)
    supported = (np.arange(shape[2]) <= last[:, :, None]) & (evidence > 0)
    sizes, gains = ((table * supported).sum(axis=2) for table in (triggered, evidence))
    is_large = (sizes > _LEAST_SCOPE * sizes.sum(axis=1, keepdims=True)) & (gains > _LEAST_EVIDENCE)
    holds = is_large | (gains == gains.max(axis=1, keepdims=True))
    return np.asarray(supported & holds[:, :, None])


def _choose_parents(model: EffectModel, fit: Fit, parents: Int64s) -> None:
    weights, owners = fit.weights[model.features], model.owners
    strongest = np.zeros(len(model.alarms))
    np.maximum.at(strongest, owners, weights)
    is_triggered = fit.rates > 2 * fit.background[model.devices]
    chosen = is_triggered[owners] & (weights == strongest[owners])
    parents[model.alarms[owners[chosen]]] = model.parents[chosen]


def _link(
    cause: int, effect: int, model: EffectModel, fit: Fit, alarms: Alarms, order: Sequence[int]
) -> TriggerLink:
    pairs = np.flatnonzero(((model.causes == cause) & (fit.weights > 0))[model.features])
    parents, effects = model.parents[pairs], model.alarms[model.owners[pairs]]
    chances = fit.weights[model.features[pairs]] / fit.rates[model.owners[pairs]]
    delays = (alarms.dates[effects] - alarms.dates[parents]) * alarms.step
    across = alarms.devices[effects] != alarms.devices[parents]
    scopes: dict[Scope, Flags] = {"same": ~across, "neighbour": across}
    bounds = {scope: _usual(delays[own], chances[own]) for scope, own in scopes.items() if own.any()}
    directed = chances[delays == 0].sum() <= chances.sum() / 2 or (cause in order and effect in order)
    return TriggerLink(cause, effect, bool(directed), round(chances.sum()), bounds)


def _usual(delays: Int64s, chances: Floats) -> tuple[int, int]:
    """The bounds of all but the tails. Each delay counts by the chance that its pair is a real trigger."""
    by_delay = np.argsort(delays)
    shares = np.cumsum(chances[by_delay]) / chances.sum()
    low, high = delays[by_delay[np.searchsorted(shares, [_TAIL, 1 - _TAIL])]].tolist()
    return low, high
