import pytest

from chronoc import LogError, OptionError, read_log
from chronoc.logs.batches import BatchReader


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            "000123: *Mar  1 18:46:11.123: %LINK-3-UPDOWN: Interface Gi0/1, changed state to down",
            ("edge", "LINK-3-UPDOWN+down", "Gi0/1", None),
        ),
        (
            "Mar  1 18:46:12 r1 12: Mar  1 18:46:11.123: %OSPF-5-ADJCHG:"
            " Nbr 10.0.0.1 on Serial0/0 from FULL to DOWN",
            ("r1", "OSPF-5-ADJCHG+DOWN", "Serial0/0", "10.0.0.1"),
        ),
        (
            "2024 Mar  1 18:46:11.123 sw1 %ETHPORT-5-IF_UP: Interface Ethernet1/1 is up in mode trunk",
            ("sw1", "ETHPORT-5-IF_UP+up", "Ethernet1/1", None),
        ),
        (
            "RP/0/RSP1/CPU0:Mar  1 18:46:11.123 : bgp[7]: %ROUTING-BGP-5-ADJCHANGE : neighbor 2001:db8::1 Up",
            ("edge", "ROUTING-BGP-5-ADJCHANGE+Up", None, "2001:db8::1"),
        ),
        (
            "<189>45: core-2: Mar  1 18:46:11.123: %SYS-5-CONFIG_I: Configured from console",
            ("core-2", "SYS-5-CONFIG_I", None, None),
        ),
    ],
)
def test_cisco_dialects(saved, events, line, expected):
    log = read_log(saved(line, "edge.log"), pattern="cisco", year=2024)
    [(sequence, date, kind)] = events(log)
    assert date == "2024-03-01T18:46:11.123"
    assert (sequence, kind, log.attribute("port")[0], log.attribute("neighbour")[0]) == expected


def test_both_kinds_of_syslog_are_found_unasked(saved, events):
    old = read_log(saved("<34>Oct  1 22:14:15 web1 su[9]: failed for eve\n", "messages"), year=2024)
    assert events(old) == [("web1", "2024-10-01T22:14:15", "su")]
    assert (old.attribute("pid")[0], old.options["pattern"]) == ("9", "syslog")
    new = read_log(saved('<165>1 2024-10-01T22:14:15.003Z web1 app - ID7 [a@1 b="c]"] started\n', "new.log"))
    assert events(new) == [("web1", "2024-10-01T22:14:15.003+00:00", "app+ID7")]
    assert new.attribute("message")[0] == "started"


def test_repeated_messages_count_that_many_times(saved, events):
    lines = [
        "Oct  1 10:00:00 a sshd[1]: refused",
        "Oct  1 10:00:01 b cron: ran",
        "Oct  1 10:00:05 a last message repeated 2 times",
        "Oct  1 10:00:09 b sshd[1]: message repeated 3 times: [ refused]",
    ]
    log = read_log(saved("\n".join(lines), "a.log"), pattern="rfc3164", event="message")
    assert [(host, date[-2:], kind) for host, date, kind in events(log)] == [
        ("a", "00", "refused"),
        ("b", "01", "ran"),
        *[("a", "05", "refused")] * 2,
        *[("b", "09", "refused")] * 3,
    ]


def test_a_note_counts_the_lines_that_do_not_fit(saved, notes):
    path = saved(b"\nstarting \xff\n1 A\nlast words\n", "a.log")
    assert len(read_log(path, pattern=r"^(?P<time>\d+) (?P<event>\w+)")) == 1
    assert f'2 lines do not match the pattern. The first is {path}:2: "starting \\xff"' in notes.text
    with pytest.raises(LogError, match="no line matches pattern='cisco'"):
        read_log(path, pattern="cisco")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pattern": "sisco"}, 'Did you mean "cisco"'),
        ({"pattern": "(?P<time>"}, "not a regular expression"),
        ({"pattern": r"(\d+) (.*)"}, "names no column"),
        ({"extract": "(?P<port>.*)"}, "is not COLUMN:REGEX"),
    ],
)
def test_bad_expressions(saved, options, message):
    with pytest.raises(OptionError, match=message):
        read_log(saved("1 A\n", "a.log"), **options)


def test_several_extractions_fill_one_attribute():
    rows = [{"time": 1, "event": "A", "org:text": text} for text in ("on port 1", "via eth0", "nothing")]
    log = read_log(rows, extract=[r"org:text:port (?P<port>\d+)", r"org:text:via (?P<port>\w+)"])
    assert log.attribute("port").to_list() == ["1", "eth0", None]


def test_colours_are_no_part_of_a_line(saved):
    log = read_log(
        saved("\x1b[32mMar  1 10:00:00\x1b[0m web1 \x1b[1;31msshd\x1b[0m[12]: closed\n", "app.log")
    )
    assert log.to_frame().select("sequence", "event").rows() == [("web1", "sshd")]


LINK = "%LINK-3-UPDOWN: Interface Gi0/1, changed state to down"


@pytest.mark.parametrize(
    ("start", "host"),
    [
        ("<187>70: core1 RP/0/RP0/CPU0:Oct  8 14:20:00 UTC: ifmgr[301]:", "core1"),
        ("<187>core1 LC/0/1/CPU0:2024 Oct  8 14:20:00 UTC: ifmgr[301]:", "core1"),
        ("<187>70: RP/0/RP0/CPU0:Oct  8 14:20:00 : ifmgr[301]:", "edge"),
        ("0/RP0/ADMIN0:Oct  8 14:20:00 UTC: envmon[301]:", "edge"),
        ("<189>leaf1: 2024 Oct  8 14:20:00 UTC:", "leaf1"),
        ("<189>: 2024 Oct  8 14:20:00 UTC:", "edge"),
        ("2024 Oct  8 14:20:00 leaf1 %$ VDC-1 %$", "leaf1"),
        ("2024 Oct  8 14:20:00  %$ VDC-1 %$ ", "edge"),
        ("2024 Oct  8 14:20:00 WEST", "WEST"),
        ("<187>70: 192.0.2.1: Oct  8 14:20:00:", "192.0.2.1"),
        ("<187>70: 2001:db8::1: 000071: .Oct  8 14:20:00:", "2001:db8::1"),
        ("<187>70: 3850-a: Oct  8 2024 14:20:00 UTC:", "3850-a"),
        ("<187>70: 000071: Oct  8 14:20:00:", "edge"),
        ("<187>r1: *Oct  8 14:20:00:", "r1"),
        ("<166>Oct 08 2024 14:20:00 fw1 :", "fw1"),
        ("<166>2024-10-08T14:20:00Z fw1 :", "fw1"),
        ("Oct  8 14:20:00 r1:", "r1"),
        ("Oct  8 14:20:00 r1 31: 1w2d:", "r1"),
        ("Oct  8 14:20:01 2001:db8::1 31: Oct  8 14:20:00:", "2001:db8::1"),
        ("Oct  8 14:20:01 leaf1 : 2024 Oct  8 14:20:00 UTC:", "leaf1"),
        ("Oct  8 14:20:01 <local7.notice> r1 31: Oct  8 14:20:00:", "r1"),
        ("Oct  8 14:20:01 r1 syslog: Oct  8 14:20:00:", "r1"),
        ("Oct  8 14:20:01 relay 31: r1: Oct  8 14:20:00:", "r1"),
        ("Oct  8 14:20:01 relay 31: core1 RP/0/RP0/CPU0:Oct  8 14:20:00 UTC: ifmgr[301]:", "core1"),
        ("Oct  8 14:20:01 core1 31: RP/0/RP0/CPU0:Oct  8 14:20:00 UTC: ifmgr[301]:", "core1"),
        ("2024-10-08 14:20:01\tLocal7.Notice\t192.0.2.1\t31: Oct  8 14:20:00:", "192.0.2.1"),
        ("<189>1 2024-10-08T14:20:01Z r1 31 - - - Oct  8 14:20:00:", "r1"),
    ],
)
def test_a_cisco_line_keeps_its_host_and_date(saved, events, start, host):
    [(sequence, date, kind)] = events(
        read_log(saved(f"{start} {LINK}", "edge.log"), pattern="cisco", year=2024)
    )
    assert (sequence, date[:19], kind) == (host, "2024-10-08T14:20:00", "LINK-3-UPDOWN+down")


@pytest.mark.parametrize(
    ("received", "own", "expected"),
    [
        ("2024-10-08T14:20:01", "Oct  8 14:20:00.010", "2024-10-08T14:20:00.010"),
        ("2025-01-01T00:00:01", "Dec 31 23:59:59.900", "2024-12-31T23:59:59.900"),
        ("2024-12-31T23:59:59", "Jan  1 00:00:00.100", "2025-01-01T00:00:00.100"),
        ("2024-10-08T14:20:02", "*Mar  1 00:00:19.300", "2024-10-08T14:20:02"),
        ("2024-10-08T14:20:02", ".Mar  1 1993 00:00:19.300", "2024-10-08T14:20:02"),
        ("2024-05-08T14:20:02", "Mar  1 00:00:19.300", "2024-05-08T14:20:02"),
        ("2024-10-11T14:20:02", "Oct  8 14:20:01.300", "2024-10-08T14:20:01.300"),
        ("Jan  1 00:00:01", "2024 Dec 31 23:59:59.900", "2024-12-31T23:59:59.900"),
        ("2024-10-08T14:20:02", ".Oct  8 14:20:01.300", "2024-10-08T14:20:01.300"),
        ("2024-10-08T14:20:01+02:00", "Oct  8 14:20:00.010", "2024-10-08T12:20:00.010+00:00"),
        ("2024-10-08T14:20:01-03:30", "Oct  8 17:50:00.010", "2024-10-08T17:50:00.010+00:00"),
        ("2024-10-08T14:20:01+02:00", "Oct  8 05:20:00.010 PDT", "2024-10-08T12:20:00.010+00:00"),
    ],
)
def test_the_date_of_a_collector_completes_that_of_a_device(saved, events, received, own, expected):
    log = read_log(saved(f"{received} r1 31: {own}: {LINK}", "all.log"), pattern="cisco")
    assert events(log) == [("r1", expected, "LINK-3-UPDOWN+down")]


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("%OSPFv3-5-ADJCHG: Nbr 192.0.2.9 from FULL to DOWN", "OSPFv3-5-ADJCHG+DOWN"),
        ("%FM-3-FAULT_MAJOR : ALARM_MAJOR :link down :DECLARE :0/FT2:", "FM-3-FAULT_MAJOR+DECLARE"),
        ("%FM-3-FAULT_MAJOR : ALARM_MAJOR :link down :CLEAR :0/FT2:", "FM-3-FAULT_MAJOR+CLEAR"),
        ("%ENTITY_ALARM-6-INFO: ASSERT CRITICAL Gi0/1 Physical Port Link Down", "ENTITY_ALARM-6-INFO+ASSERT"),
        ("%ASA-session-6-302013: Built outbound TCP connection", "ASA-session-6-302013"),
    ],
)
def test_cisco_types(saved, events, message, kind):
    assert events(read_log(saved(f"Oct  8 14:20:00: {message}", "a.log"), pattern="cisco"))[0][2] == kind


def test_a_zone_in_a_cisco_line_is_read_or_refused(saved, events):
    path = saved(f"Nov  3 2024 01:30:00 CST: {LINK}", "a.log")
    assert events(read_log(path, timezone="America/Chicago"))[0][1] == "2024-11-03T01:30:00-06:00"
    path = saved(f"Nov  3 2024 11:30:00 Eastern: {LINK}", "a.log")
    with pytest.raises(LogError, match="Eastern is not in the zone database"):
        read_log(path, timezone="America/Chicago")


def test_an_rfc5424_line_needs_no_program(saved, events):
    log = read_log(saved("44 <30>1 2025-03-04T10:00:01Z node1 - - - - text", "a.log"), pattern="rfc5424")
    assert events(log) == [("node1", "2025-03-04T10:00:01+00:00", "-")]


@pytest.mark.parametrize(
    ("pattern", "messages", "types"),
    [
        ("syslog", ["a x[4]: m", "a y: m", "a x[4]: last message repeated 2 times"], "xyxx"),
        ("syslog", ["a x: m", "b y: m", "a syslogd: last message repeated 1 time"], "xyx"),
        (
            "syslog",
            ["a x: m", "a y: m", "a x: last message repeated 1 time", "a last message repeated 1 time"],
            "xyxy",
        ),
        ("syslog", ["a x: m", "--- last message repeated 2 times ---"], "xxx"),
        ("syslog", ["a x: m", "a y: last message repeated 2 times"], "x"),
        ("syslog", ["a x: m", "a y: peer wrote last message repeated 3 times"], "xy"),
        ("syslog", ["a x: m", "a y: last message repeated 3 times and hung up"], "xy"),
        ("syslog", ["a x: peer wrote message repeated 3 times: [ m]"], "x"),
        ("syslog", ["a x: message repeated 2 times: [ m]", "a last message repeated 1 time"], "xxx"),
        ("cisco", ["a %X-4-Y: m", "a %X-4-Y: m (message repeated 3 times)"], "XXXX"),
        ("cisco", ["a %X-4-Y: m", "b %Z-4-Y: m", "a last message repeated 2 times"], "XZXX"),
        ("cisco", ["a %X-4-Y: m", "a netstack: no code", "a last message repeated 2 times"], "X"),
        ("cisco", ["a %X-4-Y: m", "a %Z-4-Y: last message repeated 2 times"], "XZ"),
        (
            r"^(?P<time>.{15}) (?P<event>\w) (?P<message>.*)",
            ["x m", "y so last message repeated 2 times"],
            "xy",
        ),
        (
            r"^(?P<time>.{15}) (?P<event>\w) (?P<message>.*)",
            ["x m", "y last message repeated 2 times"],
            "xxx",
        ),
    ],
)
def test_repeats_are_the_same_in_a_file_and_line_by_line(saved, events, pattern, messages, types):
    lines = [f"Oct  8 14:20:0{second} {message}\n" for second, message in enumerate(messages)]
    whole = events(read_log(saved("".join(lines), "edge.log"), pattern=pattern))
    assert "".join(kind[0] for _, _, kind in whole) == types
    reader = BatchReader({"pattern": pattern}, "edge.log")
    logs = [*(reader.feed(line.encode()) for line in lines), reader.finish()]
    assert [event for log in logs if log is not None for event in events(log)] == whole


def test_no_break_spaces_are_spaces(saved, events):
    log = read_log(saved("Mar  1 10:00:00 web1 sshd: closed\n".replace(" ", "\xa0"), "a.log"), year=2024)
    assert events(log) == [("web1", "2024-03-01T10:00:00", "sshd")]
