"""Simulate the log of a small router network that loses data now and then, for three reasons.

    python examples/simulate.py > examples/network.csv
    python examples/simulate.py --seed 2 --days 30 --truth incidents.csv > another.csv
    python examples/simulate.py --topology links.csv > spreading.csv

Each incident happens on one interface of one router. Its delays are uniform within these bounds:

    data loss           PKT_DROP -> RETRANSMIT in [1s, 4s]
                        RETRANSMIT -> ACK_TIMEOUT in [3s, 8s]
    congestion          TRAFFIC_HIGH -> QUEUE_FULL in [10s, 30s]
                        QUEUE_FULL -> PKT_DROP in [1s, 5s], then data loss
    lost connectivity   KEEPALIVE_MISSED -> LINK_DOWN in [8s, 12s]
                        LINK_DOWN -> ROUTE_WITHDRAWN in [1s, 6s]
                        LINK_DOWN -> PKT_DROP in [1s, 3s], then data loss
    interface change    SIGNAL_WEAK -> HANDOVER_START in [5s, 20s]
                        HANDOVER_START -> HANDOVER_DONE in [4s, 9s]
                        HANDOVER_START -> PKT_DROP in [1s, 3s], then data loss

Data loss also happens with no cause in the log. The noise is routine messages, which are commoner by
day and on busy routers, and lone alarms of the types above, which lead to nothing.

With --topology, the routers form a ring with a few shortcuts, and lost connectivity spreads to most of a
router's neighbours:

    at a neighbour      LINK_DOWN -> PEER_LOST in [1s, 10s]
                        PEER_LOST -> REROUTE in [2s, 15s]
"""

import argparse
import csv
import math
import random
import sys
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

START = datetime(2026, 3, 2)
DAY = 86_400
INTERFACES = ("eth0", "eth1", "wlan0", "lte0")

# A step is (earlier event, later event, least delay, greatest delay), in seconds.
DATA_LOSS = [("PKT_DROP", "RETRANSMIT", 1, 4), ("RETRANSMIT", "ACK_TIMEOUT", 3, 8)]
INCIDENTS = {
    "data_loss": DATA_LOSS,
    "congestion": [
        ("TRAFFIC_HIGH", "QUEUE_FULL", 10, 30),
        ("QUEUE_FULL", "PKT_DROP", 1, 5),
        *DATA_LOSS,
    ],
    "lost_connectivity": [
        ("KEEPALIVE_MISSED", "LINK_DOWN", 8, 12),
        ("LINK_DOWN", "ROUTE_WITHDRAWN", 1, 6),
        ("LINK_DOWN", "PKT_DROP", 1, 3),
        *DATA_LOSS,
    ],
    "interface_change": [
        ("SIGNAL_WEAK", "HANDOVER_START", 5, 20),
        ("HANDOVER_START", "HANDOVER_DONE", 4, 9),
        ("HANDOVER_START", "PKT_DROP", 1, 3),
        *DATA_LOSS,
    ],
}
AT_A_NEIGHBOUR = [("LINK_DOWN", "PEER_LOST", 1, 10), ("PEER_LOST", "REROUTE", 2, 15)]
SPREADING_CHANCE = 0.8

# Rates are for one day of a router of average load.
INCIDENTS_A_DAY = 2.0  # of each kind
ROUTINE_A_DAY = {"SNMP_POLL": 25, "DHCP_LEASE": 14, "NTP_SYNC": 8, "LOGIN": 4, "CONFIG_COMMIT": 1}
LONE_ALARMS_A_DAY = {
    "TRAFFIC_HIGH": 3,
    "QUEUE_FULL": 1,
    "KEEPALIVE_MISSED": 2,
    "SIGNAL_WEAK": 3,
    "PKT_DROP": 3,
    "RETRANSMIT": 3,
}


class Row(NamedTuple):
    second: float
    router: str
    event: str
    interface: str

    def cells(self) -> list[str]:
        date = START + timedelta(seconds=self.second)
        return [date.isoformat(timespec="milliseconds"), self.router, self.event, self.interface]


def arrivals(rng: random.Random, rate_a_day: float, days: int) -> Iterator[float]:
    """Yield the seconds of a Poisson process that peaks at noon, by thinning a faster one."""
    second = 0.0
    while (second := second + rng.expovariate(2 * rate_a_day / DAY)) < days * DAY:
        if rng.random() < 0.5 - 0.3 * math.cos(2 * math.pi * second / DAY):
            yield round(second, 3)


def incident(rng: random.Random, steps: list[tuple[str, str, int, int]], first: Row) -> list[Row]:
    """Play out the steps of one incident from its first row."""
    seconds = {first.event: first.second}
    for earlier, later, least, greatest in steps:
        seconds[later] = round(seconds[earlier] + rng.uniform(least, greatest), 3)
    return [first._replace(second=second, event=event) for event, second in seconds.items()]


def simulate(seed: int, routers: int, days: int) -> tuple[list[Row], list[Row]]:
    """Return the log, and the truth: a row at the start of each incident, named for its kind."""
    rng = random.Random(seed)
    log, truth = [], []
    for number in range(1, routers + 1):
        router, load = f"r{number}", rng.uniform(0.5, 1.5)
        for event, rate in (ROUTINE_A_DAY | LONE_ALARMS_A_DAY).items():
            for second in arrivals(rng, load * rate, days):
                log.append(Row(second, router, event, rng.choice(INTERFACES)))
        for kind, steps in INCIDENTS.items():
            for second in arrivals(rng, load * INCIDENTS_A_DAY, days):
                first = Row(second, router, steps[0][0], rng.choice(INTERFACES))
                log += incident(rng, steps, first)
                truth.append(first._replace(event=kind))
    return sorted(log), sorted(truth)


def ring(rng: random.Random, routers: int) -> list[tuple[str, str]]:
    """Link each router to the next, and add a shortcut for every four routers."""
    numbers = range(1, routers + 1)
    pairs = [(number, number % routers + 1) for number in numbers]
    pairs += [(rng.choice(numbers), rng.choice(numbers)) for _ in range(routers // 4)]
    return sorted({(f"r{min(pair)}", f"r{max(pair)}") for pair in pairs if pair[0] != pair[1]})


def spread(rng: random.Random, log: list[Row], links: list[tuple[str, str]]) -> Iterator[Row]:
    """Yield the alarms that each LINK_DOWN of the log raises at its router's neighbours."""
    neighbours = defaultdict(list)
    for one, other in links:
        neighbours[one].append(other)
        neighbours[other].append(one)
    for row in log:
        for neighbour in neighbours[row.router] if row.event == AT_A_NEIGHBOUR[0][0] else []:
            if rng.random() < SPREADING_CHANCE:
                yield from incident(rng, AT_A_NEIGHBOUR, row._replace(router=neighbour))[1:]


def as_table(rows: list[Row], third_column: str) -> list[list[str]]:
    return [["time", "router", third_column, "interface"], *(row.cells() for row in rows)]


def main() -> None:
    parser = argparse.ArgumentParser(description="Print the log of a simulated router network.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--routers", type=int, default=8)
    parser.add_argument("--days", type=int, default=5)
    parser.add_argument("--truth", type=Path, help="also list the incidents in this CSV file")
    parser.add_argument(
        "--topology", type=Path, help="let faults spread, and list the links in this CSV file"
    )
    options = parser.parse_args()
    log, truth = simulate(options.seed, options.routers, options.days)
    if options.topology:
        rng = random.Random(options.seed)
        links = ring(rng, options.routers)
        log = sorted([*log, *spread(rng, log, links)])
        with options.topology.open("w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows([("router", "neighbour"), *links])
    csv.writer(sys.stdout, lineterminator="\n").writerows(as_table(log, "event"))
    if options.truth:
        with options.truth.open("w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(as_table(truth, "state"))


if __name__ == "__main__":
    main()
