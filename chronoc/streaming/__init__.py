"""Recognition in a log that arrives piece by piece."""
