"""Text from a log stays text on its way out."""

import csv
import io

import pytest

from chronoc.files import replacing

SPEC = "version: 1\nchronicles:\n  one:\n    events: {a: A}\n"


@pytest.mark.parametrize("text", ["=1+1", "+SUM(A1)", "-2+3", "@cmd"])
def test_csv_output_holds_no_formula(saved, cli, text):
    log = saved(f"time,event,sequence\n-1,A,{text}\n2,{text},s\n")
    for command in (["inspect"], ["recognize", saved(SPEC, "a.yaml")]):
        cells = [cell for row in csv.reader(io.StringIO(cli(*command, log, "-f", "csv").out)) for cell in row]
        assert f"'{text}" in cells
        assert text not in cells


def test_control_characters_never_reach_the_terminal(saved, cli):
    code = "\x1b]0;title\x07\x9b2J[bold]"
    good = saved(f"time,event,sequence,{code}\n1,{code},s,x\n2,A,{code},x\n")
    bad = saved(f"time,event\n{code},A\n", "bad.csv")
    for run in (cli("inspect", good), cli("recognize", saved(SPEC, "a.yaml"), good), cli("inspect", bad)):
        assert not set("\x1b\x07\x9b") & set(run.out + run.err)
        assert "[bold]" in run.out + run.err


def test_a_failed_or_interrupted_run_leaves_the_output_as_it_was(saved, cli):
    output = saved("old", "out/result.json")
    assert cli("inspect", saved("time,event\nx,A\n"), "-o", output).status == 2
    with pytest.raises(KeyboardInterrupt), replacing(output) as draft:
        draft.write(b"half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in output.parent.iterdir()] == ["old"]
