"""What Jupyter displays."""

from chronoc.views.pictures.rendering import MOST_DISPLAYED, result_html

__all__ = ["MOST_DISPLAYED", "result_html"]
