"""The public functions and their results, which `chronoc` exports lazily."""
