"""Templates for free text: accuracy on public logs, and speed beside Drain3. Run with `python -m`."""

import argparse
import os
import resource
from pathlib import Path

import numpy as np
import polars as pl
from drain3 import TemplateMiner
from drain3.masking import MaskingInstruction
from drain3.template_miner_config import TemplateMinerConfig

from benchmarks.timing import best_of, header, row
from chronoc.logs.templates.learning import commonest_shapes, learn
from chronoc.logs.templates.matching import first_lines, fit

FORMS = (
    "Failed password for {user} from {address} port {number} ssh2",
    "Connection closed by {address} [preauth]",
    "Receiving block blk_{id} src: /{address}:{number} dest: /{address}:50010",
    "PacketResponder {number} for block blk_{id} terminating",
    "Order {number} paid by user {user}",
    '{address} "GET /v2/{id}/servers HTTP/1.1" status: 200 len: {number} time: 0.{number}',
    "Took {number} seconds to build instance {id}",
    "Cache is full, so the oldest entries are dropped",
)


def simulated(size):
    """Messages of 40 templates, with 200 users and random numbers and addresses."""
    draw = np.random.default_rng(0)
    users = random_words(draw, 200)
    forms = [f"{part}: {form}" for part in ("api", "db", "web", "queue") for form in FORMS] + list(FORMS)
    columns = draw.integers(0, [len(forms), 200, 256, 65536, 10**15], (size, 5)).tolist()
    return pl.Series(
        forms[form].format(user=users[user], address=f"10.0.{user}.{host}", number=number, id=key)
        for form, user, host, number, key in columns
    )


def random_words(draw, size):
    return pl.Series(draw.integers(97, 123, (size, 7), np.uint8).view("S7").ravel()).cast(pl.String)


def all_different(size):
    draw = np.random.default_rng(0)
    return pl.select(pl.concat_str([random_words(draw, size) for _ in range(8)], separator=" ")).to_series()


def learnt(messages):
    shapes = commonest_shapes(pl.DataFrame({"text": first_lines(messages), "rows": 1}))
    return list(learn(shapes).values())


def applied(messages, templates):
    return fit(first_lines(messages), templates).templates


def drain(messages):
    """Drain3 with its defaults, and masks for addresses and numbers. Return it and each message's cluster."""
    config = TemplateMinerConfig()
    config.masking_instructions = [MaskingInstruction(r"\d+(\.\d+){3}|\b\d+\b", "NUM")]
    miner = TemplateMiner(config=config)
    return miner, [miner.add_log_message(message)["cluster_id"] for message in messages]


def grouping_accuracy(groups, truth):
    """The share of lines whose group has exactly the lines of their true template."""
    both = pl.len().over("group", "truth")
    is_right = (both == pl.len().over("group")) & (both == pl.len().over("truth"))
    return pl.DataFrame({"group": groups, "truth": truth}).select(is_right.mean()).item()


def accuracy(folder):
    header("Log", "chronoc", "Drain3")
    scores = []
    for path in sorted(folder.glob("*.truth.csv")):
        _, messages, truth = pl.read_csv(path, infer_schema=False).iter_columns()
        groups = applied(messages, learnt(messages)), drain(messages)[1]
        scores.append([grouping_accuracy(own, truth) for own in groups])
        row(path.name.partition("_")[0], *(f"{score:.3f}" for score in scores[-1]))
    row("mean", *(f"{score:.3f}" for score in np.mean(scores, axis=0)))


def cpu(work):
    return best_of(work, 1)


def speed(size, peer_size):
    messages = simulated(size)
    few = messages.head(peer_size).to_list()
    applied(messages.head(100), learnt(messages.head(100)))  # Loads the kernels.
    learning, templates = cpu(lambda: learnt(messages))
    applying, _ = cpu(lambda: applied(messages, templates))
    peer_learning, (miner, _) = cpu(lambda: drain(few))
    peer_applying, _ = cpu(lambda: [miner.match(message) for message in few])

    def with_slots(message):
        cluster = miner.match(message)
        return cluster and miner.extract_parameters(cluster.get_template(), message)

    peer_slots, _ = cpu(lambda: [with_slots(message) for message in few])
    header(f"Seconds for {size:,} lines", "chronoc", f"Drain3, scaled from {len(few):,}", "Ratio")
    for name, own, peer in (
        (f"learning ({len(templates)} templates)", learning, peer_learning),
        ("applying (Drain3 without slots)", applying, peer_applying),
        ("applying (both with slots)", applying, peer_slots),
    ):
        scaled = peer * size / len(few)
        row(name, f"{own:.2f}", f"{scaled:.1f}", f"{scaled / own:.1f}")


def worst_case(size):
    messages = all_different(size)
    seconds, numbers = cpu(lambda: applied(messages, learnt(messages)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(f"{size:,} different lines: {seconds:.1f} s, {peak} MB at most, {(numbers < 0).sum():,} unknown")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=1_000_000)
    parser.add_argument("--peer-lines", type=int, default=100_000)
    arguments = parser.parse_args()
    worst_case(arguments.lines)
    speed(arguments.lines, arguments.peer_lines)
    if data := os.environ.get("CHRONOC_DATA"):
        accuracy(Path(data) / "free-text")
