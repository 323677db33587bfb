"""A function for each command, and the class of its result."""
