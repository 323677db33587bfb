"""Testing whether cells are IPv4 or IPv6 addresses in some networks."""

from collections.abc import Sequence
from ipaddress import IPv4Network, IPv6Network, collapse_addresses, ip_network
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from chronoc.jit import Flags
from chronoc.logs.categorical import as_written, number_cells

_OCTET = r"(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_IPV4 = rf"{_OCTET}(?:\.{_OCTET}){{3}}"
_GROUPS = r"(?:[0-9a-fA-F]{1,4}(?::[0-9a-fA-F]{1,4})*)?"
_IPV6 = rf"^{_GROUPS}(?:::{_GROUPS})?$"


def in_subnets(cells: pl.Series, subnets: Sequence[str]) -> Flags:
    """Which cells are an address in one of the networks. Each distinct cell is parsed once.

    An IPv4-mapped address, which a dual-stack server logs for an IPv4 client, is also that IPv4 address.

    >>> cells = pl.Series(["192.0.2.127", "192.0.2.128", "::ffff:192.0.2.1", "2001:DB8::1", "host", None])
    >>> in_subnets(cells, ["192.0.2.0/25", "2001:db8::/32"]).tolist()
    [True, False, True, True, False, False]
    """
    codes = np.empty(len(cells), np.int32)
    text = cells if cells.dtype == pl.String else as_written(cells)
    distinct = number_cells(text.fill_null(""), codes).str.strip_chars()
    networks = [ip_network(subnet) for subnet in subnets]
    version_4 = list(collapse_addresses(one for one in networks if isinstance(one, IPv4Network)))
    version_6 = list(collapse_addresses(one for one in networks if isinstance(one, IPv6Network)))
    mapped = [IPv6Network(f"::ffff:{one.network_address}/{96 + one.prefixlen}") for one in version_4]

    inside = np.zeros(len(distinct), np.bool_)
    is_ipv4 = distinct.str.contains(f"^{_IPV4}$")
    inside[is_ipv4.to_numpy()] = _within(_ipv4_words(distinct.filter(is_ipv4)), version_4)
    if len(places := distinct.str.contains(":", literal=True).arg_true().to_numpy()):
        valid, words = _ipv6_words(distinct.gather(places))
        inside[places[valid]] = _within(words, list(collapse_addresses([*version_6, *mapped])))
    return inside[codes]


def _ipv4_words(addresses: pl.Series) -> NDArray[Any]:
    """A row of two 16-bit words for each address."""
    octets = addresses.str.split_exact(".", 3).struct.unnest().cast(pl.UInt16).to_numpy()
    words: NDArray[Any] = octets[:, ::2] * 256 + octets[:, 1::2]
    return words


def _ipv6_words(cells: pl.Series) -> tuple[Flags, NDArray[Any]]:
    """Which cells are IPv6 addresses, and a row of eight 16-bit words for each of those."""
    text = cells.str.replace(r"%[^%/]+$", "")  # a zone, as in fe80::1%eth0
    dotted_end = text.str.extract(f":({_IPV4})$")
    text = text.str.replace(f":{_IPV4}$", ":0:0")
    size, is_shortened = text.str.count_matches("[^:]+"), text.str.contains("::", literal=True)
    valid = text.str.contains(_IPV6) & ((is_shortened & (size < 8)) | (~is_shortened & (size == 8)))
    halves = (
        text.filter(valid).str.split_exact("::", 1).struct.rename_fields(["head", "tail"]).struct.unnest()
    )
    head, tail = (pl.col(half).replace("", None).str.split(":") for half in ("head", "tail"))
    groups = halves.select(head, tail).select(
        pl.coalesce(
            pl.col("head").list.get(place, null_on_oob=True),
            pl.col("tail").list.get(place - 8, null_on_oob=True),
            pl.lit("0"),
        )
        .str.to_integer(base=16)
        .cast(pl.UInt16)
        .alias(str(place))
        for place in range(8)
    )
    words = np.array(groups.to_numpy(), np.uint16)
    words[:, 6:] += _ipv4_words(dotted_end.filter(valid).fill_null("0.0.0.0"))
    return valid.to_numpy(), words


def _within(words: NDArray[Any], networks: Sequence[IPv4Network | IPv6Network]) -> Flags:
    """Which addresses are in one of the networks, which are sorted and disjoint."""
    if not networks:
        return np.zeros(len(words), np.bool_)
    packed = f"S{2 * words.shape[1]}"  # big-endian bytes sort as the numbers do
    addresses = np.ascontiguousarray(words, ">u2").view(packed).ravel()
    firsts = np.array([one.network_address.packed for one in networks], packed)
    lasts = np.array([one.broadcast_address.packed for one in networks], packed)
    inside: Flags = np.searchsorted(firsts, addresses, "right") > np.searchsorted(lasts, addresses)
    return inside
