"""Names for learnt templates and for their slots."""

import re
from collections.abc import Iterator, Mapping, Sequence

from chronoc.model.templates import SLOT, UNKNOWN

_ADDRESS = re.compile(
    r"/?(?:[0-9]{1,3}\.){3}[0-9]{1,3}$|(?=.*::|(?:.*:){7})[0-9A-Fa-f:]+$"
    r"|(?:[\w-]+\.)+(?:com|net|org|edu|gov|io|local|internal)$|(?:[a-z0-9-]+\.){2,}[a-z]{2}$"
)
_MAC = re.compile(r"(?:[0-9A-Fa-f]{2}:){5}[0-9A-Fa-f]{2}$")
_PREFIXED_ID = re.compile(r"([A-Za-z]{2,})[_-]+(?=[a-f]*[0-9])[\w-]+$")
_HEX_ID = re.compile(r"[0-9A-Fa-f]{8}(?:-?[0-9A-Fa-f]{4}){2,}[0-9A-Fa-f-]*$")
_ONE_WORD = re.compile(r"[\w#@.:/-]+$")
_USER = re.compile(r"(?i)(?:\buser(?:name)?|\blogin|\b(?:password|publickey|failures?|failed) for)$")
_THINGS = (
    "account batch block cart client connection container customer device instance interface invoice"
    " item job order partition payment pod process queue request server session shard task thread"
    " ticket transaction txn upload volume worker"
)
_THING = re.compile(rf"(?i)(?<![a-z])({'|'.join(_THINGS.split())})(?:[ _-]?id)?$")
_ID_KEY = re.compile(r"(?:\b([A-Za-z_]+?)(?:[_-](?i:id)|I[dD])|\b(?i:(id|pid|sid|uuid)))$")
_FILLERS = (
    "a an the of for to from in on at by with is are was were be been has have had and or as its this that"
)
_SMALL_WORDS = frozenset(_FILLERS.split())
_FAILURES = ("failed", "failure", "failures", "refused", "denied")
_MAX_WORDS, _MAX_NAME = 3, 32


def slot_name(before: str, values: Sequence[str], after: Sequence[str]) -> str:
    """The name of a slot that holds an address, an id or a user, and otherwise "".

    `before` is the template so far, and `after` has the next token if there is one.

    >>> slot_name("Deleting ", ["blk_17"], []), slot_name("order #", ["17"], [])
    ('blk', 'order')
    """
    cue = before[-60:].rstrip(" =:#'\"[(")

    def mostly(kind: re.Pattern[str]) -> bool:
        return 2 * sum(kind.match(value) is not None for value in values) > len(values)

    if _USER.search(cue) and mostly(_ONE_WORD) and not mostly(_ADDRESS):
        return "user"
    if mostly(_MAC):
        return "mac"
    if mostly(_ADDRESS) or (cue.endswith("host") and mostly(_ONE_WORD)):
        return "address"
    prefixes = {found and found[1].lower() for found in map(_PREFIXED_ID.match, values)}
    if len(prefixes) == 1 and (prefix := prefixes.pop()):
        return prefix
    if not mostly(_ONE_WORD) or mostly(re.compile(r"[0-9]+\.[0-9]+$")):
        return ""
    if thing := _THING.search(cue):
        return thing[1].lower()
    if key := _ID_KEY.search(cue):
        return (key[1] or key[2]).lower()
    if mostly(_HEX_ID):
        noun = re.search(r"[A-Za-z]{3,}$", cue)
        return noun[0].lower() if noun and not re.search("(?:ed|ing|for|from|with)$", noun[0]) else "id"
    is_login = re.match(r"(?i)log(?:ged|s)|signed", "".join(after)) is not None
    return "user" if is_login else ""


def type_names(templates: Sequence[str], known: Mapping[str, str]) -> Iterator[str]:
    """A new name for each template, from its first words, and a word that tells it from any namesake.

    >>> list(type_names(["Job <job> failed", "Failed password for <*>", "Failed password for bad <*>"], {}))
    ['job_failed', 'failed_password', 'failed_password_bad']
    """
    holders = {UNKNOWN: set[str](), **{name: set(_words(text)[0]) for name, text in known.items()}}
    for template in templates:
        words, size = _words(template)
        name = "_".join(words[:size])[:_MAX_NAME].strip("_") or "message"
        for _ in range(2):
            others = (word for word in words[size:] if word not in holders[name])
            if name in holders and (word := next(others, None)):
                name = f"{name}_{word[:_MAX_NAME]}"
        if name in holders and len(lacking := holders[name] - set(words)) == 1 and name != UNKNOWN:
            name = f"{name}_no_{lacking.pop()}"
        base, number = name, 1
        while name in holders:
            number += 1
            name = f"{base}_{number}"
        holders[name] = set(words)
        yield name


def _words(template: str) -> tuple[list[str], int]:
    """The words of a template that may go in its name, the best first, and how many of them to use."""
    text = SLOT.sub("\0", template)
    # A tag such as `pam_unix(sshd:auth):` or `[instance: <id>]` says less than the words after it.
    tag = re.match(r"(?:\[[^\]]*\]:? ?|\S+: )(?=(?:.*?[A-Za-z]{2,}\b){2})", text)
    start = tag.end() if tag else 0
    clauses = [_words_in(clause) for clause in re.split(r"[\0;,(\[]|[:.] | - ", text[start:])]
    size = 0
    for clause in clauses:
        size += len(clause) if size < 2 else 0
    words = [word for clause in clauses for word in clause] + _words_in(text[:start])
    size = min(size, _MAX_WORDS + ("not" in words[:_MAX_WORDS]))
    while size > 1 and len("_".join(words[:size])) > _MAX_NAME:
        size -= 1
    # What happened belongs in the name, as in `payment_order_failed`.
    outcomes = [word for word in words[size:] if word in _FAILURES] + [
        word for word in words[size : size + 1] if word.endswith("ed")
    ]
    if outcomes and not any(word in _FAILURES or word.endswith("ed") for word in words[:size]):
        return [*words[:size], outcomes[0], *(word for word in words[size:] if word != outcomes[0])], size + 1
    return words, size


def _words_in(text: str) -> list[str]:
    text = re.sub(r"(?:\w+\.)+(?=\w)", "", text.replace("an't", "annot").replace("n't", " not"))
    words = re.findall(r"[^\W\d]\w*", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", text))
    return [
        word for word in (word.lower().strip("_") for word in words) if word[1:] and word not in _SMALL_WORDS
    ]
