import copy
import dataclasses
import inspect
import json
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator

import chronoc
from chronoc.specs import documents, keys

SCHEMA = chronoc.schema()
VALIDATOR = Draft7Validator(SCHEMA)
WHOLE = yaml.safe_load(Path(__file__).with_name("whole.yaml").read_text())


def loader_accepts(spec):
    try:
        chronoc.load(spec)
    except chronoc.SpecError:
        return False
    return True


def paths(value, path=()):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, child in children:
        yield (*path, key)
        yield from paths(child, (*path, key))


def changed(path, change):
    spec = parent = copy.deepcopy(WHOLE)
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1]] = change(parent[path[-1]])
    return spec


def test_the_schema_has_the_loader_s_keys():
    parts = SCHEMA["definitions"]
    for part, names in [
        (SCHEMA, keys.SPEC_KEYS),
        (SCHEMA["properties"]["log"], documents.LOG_SHAPES),
        (parts["expectation"], keys.EXPECTATION_KEYS),
        (parts["chronicle"], keys.CHRONICLE_KEYS),
        (parts["absence"], keys.ABSENT_KEYS),
        (parts["count"], keys.COUNT_KEYS),
        (parts["condition"]["anyOf"][1], keys.CONDITION_KEYS),
    ]:
        assert set(part["properties"]) == set(names)


def test_the_model_and_the_builder_have_every_key():
    fields = {field.name for field in dataclasses.fields(chronoc.Chronicle)}
    assert fields - set(map(keys.field_of, keys.CHRONICLE_KEYS)) == {
        "name",
        "timed",
        "source",
        "within_source",
    }
    assert set(inspect.signature(chronoc.chronicle).parameters) == {"name", *keys.CHRONICLE_KEYS}


def test_the_schema_accepts_what_is_read_and_written():
    Draft7Validator.check_schema(SCHEMA)
    VALIDATOR.validate(WHOLE)
    VALIDATOR.validate(yaml.safe_load(chronoc.dump(chronoc.load(WHOLE))))


@pytest.mark.parametrize(
    "change",
    [
        lambda value: {**value, "stray": {"stray": []}} if isinstance(value, dict) else {"stray": []},
        lambda value: [[[[value]]]],
        lambda value: value[0] if value and isinstance(value, list) else value,
    ],
    ids=["unknown key", "wrong shape", "one value for a list"],
)
def test_the_schema_and_the_loader_agree_on_shapes(change):
    for path in paths(WHOLE):
        spec = changed(path, change)
        assert VALIDATOR.is_valid(spec) == loader_accepts(spec), path


@pytest.mark.parametrize("delay", [5, 0.5, "1e3", "90s", "1h 30min", "<2min", "5m", "soon", "1,5", "s"])
def test_the_schema_and_the_loader_agree_on_delays(delay):
    spec = {"chronicles": {"p": {"events": {"a": "A"}, "within": delay}}}
    assert VALIDATOR.is_valid(spec) == loader_accepts(spec)


def test_the_command_prints_it(cli):
    assert json.loads(cli("schema").out) == SCHEMA


@pytest.mark.parametrize("unit", ["s", "10s", "1.5h", "0s", "-1s", "10", "seconds"])
def test_the_schema_and_the_loader_agree_on_units(unit):
    spec = {"log": {"unit": unit}, "chronicles": {}}
    assert VALIDATOR.is_valid(spec) == loader_accepts(spec)
