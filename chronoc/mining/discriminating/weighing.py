"""The estimators still import `softmax` from here."""

from chronoc.diagnosis.scoring import softmax

__all__ = ["softmax"]
