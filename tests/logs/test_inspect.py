import json

import chronoc


def test_figures():
    rows = [(date, "A", "s") for date in range(5)] + [(1000, "B", "s"), (1000, "A", "s"), (1000, "B", "t")]
    found = chronoc.inspect(rows).to_dict()
    assert (found["events"], found["sequences"], found["equal_dates"], found["last"]) == (8, 2, 2, 1000)
    assert found["bursts"] == {"gap": 10, "count": 1, "events": 5, "largest": 5}
    assert [(row["type"], row["events"], row["sequences"]) for row in found["types"]] == [
        ("A", 6, 1),
        ("B", 2, 2),
    ]


def test_a_file_on_another_clock_stands_out(saved, cli):
    for name, hour in (("a", 10), ("b", 10), ("c", 17)):
        path = saved(f"when,event\n2024-01-01 {hour}:00,A\n2024-01-01 {hour}:30,B\n", f"logs/{name}.csv")
    run = cli("inspect", path.parent, "--time", "when")
    assert [
        line[:5] for line in run.out.splitlines() if "7h after the others: another time zone?" in line
    ] == ["c.csv"]
    assert f"Next: chronoc mine {path.parent} --time when -o mined.yaml" in run.out


def test_files_that_follow_one_another_do_not(saved):
    paths = [saved(f"time,event\n{day}0,A\n{day}9,B\n", f"{day}.csv") for day in range(1, 6)]
    assert [bool(file["apart"]) for file in chronoc.inspect(paths).to_dict()["files"]] == [False] * 5


def test_an_empty_log_and_a_bad_one(saved, cli):
    empty = saved("time,event\n")
    assert "0 events" in cli("inspect", empty).out
    assert json.loads(cli("inspect", empty, "--format", "json").out)["first"] is None
    bad = cli("inspect", saved("time,event\n1,A\nx,B\n"))
    assert (bad.status, bad.out) == (2, "")
    assert 'log.csv:3: cannot read the date "x"' in bad.err


def test_the_next_command_parts_the_log_as_the_note_suggests(saved):
    path = saved("time,event,router\n1,A,r1\n")
    assert chronoc.inspect(path).next == f"chronoc mine {path} --sequence router -o mined.yaml"
    assert "router" not in chronoc.inspect(path, sequence="none").next
