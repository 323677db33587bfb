"""Each private or unstable API of Numba and Polars that chronoc uses, so that an upgrade fails by name."""

import subprocess
import sys
from io import BytesIO

import numba
import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from numba.core.errors import NumbaError
from polars.io.plugins import register_io_source

from chronoc.jit import _KernelCompiler, _lowered, announcing_compilation, inlined_step, kernel_step
from chronoc.mining.episodes.intrinsics import LANES, add_where_met, popcount


def test_numba_option_nrt_turns_allocation_off():
    assert numba.njit(_nrt=False)(lambda cells: cells[0])(np.ones(1)) == 1
    with pytest.raises((NumbaError, RuntimeError), match="NRT"):
        numba.njit(_nrt=False)(lambda: np.empty(1))()


def test_numba_option_no_cfunc_wrapper():
    double = numba.njit(no_cfunc_wrapper=True)(lambda x: 2 * x)
    assert double(2) == 4
    assert "@cfunc." not in double.inspect_llvm(double.signatures[0])


def test_numba_code_libraries_compile_a_step_once_and_only_inside_its_kernel():
    translations = []

    @numba.extending.overload(marker := lambda: None)
    def _while_translating():
        translations.append(None)
        return lambda: None

    @kernel_step
    def divide(number, by):
        marker()
        return number // by

    @inlined_step
    def halve(number):
        return divide(number, 2)

    run = numba.njit(pipeline_class=_KernelCompiler)(lambda number, by: halve(number) + divide(number, by))
    assert run(12, 3) == run.py_func(12, 3) == 10
    with pytest.raises(ZeroDivisionError):
        run(12, 0)
    step = _lowered(divide, (numba.int64, numba.int64), False)
    assert step.library.get_pointer_to_function(step.fndesc.mangled_name) == 0
    assert len(translations) == 1


def test_numba_leaves_out_a_branch_that_an_argument_of_none_rules_out():
    @kernel_step
    def first(cells):
        return cells[0] if cells is not None and len(cells) else -1

    run = numba.njit(lambda cells: first(cells))
    assert (run(None), run(np.arange(3, 5))) == (-1, 3)


def test_numba_config_default_num_threads():
    assert numba.config.NUMBA_DEFAULT_NUM_THREADS >= 1


def test_numba_core_event_reports_compilation():
    under_way = []

    @numba.extending.overload(marker := lambda: None)
    def _while_compiling():
        under_way.append(compilations.under_way)
        return lambda: None

    with announcing_compilation() as compilations:
        numba.njit(lambda: marker())()
    assert (under_way[0], compilations.under_way) == (1, 0)


def test_numba_core_cgutils_and_llvmlite_ir_in_intrinsics():
    @numba.njit
    def run(totals, table, rows, masks, gains):
        add_where_met(totals, table, rows, masks, gains)
        return popcount(masks[0])

    totals, table = np.zeros(LANES, np.int64), np.arange(LANES).reshape(1, LANES)
    assert run(totals, table, np.array([0]), np.array([5]), np.array([3])) == 2
    assert totals.tolist() == [3 * bool(word & 5) for word in range(LANES)]


def test_polars_register_io_source_feeds_sink_parquet():
    frame, sink = pl.DataFrame({"a": [1]}), BytesIO()
    register_io_source(lambda *_: iter([frame, frame]), schema=frame.schema).sink_parquet(sink)
    assert pl.read_parquet(sink.getvalue())["a"].to_list() == [1, 1]


def test_polars_int128():
    assert pl.Series([2**100], dtype=pl.Int128).item() == 2**100


def test_polars_selectors_enum_list_nested_and_struct():
    frame = pl.DataFrame({"e": pl.Series(["x"], dtype=pl.Enum(["x"])), "l": [[1]], "s": [{"a": 1}]})
    chosen = [frame.select(one).columns for one in (cs.enum(), cs.list(), cs.nested(), cs.struct())]
    assert chosen == [["e"], ["l"], ["l", "s"], ["s"]]


def test_polars_read_lines_and_scan_lines():
    text = b'a,"b\r\n\nc'
    for frame in (pl.read_lines(text), pl.scan_lines(text).collect()):
        assert frame.to_series().to_list() == ['a,"b', "", "c"]


def test_polars_collect_batches():
    batches = pl.LazyFrame({"a": range(5)}).collect_batches(chunk_size=2)
    assert [batch["a"].to_list() for batch in batches] == [[0, 1], [2, 3], [4]]


def test_polars_scan_csv_extra_columns_and_missing_columns():
    schema = dict.fromkeys("ab", pl.String)
    options = {"has_header": False, "schema": schema, "extra_columns": "ignore", "missing_columns": "insert"}
    assert pl.scan_csv(b"1\n", **options).collect().rows() == [("1", None)]
    assert pl.scan_csv(b"1,2,3\n", truncate_ragged_lines=True, **options).collect().rows() == [("1", "2")]


def test_polars_collect_with_the_streaming_engine():
    assert pl.LazyFrame({"a": [1, 2]}).sum().collect(engine="streaming").item() == 3


def test_numba_function_cache_index_key_follows_an_imported_step(tmp_path):
    (tmp_path / "caller.py").write_text(
        "from chronoc.jit import kernel\nfrom shared import step\n"
        "@kernel\ndef run():\n    return step()\n"
        "print(run(), len(run.stats.cache_hits))\n"
    )

    def run_with_a_step_that_returns(value):
        step = f"from chronoc.jit import kernel_step\n@kernel_step\ndef step():\n    return {value}\n"
        (tmp_path / "shared.py").write_text(step)
        return subprocess.check_output([sys.executable, "-B", tmp_path / "caller.py"], text=True).split()

    assert [run_with_a_step_that_returns(value) for value in (1, 1, 2)] == [
        ["1", "0"],
        ["1", "1"],
        ["2", "0"],
    ]


def test_numba_function_cache_load_overload_survives_a_moved_class(tmp_path):
    for name in ("Old", "New"):
        (tmp_path / "caller.py").write_text(
            "import shared\nfrom chronoc.jit import kernel\n"
            f"@kernel\ndef first(pair):\n    return pair.a\nprint(first(shared.{name}(7)))\n"
        )
        shared = f"import collections\n{name} = collections.namedtuple('{name}', 'a')"
        (tmp_path / "shared.py").write_text(shared)
        assert subprocess.check_output([sys.executable, "-B", tmp_path / "caller.py"]).strip() == b"7"
