from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from chronoc import SpecError, dump, load, loads

WHOLE = Path(__file__).with_name("whole.yaml")

awkward = st.sampled_from(
    ["on", "NO", "null", "~", "007", "1e3", "1:30", "a: b", "a #b", "<<", "- x", "a ", "2024-01-01"]
)
texts = awkward | st.text(min_size=1, max_size=8).filter(str.strip)


def test_the_whole_language_comes_back():
    spec = load(WHOLE)
    assert loads(dump(spec)) == spec
    assert "      - hot -> halt in (0s, 1min]\n" in dump(spec)


@settings(max_examples=60)
@given(texts, texts, texts)
@example("<<", "on", "007")
def test_any_text_comes_back_in_any_yaml_reader(name, type, value):
    event = {"type": type, "where": {name: {"in": [value], "not": type}}}
    row = {"type": type, "time": 1, "cell": value}
    body = {"description": value, "events": {"a": event}, "same": [value], "examples": {"match": [[row]]}}
    spec = load({"chronicles": {name: body}})
    assert loads(dump(spec)) == spec
    assert load(yaml.safe_load(dump(spec))) == spec


def test_a_result_that_holds_chronicles_is_written_as_they_are():
    assert dump(SimpleNamespace(spec=load(WHOLE))) == dump(load(WHOLE))
    with pytest.raises(SpecError, match="is not a spec"):
        dump(WHOLE)
