"""The files that a log's names stand for, each with the work of reading it."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import polars as pl

from chronoc.cluster.hearing import Note, held_back, say_once
from chronoc.cluster.places import is_in_a_store
from chronoc.cluster.runners import Done, Runner, Task
from chronoc.cluster.stretches import Stretch
from chronoc.errors import LogError
from chronoc.jit import even_slices
from chronoc.logs.settings import Settings
from chronoc.logs.sources import natural_order, paths_of

_FILES_FOR_A_TASK = 100


def files_on(runner: Runner, names: Sequence[str], settings: Settings) -> list[Stretch]:
    """Workers list the files, which this machine need not see, unless they are named from its own folders."""
    if all(is_in_a_store(name) or Path(name).is_absolute() for name in names):
        [((files, said), _)] = runner.run([Task(partial(_listed, names))])
    else:
        files, said = _listed(names).answer
    say_once([said])
    groups = even_slices(len(files), -(-len(files) // _FILES_FOR_A_TASK))
    measured = runner.run(Task(partial(_measured, files[group], settings)) for group in groups)
    return [file for done in measured for file in done.answer]


def _listed(names: Sequence[str]) -> Done[tuple[list[Stretch], list[Note]]]:
    first: dict[str, Stretch] = {}
    with held_back() as said:
        for file in (file for name in names for file in _files_named(name)):
            first.setdefault(file.location, file)  # Two globs may overlap.
    return Done((list(first.values()), said))


def _measured(files: Sequence[Stretch], settings: Settings) -> Done[list[Stretch]]:
    return Done([file.measured(settings) for file in files])


def _files_named(name: str) -> list[Stretch]:
    if not is_in_a_store(name):
        return [Stretch(str(path), str(path.resolve())) for path in paths_of(name)]
    try:
        rows = pl.scan_parquet(name, hive_partitioning=False, include_file_paths="\0", extra_columns="ignore")
        found = rows.group_by("\0").len().collect(engine="streaming").rows()
    except (pl.exceptions.PolarsError, OSError) as error:
        raise LogError(f"cannot read Parquet from {name}: {str(error).splitlines()[0]}") from None
    if not found:
        raise LogError(f"{name} holds no row. Name Parquet files, as in s3://BUCKET/alarms/*.parquet.")
    scheme = name.partition("://")[0]
    sizes = {path if is_in_a_store(path) else f"{scheme}://{path}": size for path, size in found}
    return [Stretch(one, one, end=sizes[one], is_in_a_store=True) for one in sorted(sizes, key=natural_order)]
