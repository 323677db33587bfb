"""No command and no function destroys an input, a spec's comments, or a file that it fails to write."""

import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest

import chronoc
from chronoc.errors import OptionError
from chronoc.files import refuse_overwriting, replacing, write_text
from chronoc.specs.comments import with_comments

SPEC = """\
# Agreed with the night shift.
log: {since: 0}
chronicles:
  # The main one.
  pair:
    events: {a: A, b: B}  # B is the reply.
    constraints:
      - a -> b in [1, 500]  # A guess.
  other:
    description: "not # a comment"
    events:
      c: C  # Rare.
# The end.
"""
LOG = "time,sequence,event\n1,s1,A\n3,s1,B\n1,s2,A\n4,s2,B\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("logs").mkdir()
    write_text("spec.yaml", SPEC)
    write_text("logs/log.csv", LOG)


@pytest.mark.parametrize("log", ["logs/log.csv", "logs", "logs/*.csv", "**/l*.csv", "soft.csv", "hard.csv"])
@pytest.mark.parametrize("output", ["logs/log.csv", "soft.csv", "hard.csv"])
def test_an_output_never_replaces_the_log(cli, log, output):
    Path("soft.csv").symlink_to("logs/log.csv")
    os.link("logs/log.csv", "hard.csv")
    run = cli("recognize", "spec.yaml", log, "-o", output)
    assert (run.status, "overwrite the log" in run.err) == (2, True)
    with pytest.raises(OptionError, match="overwrite the log"):
        chronoc.recognize("spec.yaml", log).save(output)
    assert Path(output).read_text() == LOG


def test_an_output_never_replaces_standard_input(cli, monkeypatch):
    with Path("logs/log.csv").open() as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        for name in ("-", f"/dev/fd/{stdin.fileno()}"):
            assert cli("recognize", "spec.yaml", name, "-o", "logs/log.csv").status == 2
    assert Path("logs/log.csv").read_text() == LOG


def test_functions_spare_their_inputs():
    write_text("labels.csv", "sequence,label\ns1,x\ns2,y\n")
    with Path("logs/log.csv").open("rb") as file:
        from_open_file = chronoc.inspect(file)
    for call in (
        lambda: from_open_file.save("logs/log.csv"),
        lambda: chronoc.recognize("spec.yaml", chronoc.read_log("logs/log.csv")).save("logs/log.csv"),
        lambda: chronoc.diagnose("spec.yaml", "logs", label="labels.csv").save("labels.csv"),
        lambda: chronoc.convert("spec.yaml", "spec.yaml"),
        lambda: chronoc.check("spec.yaml").save("spec.yaml"),
        lambda: chronoc.show("spec.yaml").save("spec.yaml", "dot"),
    ):
        with pytest.raises(OptionError, match="would overwrite"):
            call()
    assert (Path("spec.yaml").read_text(), Path("logs/log.csv").read_text()) == (SPEC, LOG)


def test_a_followed_glob_or_folder_may_not_pick_up_the_output():
    for logs in ("logs", "logs/*.jsonl", "**/*.jsonl"):
        with pytest.raises(OptionError, match="read as part of the log"):
            refuse_overwriting("logs/alerts.jsonl", logs=logs, followed=True)
    refuse_overwriting("logs/alerts.jsonl", logs=["*.jsonl", "logs/*.csv"], followed=True)


@pytest.mark.parametrize(
    "command",
    [["mine", "apart.csv"], ["common", "apart.csv"], ["convert", "empty.yaml"],
     ["episodes", "apart.csv", "--window", "2", "--min-count", "99"], ["tighten", "empty.yaml", "apart.csv"]],
)  # fmt: skip
def test_an_empty_result_never_replaces_a_spec(cli, command):
    write_text("apart.csv", "time,sequence,event\n1,s1,A\n3,s2,B\n")
    write_text("empty.yaml", "chronicles: {}\n")
    run = cli(*command, "-o", "spec.yaml")
    assert (run.status, "spec.yaml is left as it was" in run.err) == (2, True)
    assert Path("spec.yaml").read_text() == SPEC
    assert [cli(*command, "-o", "new.yaml").status for _ in range(2)] == [0, 0]


def test_tightening_in_place_keeps_comments_settings_and_other_chronicles(cli):
    assert cli("tighten", "spec.yaml", "logs", "--chronicle", "pair", "-o", "spec.yaml").status == 0
    text, spec = Path("spec.yaml").read_text(), chronoc.load("spec.yaml")
    assert text.startswith("# Agreed with the night shift.\n")
    assert "  # The main one.\n  pair:\n    events: {a: A, b: B}  # B is the reply.\n" in text
    assert "- a -> b in [2, 3]  # A guess.\n" in text
    assert text.endswith("    events: {c: C}  # Rare.\n# The end.\n")
    assert (list(spec.chronicles), "since" in spec.log) == (["pair", "other"], True)
    chronoc.tighten("spec.yaml", "logs").save("spec.yaml")
    assert Path("spec.yaml").read_text() == text


def test_extending_in_place_keeps_comments(cli):
    write_text("seed.yaml", "# Mine.\nchronicles: {seed: {events: {a: A, b: B}, within: 5}}  # A start.\n")
    rows = (f"{37 * n + at},s{n},{what}\n" for n in range(40) for at, what in enumerate("ABC"))
    write_text("long.csv", "time,sequence,event\n" + "".join(rows))
    assert cli("mine", "long.csv", "--extend", "seed.yaml", "-o", "seed.yaml").status == 0
    assert all(text in Path("seed.yaml").read_text() for text in ("# Mine.\n", "# A start.\n", ": C"))


def test_standard_output_is_not_appended_to_the_log():
    with Path("logs/log.csv").open("a") as log:
        command = [sys.executable, "-m", "chronoc", "inspect", "logs/log.csv"]
        assert subprocess.run(command, stdout=log, check=False).returncode == 2
    assert Path("logs/log.csv").read_text() == LOG


def test_a_set_of_files_is_not_tightened_into_one_of_them(cli):
    write_text("more.yaml", "chronicles: {more: {events: {a: A}}}")
    assert cli("tighten", ".", "logs", "-o", "spec.yaml").status == 2
    assert Path("spec.yaml").read_text() == SPEC


def test_comments_are_told_from_text_with_a_hash():
    old = "a: |  # one\r\n  text # not\r\nb: 'é #no'  # two\r\ngone: [1,  # three\r\n  2]\r\n"
    assert with_comments("a: x\nb: y\n", old) == "# three\na: x  # one\nb: y  # two\n"


@pytest.mark.parametrize(
    "miner",
    [chronoc.mine, chronoc.common, lambda log, **options: chronoc.episodes(log, 5, min_count=9, **options),
     lambda log, **options: chronoc.rules(log, 5, min_count=9, **options),
     lambda log, **options: chronoc.mine(log, complete=True, min_count=9, **options),
     lambda log, **options: chronoc.mine(log, label="kind", **options)],
)  # fmt: skip
def test_a_mined_spec_reads_its_own_log(miner):
    rows = [
        f"{37 * n + at};r{n};{what};{n % 2}" for n in range(40) for at, what in ((0, "é"), (1 + n % 2, "B"))
    ]
    Path("odd.csv").write_text("\n".join(["x;y;z;kind", *rows, "never;r1;B;1\n"]), encoding="cp850")
    options = {"time": "x", "sequence": "y", "event": "z", "encoding": "cp850", "skip_bad_rows": True}
    miner("odd.csv", **options).save("mined.yaml")
    assert chronoc.load("mined.yaml").log.keys() >= options.keys()
    assert chronoc.recognize("mined.yaml", "odd.csv").to_frame().height >= 20


def test_witnesses_read_back_and_hold_no_formula():
    signed = chronoc.chronicle("signed", {"a": "+ALARM", "b": "=1+1"}, "a -> b in [1, 5]")
    plain = chronoc.chronicle("plain", {"a": "A"})
    paths = chronoc.check([signed, plain]).save_witnesses("witnesses")
    assert {"signed.jsonl", "plain.csv"} <= {path.name for path in paths}
    assert "signed" in chronoc.recognize(signed, "witnesses", closed=True)["signed"].matching


def test_a_private_file_is_private_from_the_start_and_others_keep_their_mode():
    Path("spec.yaml").chmod(0o640)
    write_text("spec.yaml", "shared")
    assert stat.S_IMODE(Path("spec.yaml").stat().st_mode) == 0o640
    with replacing("spec.yaml", private=True) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == 0o600
    assert stat.S_IMODE(Path("spec.yaml").stat().st_mode) == 0o600


def test_an_open_descriptor_is_appended_to():
    with Path("logs/log.csv").open("a") as file:
        write_text(f"/dev/fd/{file.fileno()}", "more")
    assert Path("logs/log.csv").read_text() == LOG + "more"


def test_a_failed_write_names_its_file():
    with pytest.raises(OptionError, match=r"spec\.yaml: No space"), replacing("spec.yaml"):
        raise OSError(28, "No space left on device")
    assert Path("spec.yaml").read_text() == SPEC


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_draft(ending):
    program = f"""
import signal
from chronoc.cli import main, output
signal.signal({ending}, signal.SIG_DFL)
output.write_any = lambda *_: signal.raise_signal({ending})
main()"""
    run = subprocess.run([sys.executable, "-c", program, "inspect", "logs", "-o", "out.csv"], check=False)
    assert run.returncode == 128 + ending
    assert sorted(path.name for path in Path().iterdir()) == ["logs", "spec.yaml"]
