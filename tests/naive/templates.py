"""Fitting text to templates with regular expressions."""

import re

SLOT = r"<(\*|\w+)>"


def fit(text, templates):
    """The index of the most specific template that fits, or -1, and its named slots that are not empty."""

    def specificity(index):
        names = re.findall(SLOT, templates[index])
        return -len(re.sub(SLOT, "", templates[index])), -sum(name != "*" for name in names)

    for index in sorted(range(len(templates)), key=specificity):
        pieces = re.split(SLOT, templates[index])
        if found := re.fullmatch("(.*?)".join(map(re.escape, pieces[::2])), text):
            slots = zip(pieces[1::2], found.groups(), strict=True)
            return index, {name: cell for name, cell in slots if cell and name != "*"}
    return -1, {}
