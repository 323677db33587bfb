from pathlib import Path

import pytest

import chronoc

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def network():
    """The spec of the simulated network, and its log."""
    return ROOT / "specs/network.yaml", ROOT / "examples/network.csv"


@pytest.fixture(scope="session")
def awkward():
    """Names that some format would take for markup, a spec made of them, and a log that it matches."""
    names = ["<b>R&D</b>", "$x_$", 'a"b', r"C:\new &amp; #1;", "链路中断 Обрыв", "</script><!--"]
    chronicles = [
        chronoc.chronicle(name, {"a": name, "b": names[n - 1]}, f"a -> b in [-{n + 1}, 9]", description=name)
        for n, name in enumerate(names)
    ]
    rows = [
        {"sequence": names[0], "time": 100 * repeat + n, "event": name}
        for n, name in enumerate(names)
        for repeat in range(n + 7)
    ]
    return names, chronoc.load(chronicles), rows
