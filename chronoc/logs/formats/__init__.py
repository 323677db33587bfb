"""One reader for each format, from bytes to a raw table."""
