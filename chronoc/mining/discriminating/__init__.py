"""Chronicles that tell classes of sequences apart."""
