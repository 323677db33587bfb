"""From declared options to a public function's signature, docstring and checks."""

import inspect
import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any, ParamSpec, TypeVar, get_args

from chronoc.api.result import Result
from chronoc.api.saving import Inputs
from chronoc.errors import OptionError, suggestion, with_keywords
from chronoc.options import Keyword, LogOptions, keywords_of

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

_HINTS = {
    "output": " Call the result's save(path).",
    "format": " Call the result's to_dict(), to_frame() or save(path).",
}
_PARAMETERS_SECTION = re.compile(r"^Parameters\n-+(\n.+)*", re.MULTILINE)


def checks_keywords(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Make a public function of one that ends in `**options: Unpack[SomeKeywords]`.

    Its signature and its docstring list those options. It receives all of them, with the default in place
    of one that is missing or `None`. Log options are the exception: it receives only those that are set,
    because a spec may set the others. A wrong call raises `OptionError`, and so does an output that would
    overwrite an input, now or when the result is saved.
    """
    own_signature, signature = inspect.signature(function), full_signature(function)
    declared = {keyword.name: keyword for keyword in declared_keywords(function)}
    takes_log_options = declared.keys() >= LogOptions.__annotations__.keys()
    defaults = {
        name: keyword.option.default
        for name, keyword in declared.items()
        if not (takes_log_options and name in LogOptions.__annotations__)
    }

    @wraps(function)
    def checked(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        for name in keywords:
            if name not in signature.parameters:
                hint = _HINTS.get(name) or suggestion(name, signature.parameters)
                raise OptionError(f'"{name}" is not an option of {function.__name__}.{hint}')
        given: Any = defaults | _set_values(keywords, declared)
        try:
            bound = own_signature.bind(*arguments, **given).arguments | given
        except TypeError as error:
            raise OptionError(
                f"{function.__name__}: {error}. Give several specs or logs as a list, and options by name."
            ) from None
        inputs = Inputs.of(function.__name__, bound)
        for output in filter(None, (bound.get("output"), bound.get("report"))):
            inputs.refuse_overwriting(output)
        result = function(*arguments, **given)
        if isinstance(result, Result):
            object.__setattr__(result, "inputs", inputs)  # Results are frozen.
        return result

    checked.__signature__ = signature  # type: ignore[attr-defined]
    checked.__doc__ = full_docstring(function.__doc__, list(declared.values()))
    return checked


def _set_values(values: Mapping[str, Any], declared: Mapping[str, Keyword]) -> dict[str, Any]:
    return {
        name: _checked_value(declared[name], value) if name in declared else value
        for name, value in values.items()
        if value is not None
    }


def _checked_value(keyword: Keyword, value: Any) -> Any:
    if keyword.type is bool and isinstance(value, str):  # "false" would count as true.
        raise OptionError(f'{keyword.name} cannot be "{value}". Give True or False.')
    is_whole = keyword.type == int | None and isinstance(value, float) and value.is_integer()
    return int(value) if is_whole else value


def declared_keywords(function: Callable[..., Any]) -> list[Keyword]:
    """The options that a function's `**options: Unpack[...]` stands for."""
    parameters = inspect.signature(function).parameters.values()
    unpacked = [get_args(one.annotation)[0] for one in parameters if one.kind is one.VAR_KEYWORD]
    return keywords_of(unpacked[0]) if unpacked else []


def full_signature(function: Callable[..., Any]) -> inspect.Signature:
    """A function's signature, with each declared option in place of `**options`."""
    signature = inspect.signature(function)
    own = [one for one in signature.parameters.values() if one.kind is not one.VAR_KEYWORD]
    options = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=option.default,
            annotation=hint,
        )
        for name, hint, option in declared_keywords(function)
    ]
    return signature.replace(parameters=[*own, *options])


def full_docstring(docstring: str | None, keywords: Sequence[Keyword]) -> str:
    """A NumPy-style docstring, with an entry for each option at the end of its Parameters section."""
    entries = "".join(map(_entry, keywords))
    return _PARAMETERS_SECTION.sub(lambda section: section[0] + entries, inspect.cleandoc(docstring or ""))


def _entry(keyword: Keyword) -> str:
    option = keyword.option
    default = "optional" if option.default is None else f"default {option.default!r}"
    sentences = [with_keywords(option.help), "It may be a list." * option.repeatable, option.in_python]
    text = textwrap.indent(textwrap.fill(" ".join(filter(None, sentences)), 100), "    ")
    return f"\n{keyword.name} : {default}\n{text}"
