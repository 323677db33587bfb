import shutil
from html import escape

import nbformat
from nbclient import NotebookClient

import chronoc
from chronoc.model.episode import Episode


def test_the_notebook_goes_from_a_log_to_a_checked_spec(network, tmp_path):
    shutil.copy(network[1], tmp_path)
    notebook = nbformat.read(network[1].with_name("from_log_to_spec.ipynb"), as_version=4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert {output.output_type for output in outputs} <= {"execute_result", "stream"}
    shown = [
        output.data.get("image/svg+xml") or output.data["text/html"] for output in outputs if "data" in output
    ]
    assert ["<svg" in markup for markup in shown] == [False, True, True, True, True, True, False]
    spec = chronoc.load(tmp_path / "checked.yaml")
    assert set(spec.chronicles) == {"data_loss", "congestion", "lost_connectivity", "interface_change"}


def test_names_stay_text_in_a_notebook(awkward):
    names, spec, rows = awkward
    result = chronoc.recognize(spec, rows, chronicle=names[0])
    for markup in (spec.chronicles[names[0]]._repr_svg_(), result._repr_html_()):
        assert escape(names[0]) in markup
        assert names[0] not in markup


def test_a_large_spec_shows_its_first_few_and_says_so():
    spec = chronoc.load([chronoc.chronicle(f"c{n}", {"a": "A"}) for n in range(50)])
    assert "44 more chronicles not drawn" in spec._repr_svg_()


def test_an_episode_is_drawn():
    assert ">FIRST<" in Episode.serial("FIRST", "SECOND")._repr_svg_()
