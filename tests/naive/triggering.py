"""The kernels of `chronoc.triggering`, by their definitions."""

import numpy as np


def triggers(alarms, links):
    """Each (effect, parent, feature). `links` has the pairs of neighbours in both orders."""
    found = set()
    rows = list(enumerate(zip(alarms.dates, alarms.types, alarms.devices, strict=True)))
    for effect, (date, own_type, device) in rows:
        for parent, (earlier, cause, other) in rows:
            is_near = other == device or (device, other) in links
            is_later_twin = (earlier, cause) == (date, own_type) and parent >= effect
            if is_near and not is_later_twin and 0 <= date - earlier < alarms.edges[-1]:
                delay_bin = sum(edge <= date - earlier for edge in alarms.edges) - 1
                feature = np.ravel_multi_index((cause, int(other != device), delay_bin), alarms.shape)
                found.add((effect, parent, feature))
    return found


def fitted(counts, devices, exposure, span, weights, background, rounds):
    """Expectation maximisation on a dense table of each alarm's number of triggers by feature."""
    for _ in range(rounds):
        rates = background[devices] + counts @ weights
        weights = weights * (counts.T @ (1 / rates)) / exposure
        background = background * np.bincount(devices, 1 / rates, len(background)) / span
    return weights, background, background[devices] + counts @ weights
