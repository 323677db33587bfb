import os
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from chronoc.cli import main

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


class Run(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(monkeypatch, capfd):
    """Run the command line in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["chronoc", *map(str, arguments)])
        capfd.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        return Run(ended.value.code or 0, *capfd.readouterr())

    return run


@pytest.fixture(scope="session")
def data():
    """The folder of public logs."""
    if not os.environ.get("CHRONOC_DATA"):
        pytest.skip("CHRONOC_DATA does not name the folder of public logs")
    return Path(os.environ["CHRONOC_DATA"])
