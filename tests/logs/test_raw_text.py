import pytest

from chronoc import LogError, OptionError, read_log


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
    with pytest.raises(LogError, match="no line matches --pattern 'cisco'"):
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
