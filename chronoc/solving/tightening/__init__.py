"""The narrowest bounds that keep one match in each sequence, or for each row of an event."""
