"""In partitions on this machine, cut at random, every command answers as it does in memory."""

from random import Random

import pytest

from tests.cluster.cases import little_memory, random_frame, random_spec, written


@pytest.mark.parametrize("seed", range(12))
def test_recognize(seed, same, tmp_path):
    random = Random(seed)
    log, spec = written(random_frame(random), tmp_path, random), random_spec(random, 4, bounded=seed % 6 > 0)
    options = {"select": ["disjoint", "all", "disjoint", "first"][seed % 4], "closed": random.random() < 0.3}
    options |= random.choice([{}, {}, {"since": 3, "until": 70}, {"only": "s"}])
    options |= random.choice(
        [{}, {"attributes": ["level", "file"]}, {"count": True}, {"sequences": "unmatched"}]
    )
    same({"memory": little_memory(random)}, "recognize", spec, log, per="a", **options)


@pytest.mark.parametrize("seed", range(4))
def test_diagnose(seed, same, tmp_path):
    random = Random(seed)
    frame = random_frame(random)
    log = written(frame.with_columns(truth="c" + (frame["sequence"].hash() % 2).cast(str)), tmp_path, random)
    options = [{}, {"timeline": True, "hold": 2}, {"label": "truth"}, {"label_event": "D"}][seed % 4]
    same({"memory": little_memory(random)}, "diagnose", random_spec(random), log, **options)
