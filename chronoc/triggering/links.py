"""Which types trigger which: a Hawkes process with binned delays, fitted by expectation maximisation.

Each alarm is background, or is triggered by one earlier alarm on its device or a neighbour. So the rate of a
type is its background on that device, plus a weight for the feature of each earlier alarm.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import NamedTuple

import numpy as np

from chronoc.jit import Flags, Floats, Int32s, Int64s, kernel, on_threads
from chronoc.progress import notes
from chronoc.text import percent
from chronoc.triggering.alarms import Alarms

_ROUNDS, _REFIT_ROUNDS = 40, 12
_LEAST_GAIN, _LEAST_OWN_GAIN = 8.0, 12.0
"""A link's gain is the log-likelihood that is lost without it."""
_TIME_BLOCKS, _LEAST_GAIN_ELSEWHERE = 32, 4.0
"""A link must gain this much outside its best block of time, so that one storm makes no link."""
_ROTATIONS, _OVER_ROTATIONS, _OVER_ROTATIONS_TO_ORDER = 10, 2.5, 1.5
"""A link must gain this many times its best in copies of the log whose types are moved apart.
Less is enough for it to count in ordering the types."""
_DAMPING = 0.25
"""In ordering the types, a link weighs its gain for each alarm to this power, so none dominates."""
_LEAST_SIBLING = 0.01
"""A link must gain this share of what a cause of both its types gains."""
_LEAST_LIFT = 0.5
"""A trigger must add this share of the background rate."""
_MOST_WORK, _VISIT_WORK, _SAMPLED_PERIODS = 1_500_000, 0.1, 32
"""A log is sampled down to this many alarms and possible triggers. A visit to a neighbour counts for less."""


@kernel
def fit_rates(
    starts: Int64s,
    features: Int32s,
    devices: Int32s,
    exposure: Floats,
    span: float,
    weights: Floats,
    background: Floats,
    rounds: int,
) -> Floats:
    """Improve `weights` and `background` in place, and return the rate at each alarm."""
    rates = np.empty(len(devices))
    triggered, spontaneous = np.empty(len(weights)), np.empty(len(background))
    for done in range(rounds + 1):
        triggered[:], spontaneous[:] = 0, 0
        for alarm in range(len(devices)):
            rate = background[devices[alarm]]
            for pair in range(starts[alarm], starts[alarm + 1]):
                rate += weights[features[pair]]
            rates[alarm], share = rate, 1 / rate
            spontaneous[devices[alarm]] += share
            for pair in range(starts[alarm], starts[alarm + 1]):
                triggered[features[pair]] += share
        if done < rounds:
            for feature in range(len(weights)):
                weights[feature] *= triggered[feature] / exposure[feature]
            for device in range(len(background)):
                background[device] *= spontaneous[device] / span
    return rates


class Fit(NamedTuple):
    weights: Floats
    background: Floats
    rates: Floats


@dataclass(frozen=True)
class EffectModel:
    """The `alarms` of one type with their possible triggers. `features` index those that are `used`."""

    alarms: Int64s
    starts: Int64s
    parents: Int32s
    features: Int32s
    devices: Int32s
    used: Int64s
    causes: Int64s
    exposure: Floats
    span: float

    def fit(self, allowed: Flags, earlier: Fit | None = None) -> Fit:
        """With only the `allowed` features. An `earlier` fit is a start that needs fewer rounds."""
        # At first, each alarm is as likely to be background as to come from each of its triggers.
        sizes = np.diff(self.starts)
        shares = np.bincount(self.features, np.repeat(1 / (sizes + 1), sizes), len(self.used))
        weights, background = shares / self.exposure, np.bincount(self.devices, 1 / (sizes + 1)) / self.span
        if earlier is not None:
            weights, background = earlier.weights + weights / 10, earlier.background + background / 10
        weights = weights * allowed
        rounds = _ROUNDS if earlier is None else _REFIT_ROUNDS
        problem = self.starts, self.features, self.devices, self.exposure, self.span
        return Fit(weights, background, fit_rates(*problem, weights, background, rounds))

    @cached_property
    def owners(self) -> Int32s:
        """For each pair, the index of its effect in `alarms`."""
        return np.repeat(np.arange(len(self.alarms), dtype=np.int32), np.diff(self.starts))

    def evidence(self, fit: Fit) -> Floats:
        """For each feature, the log-likelihood that is lost without it, if nothing is refitted.

        It is 0 if the feature is weak beside the background, as when two types only share busy hours.
        """
        weights, size = fit.weights[self.features], len(self.used)
        lost = -np.log1p(-np.minimum(weights / fit.rates[self.owners], 1 - 1e-9))
        background = np.bincount(self.features, fit.background[self.devices[self.owners]], size)
        is_strong = np.bincount(self.features, weights, size) > _LEAST_LIFT * background
        return is_strong * (np.bincount(self.features, lost, size) - fit.weights * self.exposure)

    def most_gains(self, fit: Fit, types: int) -> Floats:
        """For each cause, about what it gains if the background alone takes its place."""
        sizes = np.diff(self.starts)
        usual = np.repeat((np.bincount(self.devices) / self.span)[self.devices], sizes)
        weights = fit.weights[self.features]
        gains = weights / np.repeat(fit.rates, sizes) * np.log1p(weights / usual)
        return np.bincount(self.causes[self.features], gains, types).astype(np.float64)


def effect_models(alarms: Alarms) -> list[EffectModel]:
    """A model for each type."""
    pairs = alarms.candidates()
    bounds = np.searchsorted(alarms.types[pairs.effects], np.arange(alarms.type_count + 1))
    exposure, per_type = alarms.exposure(), 2 * alarms.shape[2]

    def model(effect: int) -> EffectModel:
        own, starts = (
            pairs.effects[bounds[effect] : bounds[effect + 1]],
            pairs.starts[bounds[effect] : bounds[effect + 1] + 1],
        )
        features = pairs.features[starts[0] : starts[-1]]
        is_used = np.bincount(features, minlength=len(exposure)) > 0
        used, renumbered = np.flatnonzero(is_used), (np.cumsum(is_used) - 1).astype(np.int32)
        devices = np.cumsum(np.diff(alarms.devices[own], prepend=alarms.devices[own][:1]) > 0, dtype=np.int32)
        parents = pairs.parents[starts[0] : starts[-1]]
        return EffectModel(
            own,
            starts - starts[0],
            parents,
            renumbered[features],
            devices,
            used,
            used // per_type,
            exposure[used],
            float(alarms.span),
        )

    return [model(effect) for effect in range(alarms.type_count)]


def learn_links(alarms: Alarms, models: list[EffectModel], order: Sequence[int]) -> Floats:
    """The gain of each link by cause and effect, or 0 if there is none. The links form no cycle.

    `order` has types from root to symptom, and no link goes against it.
    """
    types, order = alarms.type_count, list(order)
    work = len(alarms.dates) + sum(len(model.parents) for model in models) + _VISIT_WORK * alarms.visits
    if work > _MOST_WORK:
        alarms = _sample(alarms, _MOST_WORK / work)
        models = effect_models(alarms)
        notes.info(
            f"links are learnt from {percent(_MOST_WORK / work)} of the period, so a rare one may be missed"
        )
    allowed = np.ones((types, types), np.bool_)
    allowed[np.ix_(order, order)] = np.tri(len(order), dtype=np.bool_).T
    chance = _gains_by_chance(alarms)
    blocks = alarms.dates * (_TIME_BLOCKS / alarms.span)

    def learnt(over_chance: float) -> Floats:
        least = np.maximum(_LEAST_GAIN, over_chance * chance)

        def gains_of(effect: int) -> Floats:
            own = blocks[models[effect].alarms].astype(np.int64)
            return _gains(models[effect], allowed[:, effect], least[:, effect], own)

        return np.array(on_threads(gains_of, range(types))).T

    # Where both directions were allowed, they shared the evidence. So the links are learnt again in one.
    gains = learnt(_OVER_ROTATIONS_TO_ORDER)
    strength = (gains / np.maximum(np.bincount(alarms.types, minlength=types), 1)) ** _DAMPING
    ranks = _forward_ranks(strength, order)
    allowed &= ranks[:, None] <= ranks
    return _without_siblings(learnt(_OVER_ROTATIONS))


def _without_siblings(gains: Floats) -> Floats:
    """Drop the slight links between two effects of one cause, which only make up for its coarse bins."""
    between = gains * ~np.eye(len(gains), dtype=np.bool_)
    for cause, effect in np.argwhere(between):
        if between[cause, effect] < _LEAST_SIBLING * (between[:, effect] * (between[:, cause] > 0)).max():
            gains[cause, effect] = 0
    return gains


def _sample(alarms: Alarms, share: float) -> Alarms:
    """This share of the log's period, in evenly spaced slices that are put end to end."""
    period = alarms.span // _SAMPLED_PERIODS + 1
    kept = ceil(period * share)
    slices, offsets = np.divmod(alarms.dates, period)
    return replace(alarms.at(offsets < kept, slices * kept + offsets), span=kept * _SAMPLED_PERIODS)


def _gains_by_chance(alarms: Alarms) -> Floats:
    types = alarms.type_count

    def gains_in(copy: int) -> Floats:
        places = np.random.default_rng(copy).permutation(types)
        models = effect_models(alarms.rotated((places * (alarms.span / types)).astype(np.int64)))
        return np.array([one.most_gains(one.fit(one.causes >= 0), types) for one in models]).T

    best = np.max(on_threads(gains_in, range(_ROTATIONS)), axis=0)
    # A type keeps its own timing when it is moved, so its link to itself must beat the chance of any other.
    np.fill_diagonal(best, 0)
    np.fill_diagonal(best, np.maximum(best.max(axis=0), _LEAST_OWN_GAIN))
    return np.asarray(best)


def _gains(model: EffectModel, allowed: Flags, least: Floats, blocks: Int64s) -> Floats:
    """Backward elimination, weakest cause first, so that of two that say the same, one stays."""
    gains, fit = np.zeros(len(allowed)), model.fit(allowed[model.causes])
    most = model.most_gains(fit, len(allowed))
    kept = most > least / 2
    fit = model.fit(kept[model.causes], fit)
    for cause in sorted(np.flatnonzero(kept), key=lambda cause: most[cause]):
        without = model.fit(kept[model.causes] & (model.causes != cause), fit)
        by_block = np.bincount(blocks, np.log(fit.rates / without.rates))
        if by_block.sum() > least[cause] and by_block.sum() - by_block.max() > _LEAST_GAIN_ELSEWHERE:
            gains[cause] = by_block.sum()
        else:
            kept[cause], fit = False, without
    return gains


def _forward_ranks(strength: Floats, known: list[int]) -> Int64s:
    """Each type's place in an order that puts much strength forwards, and keeps the `known` types in theirs.

    Each type in turn moves to its best place, until none moves.
    """
    balance = strength - strength.T
    start = np.argsort(-balance.sum(axis=1), kind="stable")
    start[np.isin(start, known)] = known
    balance[known[:-1], known[1:]] += strength.sum() + 1
    balance[known[1:], known[:-1]] -= strength.sum() + 1
    order, improved = start.tolist(), True
    while improved:
        improved = False
        for moved in np.flatnonzero(balance.any(axis=1)).tolist():
            place = order.index(moved)
            order.remove(moved)
            scores = np.append(0, np.cumsum(balance[order, moved]))
            is_better = scores.max() > scores[place] + 1e-6
            order.insert(int(scores.argmax()) if is_better else place, moved)
            improved |= is_better
    return np.argsort(order)
