"""What comes before the message in Cisco and syslog lines, and the years of their dates."""

import json

import pytest

from chronoc import read_log
from chronoc.logs.batches import BatchReader

LINK = "%LINK-3-UPDOWN: Interface Gi0/1, changed state to down"


@pytest.mark.parametrize(
    "prefix",
    [
        "<189>: H: 2024 Mar  5 10:00:00 UTC:",
        "H 12: Mar  5 10:00:00:",
        "Mar  5 10:00:00.123 UTC: H",
        "12: Mar  5 10:00:00.123: H:",
        "Mar  5 2024 10:00:00: H :",
        "RP/0/RP0/CPU0:H:Mar  5 10:00:00.123 UTC: ifmgr[1]:",
        "Mar  5 10:00:01 [H] 12: Mar  5 10:00:00:",
        "[H] Mar  5 10:00:00:",
        "12: H(active): Mar  5 10:00:00:",
        '12: [syslog@9 s_id="H:514"]: Mar  5 10:00:00:',
        "H.log:Mar  5 10:00:00:",
        "logs/H.log:Mar  5 10:00:00:",
        "Mar  5 10:00:01 relay H: 12: Mar  5 10:00:00:",
        "Mar  5 10:00:01 relay 12: H:",
        "12: Site H: Mar  5 10:00:00:",
    ],
)
def test_a_cisco_host_is_found_wherever_it_stands(saved, prefix):
    lines = "".join(f"{prefix.replace('H', host)} {LINK}\n" for host in ("r1", "r2"))
    hosts = read_log(saved(lines, "all.log"), pattern="cisco").sequences.text().to_list()
    assert hosts == (["Site r1", "Site r2"] if "Site" in prefix else ["r1", "r2"])


def test_cards_and_counters_are_not_hosts(saved, caplog):
    lines = f"1: Mar  5 10:00:00: SP: {LINK}\n2: 000007: Mar  5 10:00:01: DFC2: {LINK}\n"
    assert read_log(saved(lines, "edge.log")).sequences.names.to_list() == ["edge"]
    assert "not read" not in caplog.text


def test_other_text_that_differs_gets_a_warning(saved, caplog):
    read_log(saved("".join(f"dev={host};Mar  5 10:00:00: {LINK}\n" for host in "ab"), "all.log"))
    assert 'such as "dev=a;" and "dev=b;"' in caplog.text


def test_raised_and_cleared_are_two_types(saved):
    lines = "Mar  5 10:00:00: %A-4-B: Alarm Raised\nMar  5 10:00:01: %A-4-B: Alarm Cleared\n"
    assert read_log(saved(lines, "edge.log")).types.text().to_list() == ["A-4-B+Raised", "A-4-B+Cleared"]


@pytest.mark.parametrize(
    ("start", "host"), [("Mar  1 10:00:00 h1", "h1"), ("Fri Mar  1 10:00:00 2024", "box")]
)
def test_a_facility_and_level_are_not_the_program(saved, events, start, host):
    log = read_log(
        saved(f"{start} daemon.info sshd[1]: x\n{start} cron.err cron[2]: y\n", "box.log"), year=2024
    )
    assert events(log) == [(host, "2024-03-01T10:00:00", kind) for kind in ("sshd", "cron")]


@pytest.mark.parametrize(
    "rows",
    [
        "r1 Sep 23, r2 Jan 24, r1 Sep 23, r3 Sep 23",
        "r1 Sep 23, r2 Sep 23, r2 Jan 24, r1 Sep 23, r2 Sep 23",
        "r1 Sep 23, r2 Jan 24, r3 Jan 24, r1 Sep 23",
        "r1 Jan 23, r2 Aug 23, r1 Jan 23, r2 Aug 23, r1 Feb 23, r2 Aug 23",
        "r1 Dec 23, r1 Jan 24, r2 Jan 24, r3 Dec 23",
        "a Mar 23, b Aug 23, c Dec 23, d Jan 24",
        "quiet Jan 23, a Jan 23, a Jun 23, b Jun 23, a Nov 23, b Nov 23, a Jan 24, b Jan 24, quiet Jan 24",
    ],
)
def test_one_host_with_a_wrong_date_moves_no_other(saved, rows):
    rows = [row.split() for row in rows.split(", ")]
    lines = [f"{month}  1 10:00:00 {host} app: x\n" for host, month, _ in rows]
    expected = [2000 + int(year) for *_, year in rows]
    assert (
        read_log(saved("".join(lines), "x.log"), year=2023).to_frame()["time"].dt.year().to_list() == expected
    )
    state, streamed = None, []
    for line in lines:
        reader = BatchReader({"year": 2023})
        if state:
            reader.restore(json.loads(state))
        streamed.append(reader.feed(line.encode()).to_frame()["time"][0].year)
        state = json.dumps(reader.state())
    assert streamed == expected
