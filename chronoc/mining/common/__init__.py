"""The longest similar windows of several sequences, and the chronicle that they share."""
