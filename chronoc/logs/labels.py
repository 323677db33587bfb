"""The former name of `categorical.py`."""

from chronoc.logs.categorical import *  # noqa: F403
from chronoc.logs.categorical import Categorical as Labels  # noqa: F401
from chronoc.logs.categorical import categorical_of as labels_of  # noqa: F401
