"""A question asked through `Engine.map` covers each row once, in memory and in partitions."""

from functools import partial
from random import Random

import pytest

import chronoc
from chronoc.partitioned.engine import MemoryEngine, Resources, open_engine
from chronoc.recognition.query import RecognitionQuery
from tests.partitioned.cases import CHAIN, random_frame, written


def matched_rows(chronicle, recognizer):
    return recognizer.log.row_numbers(recognizer.each(chronicle, "a").positions[0]).tolist()


@pytest.fixture
def log(tmp_path):
    return written(random_frame(Random(1), sequences="s", types="ABC"), tmp_path, Random(1))


def test_the_answers_of_partitions_add_up_to_the_answer_in_memory(log):
    [chronicle] = chronoc.load(CHAIN).chronicles.values()
    question = partial(matched_rows, chronicle)
    with open_engine(log, None, {}, Resources(), ()) as engine:
        assert isinstance(engine, MemoryEngine)
        [expected] = engine.map(question, [chronicle], closed=False)
    with open_engine(log, None, {}, Resources(memory=10_000), ()) as engine:
        answers = list(engine.map(question, [chronicle], closed=False))
    assert expected and len(answers) > 1
    assert sorted(row for answer in answers for row in answer) == sorted(expected)


def test_a_later_call_cannot_need_wider_margins(log):
    def lasting(within):
        spec = {"chronicles": {"pair": {"events": {"a": "A", "b": "B"}, "within": within}}}
        return RecognitionQuery(list(chronoc.load(spec).chronicles.values()))

    with open_engine(log, None, {}, Resources(memory=10_000), ()) as engine:
        assert engine.recognize(lasting(2))["pair"].count >= engine.recognize(lasting(1))["pair"].count > 0
        with pytest.raises(RuntimeError, match="this call needs"):
            engine.recognize(lasting(9))
