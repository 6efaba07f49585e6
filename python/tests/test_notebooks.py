import os
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"
# Under CI this cell goes first, and makes every study small.
SMALL = """
import requeue_sim

def small(study):
    def call(*arguments, set={}, **options):
        return study(*arguments, set={**set, "horizon": "2d", "warmup": "6h"}, **{**options, "replications": 4})
    return call

for name in ("run", "tune", "plan"):
    setattr(requeue_sim, name, small(getattr(requeue_sim, name)))
"""


@pytest.mark.parametrize("name", ["tune-a-timeout", "plan-capacity", "compare-scoring"])
def test_it_runs_and_draws_charts(name: str, tmp_path: Path) -> None:
    notebook = nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4)
    if os.environ.get("CI"):
        notebook.cells.insert(0, nbformat.v4.new_code_cell(SMALL))
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": str(tmp_path)}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) >= 2
