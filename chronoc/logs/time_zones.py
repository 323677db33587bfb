"""Time zones: the one that `--timezone` gives each file, and what a name such as CST after a date means."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from zoneinfo import ZoneInfo, available_timezones

import polars as pl

from chronoc.errors import LogError, OptionError, suggestion

_OFFSET = re.compile(r"(?:UTC|GMT|UT|Z)?(?:([+-])([01]?[0-9])(?::?([0-5][0-9]))?)?")
_USUAL_HOURS = {"PST": -8, "CDT": -5}
"""The offsets of these names, unless `--timezone` is Manila or Havana, where they mean something else."""
_LOCAL_NAMES = {
    "AEST": "EST",
    "AEDT": "EDT EST",
    "ACST": "CST",
    "ACDT": "CDT CST",
    "AWST": "WST",
    "PKT": "PST",
    "Asia/Kuala_Lumpur": "MST",
    "Asia/Singapore": "SST",
}
"""What devices also write for a name or a zone. In Australia, the S may stand for standard or for summer."""
_INFORMAL_NAMES = {
    -5: "COT PET ECT ACT",
    -4: "EDST BOT CLT VET PYT GYT AMT",
    -3: "BRT ART CLST UYT PYT PYST SRT GFT",
    -2: "BRST FNT",
    -1: "CVT AZOT",
    0: "AZOST",
    1: "MET MEZ",
    2: "MEST MESZ CEDT",
    3: "AST TRT FET",
    3.5: "IRST",
    4: "GST AZT GET AMT SAMT MUT RET SCT",
    4.5: "AFT IRDT",
    5: "YEKT UZT TMT TJT MVT",
    5.5: "SLST",
    5.75: "NPT",
    6: "BST BDT BTT KGT OMST",
    6.5: "MMT",
    7: "ICT KRAT NOVT",
    8: "SGT MYT PHT BNT IRKT ULAT",
    9: "YAKT TLT",
    10: "VLAT PGT",
    11: "MAGT NCT SBT",
    12: "FJT PETT",
}
"""Names in common use that the zone database leaves out, by their hours ahead of UTC."""


@dataclass(frozen=True)
class FileZones:
    """The zones of local times: `by_glob` for the files that fit a glob, and `default` for the others."""

    default: str | None = None
    by_glob: tuple[tuple[str, str], ...] = ()

    @classmethod
    def parse(cls, values: Iterable[str]) -> "FileZones":
        """From values of `--timezone`, each `ZONE` or `GLOB=ZONE`."""
        zones: dict[str, str] = {}
        for value in values:
            glob, _, zone = (part.strip() for part in value.rpartition("="))
            _check_zone(zone)
            if zones.setdefault(glob, zone) != zone:
                raise OptionError(
                    f"--timezone names both {zones[glob]} and {zone} for the same files."
                    f" Say which files each is for, as in --timezone 'edge*.log={zone}'."
                )
        return cls(zones.pop("", None), tuple(zones.items()))

    @property
    def shown(self) -> str | None:
        """The zone in which results are shown."""
        if self.default or not self.by_glob:
            return self.default
        zones = {zone for _, zone in self.by_glob}
        return zones.pop() if len(zones) == 1 else "UTC"

    def of_file(self, source: str) -> str | None:
        """The zone of the first glob that fits the end of the path `source`, or else the default.

        >>> zones = FileZones.parse(["UTC", "paris/*=Europe/Paris"])
        >>> zones.of_file("logs/paris/a.log"), zones.of_file("logs/a.log")
        ('Europe/Paris', 'UTC')
        """
        return next((zone for glob, zone in self.by_glob if _fits(source, glob)), self.default)

    def unused_globs(self, sources: Iterable[str]) -> list[str]:
        paths = list(sources)
        return [glob for glob, _ in self.by_glob if not any(_fits(path, glob) for path in paths)]


def _fits(source: str, glob: str) -> bool:
    path, pattern = Path(source), Path(glob)
    spellings = {path.absolute().as_posix(), path.resolve().as_posix()}
    globs = {f"*/{pattern.as_posix()}", pattern.absolute().as_posix(), pattern.resolve().as_posix()}
    return any(fnmatchcase(one, own) or one.endswith(f"/{glob}") for one in spellings for own in globs)


def _check_zone(zone: str) -> None:
    if not _is_zone(zone):
        hint = suggestion(zone, _all_zones())
        raise OptionError(f'--timezone cannot be "{zone}": name a zone such as Europe/Paris.{hint}')


def _is_zone(zone: str) -> bool:
    try:
        pl.Series([0], dtype=pl.Datetime("ms")).dt.replace_time_zone(zone)
    except pl.exceptions.PolarsError:
        return False
    return bool(zone)


def meaning_of(name: str, year: int, zone: str | None) -> int | str:
    """What `name` after a date of `year` means: seconds ahead of UTC, or a zone whose rules apply.

    If `zone` uses the name, it has that meaning. Otherwise an unknown or ambiguous name is a `LogError`.

    >>> meaning_of("CST", 2024, "America/Chicago") / 3600, meaning_of("CST", 2024, "Asia/Shanghai") / 3600
    (-6.0, 8.0)
    """
    if "/" in name and name in _all_zones():
        return name
    upper = name.upper()
    if written := _OFFSET.fullmatch(upper):
        seconds = 3600 * int(written[2] or 0) + 60 * int(written[3] or 0)
        return -seconds if written[1] == "-" else seconds
    informal = {round(hours * 3600) for hours, names in _INFORMAL_NAMES.items() if upper in names.split()}
    if zone is not None:
        own = {
            offset
            for known, offset in _names_in(zone, year)
            if upper in (known, *_LOCAL_NAMES.get(known, _LOCAL_NAMES.get(zone, "")).split())
            or (offset in informal and known < "A")
        }
        if own:
            return own.pop() if len(own) == 1 else zone
    if upper in _USUAL_HOURS:
        return _USUAL_HOURS[upper] * 3600
    offsets = informal | {offset for known, offset in _names_anywhere(year) if known == upper}
    if len(offsets) == 1:
        return offsets.pop()
    here = f", and {zone} does not use it" if zone else ""
    if offsets:
        meanings = " or ".join(map(_spelled, sorted(offsets)))
        raise LogError(
            f"{name} can mean {meanings}{here}. Name the zone that does with --timezone ZONE,"
            " or for some files with --timezone 'GLOB=ZONE'."
        )
    raise LogError(
        f"{name} is not in the zone database{here}. Name its zone with --timezone,"
        f" and give a --time-format that spells it out, such as '%b %d %H:%M:%S%.f {name}'."
    )


def _spelled(offset: int) -> str:
    hours, minutes = divmod(abs(offset) // 60, 60)
    return f"UTC{'-' if offset < 0 else '+'}{hours}" + (f":{minutes}" if minutes else "")


@cache
def _all_zones() -> frozenset[str]:
    return frozenset(available_timezones())


@cache
def _names_in(zone: str, year: int) -> frozenset[tuple[str, int]]:
    """Each name that `zone` has in `year`, with its offset. A zone with no name has digits, as in -03."""
    if zone not in _all_zones():  # Polars also takes an offset such as +01:00.
        return frozenset()
    rules = ZoneInfo(zone)
    days = [datetime(year, month, 1, 12, tzinfo=rules) for month in range(1, 13)]
    days.append(datetime(year, 12, 31, 12, tzinfo=rules))
    return frozenset(
        (str(day.tzname()).upper(), int(offset.total_seconds()))
        for day in days
        if (offset := day.utcoffset()) is not None
    )


@cache
def _names_anywhere(year: int) -> frozenset[tuple[str, int]]:
    return frozenset().union(*(_names_in(zone, year) for zone in _all_zones()))
