"""The states that a spec's matches support, for each sequence and over time."""
