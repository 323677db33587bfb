"""The log option `where`, from a mapping or from texts such as `case:Age >= 70`."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from chronoc.errors import OptionError, SpecError
from chronoc.model import Condition
from chronoc.specs import phrases
from chronoc.specs.fields import Problems
from chronoc.specs.nodes import Node, from_python
from chronoc.specs.selectors import read_conditions
from chronoc.text import quoted

_FILTER = re.compile(r"\s*([^=!<>]*[^=!<>\s])\s*(==|!=|<=|>=|<|>|=)\s*([^=<>\s].*?)\s*", re.DOTALL)
_TEST_OF = {"==": "in", "=": "in", "!=": "not", "<": "below", "<=": "max", ">": "above", ">=": "min"}


def filter_mapping(where: Mapping[str, Any] | str | Iterable[str]) -> dict[str, Any]:
    """The option as a spec writes it, with text for every value.

    >>> filter_mapping(["case:Age >= 70", "case:Age < 80", "ward != 'A 1'"])
    {'case:Age': {'min': '70', 'below': '80'}, 'ward': {'not': ['A 1']}}
    """
    try:
        if not isinstance(where, Mapping):
            where = _merged([where] if isinstance(where, str) else where)
        return plain_tree(from_python(where, "--where"))  # type: ignore[no-any-return]
    except (SpecError, TypeError) as error:
        raise OptionError(f"--where: {error}") from None


def _merged(texts: Iterable[str]) -> dict[str, dict[str, Any]]:
    merged: dict[str, dict[str, Any]] = {}
    for text in texts:
        if not (parts := _FILTER.fullmatch(str(text))):
            raise SpecError(f"{quoted(text)} is not ATTRIBUTE OP VALUE, such as 'severity >= 3'.")
        attribute, test = parts[1], _TEST_OF[parts[2]]
        value = re.sub(r"""^(['"])(.*)\1$""", r"\2", parts[3])
        tests = merged.setdefault(attribute, {})
        if test == "not":
            tests[test] = [*tests.get(test, ()), value]
        elif test != "in":
            stricter = max if test in ("min", "above") else min
            tests[test] = stricter(tests.get(test, value), value, key=phrases.number)
        elif tests.setdefault(test, value) != value:
            raise SpecError(
                f"no row has both {quoted(tests[test])} and {quoted(value)} as its {quoted(attribute)}."
                " To keep either, list them in the spec's `log.where`."
            )
    return merged


def plain_tree(node: Node) -> Any:
    """The mappings, lists and texts of a tree, without their lines."""
    if isinstance(node.value, dict):
        return {key: plain_tree(item) for key, item in node.value.items()}
    return [plain_tree(item) for item in node.value] if isinstance(node.value, list) else node.value


def filter_conditions(where: Mapping[str, Any]) -> tuple[Condition, ...]:
    """The conditions that a row must meet to be kept."""
    problems = Problems("--where")
    conditions = problems.attempt(lambda node: read_conditions(node, problems), from_python(where, "--where"))
    if problems.found:
        raise OptionError(problems.report())
    return conditions or ()
