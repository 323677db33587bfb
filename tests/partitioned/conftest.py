import logging

import pytest

import chronoc


@pytest.fixture
def same(caplog):
    """Assert that a command gives the same result and the same warnings with these `means` as without."""

    def run(command, *arguments, **options):
        caplog.clear()
        with caplog.at_level(logging.INFO, "chronoc"):
            result = getattr(chronoc, command)(*arguments, **options)
        own = [record for record in caplog.records if record.name == "chronoc"]
        warnings = [record.getMessage() for record in own if record.levelno >= logging.WARNING]
        return result, warnings, any("partition" in record.getMessage() for record in own)

    def compare(means, command, *arguments, **options):
        whole, warnings, was_cut = run(command, *arguments, **options)
        parted, parted_warnings, is_cut = run(command, *arguments, **options, **means)
        assert is_cut and not was_cut
        assert parted.to_dict() == whole.to_dict()
        assert parted.to_frame().equals(whole.to_frame())
        assert repr(parted) == repr(whole)
        assert parted_warnings == warnings
        return parted

    return compare
