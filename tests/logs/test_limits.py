"""Input past each stated limit is refused, in a process whose memory and time are capped."""

import gzip
import json
import subprocess
import sys
import zipfile

import pytest
import xlsxwriter

from chronoc import LimitError, LogError, read_log

CAPPED = """
import json, resource, sys
from chronoc import ChronocError, read_log
read_log([(1, "A")])
held = next(int(line.split()[1]) for line in open("/proc/self/status") if "VmData" in line) * 1024
resource.setrlimit(resource.RLIMIT_DATA, (held + 2**30, held + 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for path in sys.argv[1:]:
    try:
        print(json.dumps(f"read {len(read_log(path))}"))
    except ChronocError as error:
        print(json.dumps(str(error)))
"""
LAUGHS = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(12))
MIB = 2**20


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_refusals_are_quick_and_small(saved, tmp_path):
    cases = {
        "line.csv": ("time,event\n1," + "A" * 5 * MIB, "line.csv:2: this line is longer than 4 MiB"),
        "bomb.csv.gz": (gzip.compress(b"\n" * 16 * MIB) * 250, "unpacks to over 500 times"),
        "bomb.xes.gz": (gzip.compress(b"<log>") + gzip.compress(b" " * 16 * MIB) * 250, "unpacks to over"),
        "laughs.xes": (f'<!DOCTYPE log [<!ENTITY e0 "ha">{LAUGHS}]><log a="&e12;"/>', "never resolved"),
        "deep.xes": ("<log>" + "<a>" * 100_000, "nested over 100 deep"),
        "tag.xes": ('<log a="' + "x" * 12 * MIB + '"/>', "a tag is over 4 MiB"),
        "deep.jsonl": ('{"time": 1, "event": ' + "[" * 100_000, "not one whole JSON object"),
        "wide.jsonl": ("".join(f'{{"time": 1, "k{key}": 1}}\n' for key in range(20_000)), "2,000 different"),
        "wide.csv": ("time,event" + "," * 1_000_000 + "\n1,A\n", "2,000 different"),
        "quotes.csv": ("time,event\n" + '1,"A\n' * 20_000, "a quote is not closed"),
        "echo.log": (
            "Jan  1 10:00:00 h p: x\nJan  1 10:00:01 h last message repeated 9999999999 times",
            "limit",
        ),
    }
    paths = [saved(content, name) for name, (content, _) in cases.items()]
    with zipfile.ZipFile(tmp_path / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * 70 * MIB)
    command = [sys.executable, "-c", CAPPED, *paths, tmp_path / "bomb.xlsx"]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert ran.returncode == 0, ran.stderr
    expected = [message for _, message in cases.values()] + ["unpacks to over"]
    for line, message in zip(ran.stdout.splitlines(), expected, strict=True):
        assert message in json.loads(line)


def test_xes_never_reads_another_file(saved):
    other = saved("private words", "other.txt")
    path = saved(f'<!DOCTYPE log [<!ENTITY x SYSTEM "{other.as_uri()}">]><log>&x;</log>', "a.xes")
    with pytest.raises(LogError, match="never resolved") as refusal:
        read_log(path)
    assert "private" not in str(refusal.value)


def test_a_stray_cell_in_a_far_corner_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["time", "event"])
        sheet.write("XFD1048576", "x")
    with pytest.raises(LimitError, match="reaches XFD1048576"):
        read_log(tmp_path / "far.xlsx")
