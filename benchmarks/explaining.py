"""Explaining simulated logs in which a chain of four events mostly fails to match.

python -m benchmarks.explaining
"""

import chronoc
from benchmarks.tightening import chain, planted
from benchmarks.timing import best_of, header, row

SPEC = chain(4, " in [30, 32]")


def measure(sequences, decoys):
    log = chronoc.read_log(planted(sequences, decoys=decoys))
    seconds, result = best_of(lambda: chronoc.explain(SPEC, log), repeats=1)
    in_words, found = best_of(result.to_dict, repeats=1)
    counts = (sum(one[key] for one in found["sequences"].values()) for key in ("matched", "proven"))
    return (
        f"{sequences:,}",
        4 * (decoys + 1),
        f"{seconds:.2f}",
        f"{in_words:.2f}",
        *map("{:,}".format, counts),
    )


if __name__ == "__main__":
    measure(10, 2)  # loads the kernels
    header("Sequences", "Rows in each", "Seconds", "`to_dict`: seconds", "Matched", "Proven nearest")
    for shape in [(1_000, 2), (100_000, 2), (100_000, 20), (1_000, 100)]:
        row(*measure(*shape))
