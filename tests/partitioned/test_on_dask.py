"""On two worker processes, which listen on loopback only."""

import os
import signal
import socket
from pathlib import Path
from random import Random

import pytest

import chronoc
from chronoc.partitioned import dask_runner, sampling
from tests.partitioned.cases import CHAIN, little_memory, random_case, random_frame, written

distributed = pytest.importorskip("distributed")
NETWORK = Path(__file__).parents[2] / "examples" / "network.csv"
LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
}

pytestmark = pytest.mark.xdist_group("dask")


@pytest.fixture(scope="module")
def client():
    cluster = distributed.LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK)
    with cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def means(client):
    return {"scheduler": client, "memory": little_memory(Random(0))}


@pytest.mark.parametrize(
    ("select", "dates"),
    [("disjoint", "whole"), ("disjoint", "nanoseconds"), ("all", "decimal"), ("first", "milliseconds")],
)
def test_recognize(select, dates, client, same, tmp_path):
    random = Random(select + dates)
    spec, log = random_case(random, tmp_path, dates, sequences="ssst")
    same(
        {"scheduler": client, "memory": little_memory(random)}, "recognize", spec, log, select=select, per="a"
    )


def test_diagnose_tighten_and_episodes(means, same, tmp_path):
    random = Random(1)
    log = written(random_frame(random, sequences="sssstuv", types="AABBCCD"), tmp_path, random)
    assert "chain" in same(means, "diagnose", CHAIN, log, timeline=True).states.values()
    assert same(means, "tighten", CHAIN, log, per="a")["chain"].tightened.optimal
    assert len(same(means, "episodes", log, 4, min_count=8)) > 4


def test_mine(client):
    options = {"sequence": "router", "top": 2}
    assert (
        chronoc.mine(NETWORK, scheduler=client, **options).to_dict()
        == chronoc.mine(NETWORK, **options).to_dict()
    )


def test_mine_says_that_it_sampled(client, monkeypatch, caplog):
    monkeypatch.setattr(sampling, "MOST_ROWS", 2_000)
    mined = chronoc.mine(NETWORK, sequence="router", top=1, scheduler=client, memory="2MB")
    [(name, finding)] = mined.findings.items()
    assert "searched a sample of" in caplog.text
    assert finding.count == chronoc.recognize(mined.spec, NETWORK)[name].count


def test_command_with_a_relative_path(client, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written(random_frame(Random(2), types="ABC"), Path("logs"), Random(2))
    Path("chain.yaml").write_text(chronoc.dump(chronoc.load(CHAIN)))
    arguments = "recognize", "chain.yaml", "logs", "--format", "jsonl"
    run = cli(*arguments, "--scheduler", client.scheduler.address)
    assert run.out == cli(*arguments).out != ""
    assert "partition" in run.err


def test_a_bad_row_is_named_as_on_one_machine(means, tmp_path):
    (log := tmp_path / "log.csv").write_text("time,event\n" + "1,A\n" * 300 + "soon,B\n" + "2,A\n" * 300)
    with pytest.raises(chronoc.LogError, match=r'log.csv:302: cannot read the date "soon"'):
        chronoc.recognize(CHAIN, log, **means)


def test_another_version_is_refused(client, cli, tmp_path):
    (installed := tmp_path / "chronoc-0.0.1.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: chronoc\nVersion: 0.0.1\n")
    worker = min(client.nthreads())
    client.run(exec, f"import sys; sys.path.insert(0, {str(tmp_path)!r})", workers=[worker])
    run = cli("episodes", NETWORK, "--window", "5s", "--top", 3, "--scheduler", client.scheduler.address)
    (installed / "METADATA").unlink()
    installed.rmdir()
    assert run.status == 2
    assert f"the worker {worker} has chronoc 0.0.1" in run.err


def test_an_unreachable_scheduler_is_an_error(cli, monkeypatch):
    monkeypatch.setattr(dask_runner, "CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        run = cli("episodes", NETWORK, "--window", "5s", "--top", 3, "--scheduler", address)
    assert run.status == 2
    assert f"cannot reach a Dask scheduler at {address}" in run.err


@pytest.mark.parametrize(
    ("command", "answer", "options"),
    [
        ("recognize", "ChunkReport", {"spec": CHAIN}),
        ("recognize", "PartitionResult", {"spec": CHAIN}),
        ("episodes", "EpisodeCounts", {"window": 4, "min_count": 20, "max_size": 2}),
    ],
)
def test_a_worker_killed_in_mid_run_changes_nothing(
    command, answer, options, means, same, tmp_path, monkeypatch
):
    """The worker that holds most of the log dies at the first `answer`: in reading, or in later work."""
    random, run, client = Random(3), dask_runner.DaskRunner.run, means["scheduler"]
    log = written(random_frame(random, 200, "ssssstuv", "AABBCCD"), tmp_path, random)
    client.wait_for_workers(2)
    processes, killed = client.run(os.getpid), []

    def run_and_kill(runner, tasks):
        for done in run(runner, tasks):
            if type(done.answer).__name__ == answer and not killed:
                held = client.has_what()
                killed.append(max(held, key=lambda worker: len(held[worker])))
                os.kill(processes[killed[0]], signal.SIGKILL)
            yield done

    monkeypatch.setattr(dask_runner.DaskRunner, "run", run_and_kill)
    assert same(means, command, log=log, **options).to_frame().height > 5
    assert killed[0] not in client.nthreads()
