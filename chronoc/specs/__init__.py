"""YAML and CRS, to and from the model."""
