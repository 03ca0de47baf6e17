import os
from pathlib import Path

import nbformat
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]


def test_the_teaching_notebook_runs_in_a_kernel(tiny_folder, tmp_path):
    notebook = nbformat.read(ROOT / "notebooks" / "class.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    variables = {"VLMCD_MODEL": str(tiny_folder), "PYTHONPATH": str(ROOT), "IPYTHONDIR": str(tmp_path)}
    NotebookClient(notebook, timeout=300).execute(cwd=tmp_path, env={**os.environ, **variables})
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = [output.data for output in outputs if output.output_type == "execute_result"]
    assert len(shown) == 6 and all("text/html" in data for data in shown[:-1])
    assert "blindfold" in shown[3]["text/html"] and "image/png" in shown[-1]
    assert (tmp_path / "my-view.pdf").read_bytes().startswith(b"%PDF")
