import logging

import pytest


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes under a name, and give its path."""

    def save(content, name="log.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def notes(caplog):
    caplog.set_level(logging.INFO, "chronoc")
    return caplog


@pytest.fixture
def events():
    """A log's events as (sequence, date as results have it, type)."""

    def listed(log):
        return list(
            zip(log.sequences.text(), log.clock.plain_date_list(log.dates), log.types.text(), strict=True)
        )

    return listed
