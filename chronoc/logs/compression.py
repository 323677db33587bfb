"""Compressed files, each kind opened by its own library."""

import bz2
import gzip
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable
from pathlib import PurePath
from typing import IO, Any

from chronoc.errors import LogError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

FAULTS = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile)
"""What a damaged file raises. `zipfile` raises `RuntimeError` for a password or an unknown method."""
NOT_A_LOG = re.compile(r"[._]|~\$|(licen[cs]e|readme|notice|copying)(\.|$)|.*\.(md|ya?ml)$", re.IGNORECASE)
"""The names to pass over in a folder or an archive."""
_ENDING = re.compile(r"\.(gz|gzip|bz2|xz|zst|zstd|zip)$", re.IGNORECASE)
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}


def _only_member(stored: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(stored)
    files = [member.filename for member in archive.infolist() if not member.is_dir()]
    logs = [name for name in files if not any(map(NOT_A_LOG.match, PurePath(name).parts))] or files
    if len(logs) != 1:
        raise LogError(f"it holds {len(logs)} files, not one log. Unpack it, and name the folder")
    return archive.open(logs[0])


_OPENERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](?:1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
    rb"\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18": zstd.open,
    rb"PK\x03\x04": _only_member,
}


def opener(start: bytes) -> Callable[[IO[bytes]], IO[bytes]] | None:
    """The function that unpacks a file that begins with `start`, if that is a compression's signature."""
    return next((opens for signature, opens in _OPENERS.items() if re.match(signature, start)), None)


def is_workbook(stored: IO[bytes]) -> bool:
    """Whether a zip archive is a workbook, and not a compressed log."""
    try:
        names = zipfile.ZipFile(stored).namelist()
    except (*FAULTS, ValueError):
        return False
    return any(name in _WORKBOOK_PARTS or name.startswith("xl/") for name in names)


def plain_name(name: str) -> str:
    """
    >>> plain_name("sys.log.1.xz")
    'sys.log.1'
    """
    return _ENDING.sub("", name)
