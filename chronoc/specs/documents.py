"""Reading a whole spec from its tree: the settings, the `log` section, the chronicles and `expect`."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from typing import Any, Literal, cast, get_args, get_origin, get_type_hints

from chronoc.errors import OptionError, SpecError
from chronoc.model import Chronicle, Delay, Expectation, LogOptions, Spec
from chronoc.model.delays import SECONDS_IN, seconds_in_unit
from chronoc.model.templates import checked_template
from chronoc.specs import phrases
from chronoc.specs.chronicles import read_chronicle, read_weights
from chronoc.specs.fields import Problems, entries, filled, flag, phrase, text
from chronoc.specs.filters import plain_tree
from chronoc.specs.keys import EXPECTATION_KEYS, SETTING_KEYS, SPEC_KEYS, VERSION, Form
from chronoc.specs.nodes import Node
from chronoc.specs.selectors import read_conditions
from chronoc.text import quoted

_OptionType = Literal["flag", "number", "texts", "text"]


def _option_type(hint: object) -> _OptionType:
    kinds = {get_origin(kind) or kind for kind in get_args(hint) or [hint]}
    if bool in kinds:
        return "flag"
    if Sequence in kinds:
        return "texts"
    return "number" if int in kinds and str not in kinds else "text"


LOG_SHAPES = {key: _option_type(hint) for key, hint in get_type_hints(LogOptions).items()}


def read_spec(root: Node, problems: Problems) -> Spec:
    """The spec in `root`, as far as it can be read. Errors are added to `problems`."""
    if not isinstance(root.value, dict):
        problems.add(root.line, 'this is not a spec. One starts with "version: 1" and has "chronicles".')
        return Spec({})
    fields = problems.fields(root, SPEC_KEYS, "a spec")
    if "chronicles" not in root.value and "expect" not in root.value:
        problems.add(root.line, '"chronicles" is missing. Put each chronicle under that key, by its name.')
    problems.attempt(_version, fields.get("version"))
    log = problems.attempt(partial(_log_options, problems), fields.get("log")) or LogOptions()
    chronicles = problems.attempt(partial(_chronicles, problems, unit_of(log)), fields.get("chronicles"))
    expect = problems.each(partial(_expectation, problems), fields.get("expect"))
    readers: dict[Form, Callable[[Node], Any]] = {
        "resolution": _resolution,
        "name": phrase,
        "weights": read_weights,
    }
    settings = {key: problems.attempt(readers[form], fields.get(key)) for key, form in SETTING_KEYS.items()}
    given: dict[str, Any] = {key: value for key, value in settings.items() if value is not None}
    return Spec(chronicles or {}, log, expect=expect, **given)


def unit_of(log: LogOptions) -> Fraction | None:
    """The number of seconds that a bare 1 means, if the options give a unit."""
    if not (unit := log.get("unit")):
        return None
    if seconds := seconds_in_unit(unit):
        return phrases.within_limit(seconds, unit)
    raise SpecError(
        f"{quoted(unit)} is not a unit. Write {', '.join(reversed(SECONDS_IN))}, or a duration such as 10s."
    )


def _version(node: Node) -> None:
    if text(node) != str(VERSION):
        raise SpecError(
            f"version {quoted(node)} is not known. Write version: {VERSION}, or if a later chronoc wrote"
            " this spec, upgrade."
        )


def _resolution(node: Node) -> Delay:
    resolution = phrases.delay_of(phrase(node))
    if resolution.value <= 0:
        raise SpecError(f"the resolution {quoted(node)} is not above 0. Write one such as 1 or 1ms.")
    return resolution


def _log_options(problems: Problems, node: Node) -> LogOptions:
    fields = problems.fields(node, LOG_SHAPES, '"log"')
    options = {
        key: problems.attempt(partial(_log_option, problems, key), value) for key, value in fields.items()
    }
    return cast(LogOptions, {key: value for key, value in options.items() if value is not None})


def _log_option(problems: Problems, key: str, node: Node) -> Any:
    if key == "where":
        read_conditions(node, problems)
        return plain_tree(node)
    if key == "templates":
        return _templates(problems, node)
    option_type = LOG_SHAPES[key]
    if option_type == "texts" and isinstance(node.value, list):
        return [text(filled(item)) for item in node.value]
    written = text(node)
    if key == "unit":
        unit_of({"unit": written})
    if option_type == "flag":
        return flag(key, node)
    return phrases.whole_number(written) if option_type == "number" else written


def _templates(problems: Problems, node: Node) -> Any:
    if not isinstance(node.value, dict):
        return text(node)
    fields = problems.fields(node, ("column", "types"), '"templates"')
    column = text(fields["column"]) if "column" in fields else "message"
    if "types" not in fields:
        return column

    def template(name: str, written: Node) -> str:
        try:
            return checked_template(name, text(filled(written)))
        except OptionError as error:
            raise SpecError(str(error)) from None

    types = entries(fields["types"], '"types"')
    read = {name: problems.attempt(partial(template, name), written) for name, written in types.items()}
    return {"column": column, "types": {name: one for name, one in read.items() if one}}


def _chronicles(problems: Problems, unit: Fraction | None, node: Node) -> dict[str, Chronicle]:
    chronicles = {}
    for name, body in entries(node, '"chronicles"').items():
        line = node.key_lines.get(name, 0)
        problems.attempt(phrase, Node(name, line))
        problems.context = f"chronicle {quoted(name)}: "
        read = partial(read_chronicle, name, line, unit=unit, problems=problems)
        unread = Chronicle(name, ())  # keep the name, so that `expect` gets no second error about it
        chronicles[name] = problems.attempt(read, Node({}, line) if body.value is None else body) or unread
        problems.context = ""
    return chronicles


def _expectation(problems: Problems, node: Node) -> Expectation | None:
    problems.fields(node, EXPECTATION_KEYS, "an expectation")
    fields = entries(node, "an expectation")
    if len(fields) != 1:
        raise SpecError(f"{quoted(node)} must be one expectation, such as exclusive: [congestion, outage].")
    kind = next((kind for kind in EXPECTATION_KEYS if kind in fields), None)
    if kind is None:
        return None
    names = problems.each(phrase, fields[kind])
    fewest = 1 if kind == "covers" else 2
    if len(set(names)) != len(names) or len(names) < fewest or (kind == "implies" and len(names) > 2):
        needed = {"implies": "two", "covers": "one or more"}.get(kind, "two or more")
        raise SpecError(f"{kind} takes {needed} different chronicles, not {quoted(fields[kind])}.")
    return Expectation(kind, names, problems.source(node.line, f"{kind}: {fields[kind]}"))
