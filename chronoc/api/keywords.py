"""The keywords of the public functions, checked as the command line checks its options."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar, get_args

from chronoc.api.result import Result
from chronoc.api.saving import Inputs
from chronoc.errors import OptionError, suggestion

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

_WHOLE_NUMBERS = ("top", "max_size", "min_count", "max_episodes")
_FLAGS_OF_EPISODES = ("in_all", "maximal", "tighten")
_OF_THE_RESULT = {
    "output": " Call the result's save(path).",
    "format": " Call the result's to_dict(), to_frame() or save(path).",
}


def checks_keywords(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Have `None` stand for a keyword's default, and a wrong call raise `OptionError`.

    No output may be one of the call's inputs, now or when its result is saved.
    """
    signature = inspect.signature(function)
    parameters = signature.parameters.values()
    known = [one.name for one in parameters if one.kind is not one.VAR_KEYWORD]
    for rest in (one for one in parameters if one.kind is one.VAR_KEYWORD):
        known += get_args(rest.annotation)[0].__annotations__
    flags = {one.name for one in parameters if one.default is False}.union(_FLAGS_OF_EPISODES)

    def checked_value(name: str, value: Any) -> Any:
        if name not in known:
            hint = _OF_THE_RESULT.get(name) or suggestion(name, known)
            raise OptionError(f'"{name}" is not an option of {function.__name__}.{hint}')
        if name in flags and isinstance(value, str):  # "false" would count as true
            raise OptionError(f'{name} cannot be "{value}". Give True or False.')
        is_whole = name in _WHOLE_NUMBERS and isinstance(value, float) and value.is_integer()
        return int(value) if is_whole else value

    @wraps(function)
    def checked(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        values = {name: checked_value(name, value) for name, value in keywords.items()}
        given: Any = {name: value for name, value in values.items() if value is not None}
        try:
            bound = signature.bind(*arguments, **given).arguments
        except TypeError as error:
            raise OptionError(
                f"{function.__name__}: {error}. Give several specs or logs as a list, and options by name."
            ) from None
        inputs = Inputs.of(function.__name__, bound)
        for output in filter(None, (bound.get("output"), bound.get("report"))):
            inputs.refuse_overwriting(output)
        result = function(*arguments, **given)
        if isinstance(result, Result):
            object.__setattr__(result, "inputs", inputs)  # results are frozen
        return result

    return checked
