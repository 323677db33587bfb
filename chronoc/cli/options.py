"""From declared options to a command's flags, and the arguments that commands share."""

import inspect
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from typer import Argument, Option

from chronoc.options import Keyword, flag_of, keywords_of

LOGS_HELP = "Files, folders or globs; - is stdin."

Logs = Annotated[list[str], Argument(metavar="LOG", help=LOGS_HELP)]
SpecFile = Annotated[str, Argument(metavar="SPEC", help="A YAML file of chronicles, or a folder of them.")]
Output = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write to this file.")]
Format = Annotated[
    Literal["table", "json", "jsonl", "csv", "parquet", "yaml"] | None,
    Option("--format", "-f", help="Default: by the ending of -o, or a table. yaml gives a spec."),
]


def with_options(command: Callable[..., None], declarations: Sequence[Any]) -> Callable[..., None]:
    """Give a command a flag for each declared option. Those that are set arrive in its `**options`."""
    declared = {one.name: one for declaration in declarations for one in keywords_of(declaration)}
    own = [one for one in inspect.signature(command).parameters.values() if one.kind is not one.VAR_KEYWORD]
    for_output = [one for one in own if one.name in ("format", "output")]
    first = [one for one in own if one not in for_output]
    parameters = [
        one.replace(kind=one.KEYWORD_ONLY)
        for one in (*first, *map(_parameter, declared.values()), *for_output)
    ]

    def is_set(name: str, value: Any) -> bool:
        keyword = declared.get(name)
        if keyword is None or keyword.option.default is not None:
            return True
        return value is not None and value is not False  # An unset flag must not override the spec.

    @wraps(command)
    def run(**given: Any) -> None:
        command(**{name: value for name, value in given.items() if is_set(name, value)})

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {one.name: one.annotation for one in parameters}
    return run


def _parameter(keyword: Keyword) -> inspect.Parameter:
    option, flag = keyword.option, keyword.flag
    if option.default is True:
        flag += "/" + flag_of(f"no_{keyword.name}")
    flags = filter(None, (flag, option.alias))
    described = Option(*flags, metavar=option.metavar, help=option.help + " Repeatable." * option.repeatable)
    return inspect.Parameter(
        keyword.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=bool(option.default) if keyword.is_switch else option.default,
        annotation=Annotated[_parsed_type(keyword), described],
    )


def _parsed_type(keyword: Keyword) -> Any:
    """Typer parses switches, numbers and choices. Other values reach the function as text."""
    if keyword.is_switch:
        return bool
    if keyword.option.repeatable:
        return list[str] | None
    is_choice = any(get_origin(one) is Literal for one in (keyword.type, *get_args(keyword.type)))
    return keyword.type if is_choice or keyword.type in (int, float, int | None, float | None) else str | None
