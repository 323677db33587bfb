"""How large a spec may be. Each limit is far above what people write or `mine` finds."""

MAX_BYTES = 16 * 2**20
"""The size of one file."""
MAX_DEPTH = 32
"""Lists and mappings inside one another."""
MAX_VALUES = 1_000_000
"""The keys and values of one file, with its aliases written out."""
MAX_EVENTS = 256
"""The events of one chronicle."""
MAX_PHRASE = 1_000
"""The characters of a name, a constraint or a comparison."""
MAX_DIGITS = 40
"""The digits of a number on each side of its point, once it is written out."""
