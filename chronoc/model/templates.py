"""The log option `templates`: a column of free text, and the template of each event type."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from chronoc.errors import OptionError
from chronoc.text import quoted

SLOT = re.compile(r"<(\*|[^\W\d]\w*)>")
UNKNOWN = "unknown"
"""The type of text that fits no template."""
TYPE_COLUMN = "template"
"""The column that holds the name of each row's template."""


@dataclass(frozen=True)
class Templates:
    """`types` has the template of each type by name, and is None until they are learnt."""

    column: str
    types: Mapping[str, str] | None = None

    @classmethod
    def of(cls, option: object) -> "Templates":
        """From the name of a column, or from a mapping with `column` and `types`."""
        if not isinstance(option, Mapping):
            return cls(str(option))
        types = option.get("types")
        if option.keys() - {"column", "types"} or not isinstance(types, Mapping | None):
            raise OptionError(
                "templates takes a column, or {column: message, types: {NAME: TEMPLATE}}"
                f", and not {quoted(option)}."
            )
        checked = types and {str(name): checked_template(str(name), text) for name, text in types.items()}
        return cls(str(option.get("column") or "message"), checked)

    def as_option(self) -> Any:
        return self.column if self.types is None else {"column": self.column, "types": dict(self.types)}

    @property
    def slots(self) -> list[str]:
        """The names of the slots, which become attributes."""
        names = SLOT.findall("\n".join((self.types or {}).values()))
        return [name for name in dict.fromkeys(names) if name != "*"]


def template_texts(options: Mapping[str, Any]) -> Mapping[str, str]:
    """The template of each type in these log options. It is empty if they have none."""
    return (Templates.of(options["templates"]).types or {}) if "templates" in options else {}


def checked_template(name: str, template: object) -> str:
    if not isinstance(template, str) or not template.strip() or not name.strip():
        raise OptionError(
            f'template {quoted(name)} needs a name and a text, such as job_done: "job <id> done".'
        )
    slots = [slot for slot in SLOT.findall(template) if slot != "*"]
    for slot in slots:
        if slots.count(slot) > 1 or slot == TYPE_COLUMN:
            raise OptionError(
                f"template {quoted(name)}: the name <{slot}> is taken. Rename it, or write <*>."
            )
    if re.search(SLOT.pattern * 2, template):
        raise OptionError(f"template {quoted(name)} has two slots with nothing between them. Make them one.")
    return template
