"""Learning templates from messages.

1. Messages that differ only in words with digits have one *shape*. Later steps see one example of each.
2. `masking` hides what is variable on its face. Examples that are then alike form a group.
3. Groups that differ in one word are merged, if that word takes many values.
4. Each group is written as a template, and `naming` names it and its slots.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl

from chronoc.logs.templates.masking import VARIABLE, masked
from chronoc.logs.templates.matching import blocks, fit, shape_hashes
from chronoc.logs.templates.naming import slot_name, type_names
from chronoc.model.templates import SLOT

MAX_TEMPLATES = 2_000
"""The most templates that are learnt at once. The commonest are kept."""
_MAX_SHAPES, _MAX_CHARACTERS = 20_000, 2_000_000
"""How many shapes one round of learning looks at, and how much text."""
_ROUNDS = 3
_MAX_LENGTH = 600
"""A template ends with a slot after this many characters."""
_MANY_VALUES = 5
"""A word that takes this many values is a variable."""
_MAX_PAIRS = 300_000
_EXAMPLES = 30

_RUN = rf"(?:/(?={VARIABLE}))?{VARIABLE}(?:[ ,:;/.|-]*{VARIABLE}| ?\({VARIABLE}?\)| ?\[{VARIABLE}?\])*"
"""Variables that follow one another count as one, so that lists of any length are alike."""
_TOKEN = re.compile(rf"{_RUN}|[\w$@%+~#*-]+(?:[./\\]+[\w$@%+~#*-]+)*|\S")
_STATE = re.compile(
    r"(?i)(?:up|down|on|off|ok|not?|start|stop|open|close|begin|end|done|success(?:ful)?"
    r"|fail(?:ure)?|error|timeout|complete|lost|ready|(?:in)?active|(?:un)?available|unknown|invalid"
    r"|get|put|post|delete|patch|head|failed|started|stopped|denied|refused)$"
)
"""Words that say what happened, and so tell types apart however many there are."""
_PARTICIPLE = re.compile("(?i)[a-z]{2,}(?:ed|ing)$")
_BEFORE_NAME = {"user", "username", "account", "login", "customer", "host"}

Key = tuple[str, ...]


@dataclass
class _Example:
    """A message's `text` with its variables masked, their `values`, and where each token is in `text`."""

    text: str
    values: list[str]
    spans: list[tuple[int, int]]


@dataclass
class _Group:
    rows: int
    examples: list[_Example]


def commonest_shapes(messages: pl.DataFrame) -> pl.DataFrame:
    """The first message of each of the commonest shapes, with the sum of its `rows`.

    `messages` has the `first_lines` as `text`, and `rows`. Shapes are kept apart by any other columns.
    """
    hashes = [shape_hashes(data, len(block)) for block, data in blocks(messages["text"])]
    shapes = (
        messages.drop("text")
        .with_columns(hash=np.concatenate([np.zeros(0, np.int64), *hashes]))
        .with_row_index()
        .group_by(pl.exclude("index", "rows"))
        .agg(pl.min("index"), pl.sum("rows"))
        .sort("rows", "index", descending=[True, False])
        .head(_ROUNDS * _MAX_SHAPES)
    )
    return messages[shapes["index"]].with_columns(shapes["rows"])


def learn(shapes: pl.DataFrame, known: Mapping[str, str] = {}, taken: Collection[str] = ()) -> dict[str, str]:
    """The `known` templates by name, and new ones for the `commonest_shapes`. No new slot's name is `taken`.

    >>> texts = [f"Failed password for {user} from 192.0.2.1 port 22" for user in ("root", "ann")]
    >>> learn(pl.DataFrame({"text": texts, "rows": 1}))
    {'failed_password': 'Failed password for <user> from <address> port <*>'}
    """
    new: list[str] = []
    left = shapes
    for _ in range(_ROUNDS):
        texts = _shortened(left["text"].head(_MAX_SHAPES))
        groups = _merged(_grouped(zip(texts, left["rows"], strict=False)))
        # A template with no word would fit any text.
        keys = sorted((key for key in groups if any(map(_is_word, key))), key=lambda key: -groups[key].rows)
        written = _without_special_cases([_written(key, groups[key], taken) for key in keys[:MAX_TEMPLATES]])
        new = list(dict.fromkeys([*new, *written]))[:MAX_TEMPLATES]
        left = left.slice(len(texts))
        left = left.filter(fit(left["text"], new, with_slots=False).templates < 0)
        if left.is_empty() or len(new) == MAX_TEMPLATES:
            break
    # A template is of no use if more specific ones take all of its messages.
    used = np.unique(fit(shapes["text"], new, with_slots=False).templates)
    new = [new[number] for number in used if number >= 0]
    return {**known, **dict(zip(type_names(new, known), new, strict=True))}


def _shortened(texts: pl.Series) -> pl.Series:
    """As many of the texts as one round looks at. A long one ends in a variable."""
    cut = texts.str.head(_MAX_LENGTH).str.replace(r"\S{0,100}$", "") + VARIABLE
    texts = cut.zip_with(texts.str.len_chars() > _MAX_LENGTH, texts)
    return texts.filter(texts.str.len_bytes().cum_sum() <= _MAX_CHARACTERS)


def _grouped(shapes: Iterable[tuple[str, int]]) -> dict[Key, _Group]:
    groups: dict[Key, _Group] = {}
    for message, rows in shapes:
        text, values = masked(message)
        tokens = list(_TOKEN.finditer(text))
        key = tuple(VARIABLE if VARIABLE in token[0] else token[0] for token in tokens)
        _add(groups, key, _Group(rows, [_Example(text, values, [token.span() for token in tokens])]))
    return groups


def _add(groups: dict[Key, _Group], key: Key, group: _Group) -> None:
    if (own := groups.setdefault(key, group)) is not group:
        own.rows += group.rows
        own.examples += group.examples


def _is_word(token: str) -> bool:
    return any(map(str.isalpha, token))


def _merged(groups: dict[Key, _Group]) -> dict[Key, _Group]:
    """Merge groups that differ in one word, and then in two, until none do."""
    # Words that are values in one template, such as users, are likely to be values in another.
    known = {value for group in groups.values() for one in group.examples for value in one.values}
    for width in (1, 1, 2, 1, 1):
        targets: dict[Key, Key] = {}
        for (key, places), alike in sorted(_alike(groups, width).items(), key=lambda pair: -len(pair[1])):
            members = _without_states([one for one in alike if one not in targets], places)
            if len(members) > 1 and all(_varies(key, place, members, width, known) for place in places):
                targets |= dict.fromkeys(members, key)
                known.update(one[place] for one in members for place in places)
        merged: dict[Key, _Group] = {}
        for key, group in groups.items():
            _add(merged, targets.get(key, key), group)
        groups = merged
    return groups


def _alike(keys: Collection[Key], width: int) -> dict[tuple[Key, tuple[int, ...]], list[Key]]:
    """The sets of several keys that are equal but for `width` places, by what they have in common."""
    sets: dict[tuple[int, tuple[int, ...]], list[Key]] = defaultdict(list)
    if width > 1 and sum(len(key) ** 2 for key in keys) > 2 * _MAX_PAIRS:
        return {}
    for key in keys:
        free = [place for place, token in enumerate(key) if token == VARIABLE or _is_word(token)]
        for places in combinations(free, width):
            sets[hash(_with_variables(key, places)), places].append(key)
    return {(_with_variables(own[0], places), places): own for (_, places), own in sets.items() if own[1:]}


def _with_variables(key: Key, places: Sequence[int]) -> Key:
    for place in places:
        key = (*key[:place], VARIABLE, *key[place + 1 :])
    return key


def _without_states(keys: Sequence[Key], places: Sequence[int]) -> list[Key]:
    """The keys that have no state at these places. Among many names, `billing` and `fred` are names too."""

    def without(kind: re.Pattern[str], own: Sequence[Key]) -> list[Key]:
        return [
            key
            for key in own
            if not any(kind.match(key[at]) and _word_before(key, at) not in _BEFORE_NAME for at in places)
        ]

    names = without(_PARTICIPLE, others := without(_STATE, keys))
    return others if len(others) >= _MANY_VALUES and 3 * len(names) >= 2 * len(keys) else names


def _word_before(key: Key, place: int) -> str:
    return next((token.lower() for token in reversed(key[max(place - 3, 0) : place]) if _is_word(token)), "")


def _varies(key: Key, place: int, members: Sequence[Key], width: int, known: set[str]) -> bool:
    """Whether the word at `place`, in which the `members` differ, is a variable of the template `key`."""
    values, words = {one[place] for one in members}, sum(map(_is_word, key))
    follows_name = _word_before(key, place) in _BEFORE_NAME
    if words < 2 * width or len(values) < 2:
        # One word is enough for a template such as `user=<user>`, or `Deleting <*>` of very many things.
        return words >= width and place > 0 and len(values) >= (2 if follows_name else 4 * _MANY_VALUES)
    if place == 0:
        return len(values) > _MANY_VALUES
    is_quoted = key[place - 1] in "'\"" and key[place + 1 : place + 2] == (key[place - 1],)
    has_cue = follows_name or is_quoted or values <= known or (VARIABLE in values and width == 1)
    if sum(value.isupper() for value in values) > len(values) / 2 and VARIABLE not in values:
        return follows_name or len(values) >= 3 * _MANY_VALUES  # Capitals usually name a state.
    return has_cue or len(values) >= (3 if key[place - 1] == "=" else _MANY_VALUES)


def _written(key: Key, group: _Group, taken: Collection[str]) -> str:
    """The template of a group, which fits every one of its examples."""
    examples, template = group.examples, ""
    names: list[str] = []
    for place, token in enumerate(key):
        gaps = {one.spans[place][0] - one.spans[place - 1][1] for one in examples} if place else {0}
        if len(gaps) > 1:  # A slot can hold the space that only some examples have.
            template += "" if VARIABLE in key[place - 1 : place + 1] else "<*>"
        else:
            template += " " * gaps.pop()
        if token != VARIABLE:
            template += token
            continue
        layouts = {one.text[slice(*one.spans[place])] for one in examples}
        layout = layouts.pop() if len(layouts) == 1 else VARIABLE
        is_whole = layout == VARIABLE or layout.count(VARIABLE) > 4
        cells = [_cells(one, place, is_whole) for one in examples[:_EXAMPLES]]
        template += "" if is_whole else layout.partition(VARIABLE)[0]
        for number, after in enumerate([""] if is_whole else layout.split(VARIABLE)[1:]):
            name = slot_name(template, [own[number] for own in cells], key[place + 1 : place + 2])
            name = f"{name}_{names.count(name) + 1}" if name and name in names else name
            names.append(name.rstrip("0123456789").removesuffix("_"))
            template += f"<{name if name and name.replace('_', '') not in taken else '*'}>{after}"
    return re.sub(r"(<\w+>|<\*>)(?:<\w+>|<\*>)+", "<*>", template)


def _without_special_cases(templates: Sequence[str]) -> Iterator[str]:
    """Drop a template if an earlier one has a slot in place of its `LOCAL(<*>)`, and is otherwise equal."""
    seen = set()
    for template in templates:
        plain = re.sub(_RUN, VARIABLE, SLOT.sub(VARIABLE, template))
        words = re.finditer(rf"[^\s=,;]*{VARIABLE}(?:[^\s=,;]*[^\s=,;:.])?", plain)
        if not any(
            plain[: word.start()] + VARIABLE + plain[word.end() :] in seen for word in words if word[0][1:]
        ):
            yield template
            seen.add(plain)


def _cells(example: _Example, place: int, is_whole: bool) -> list[str]:
    """The values of the variables in one token of an example, or the whole token as it was written."""
    start, end = example.spans[place]
    first, token = example.text.count(VARIABLE, 0, start), example.text[start:end]
    values = example.values[first : first + token.count(VARIABLE)]
    if not is_whole:
        return values
    return ["".join(map("".join, zip(token.split(VARIABLE), [*values, ""], strict=True)))]
