"""The example that ships with the package."""

import os
from importlib.resources import files
from pathlib import Path

from chronoc.errors import OptionError
from chronoc.files import replacing


def example(folder: str | os.PathLike[str] = ".") -> list[Path]:
    """Write a simulated router log and the chronicles of its incidents, and return their paths.

    They are `examples/network.csv` and `specs/network.yaml` under `folder`, as the manual has them.
    A file that is there already and differs is never overwritten.
    """
    names = ("examples/network.csv", "specs/network.yaml")
    contents = {Path(folder, name): files("chronoc_example").joinpath(name).read_bytes() for name in names}
    for path, content in contents.items():
        if path.exists() and path.read_bytes() != content:
            raise OptionError(f"{path} exists, and is not the example. Name another folder.")
    for path, content in contents.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(content)
    return list(contents)
