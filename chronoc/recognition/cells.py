"""Moved to `chronoc.logs.cells`."""

from chronoc.logs.cells import *  # noqa: F403
