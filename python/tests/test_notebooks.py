import os
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[2]
# Under CI this cell goes first, and makes every study small. The service's scenario lasts only hours as it is.
SMALL = """
import requeue_sim

def small(study):
    def call(scenario, *arguments, set={}, **options):
        short = {} if scenario == "morning-peak" else {"horizon": "2d", "warmup": "6h"}
        return study(scenario, *arguments, set={**set, **short}, **{**options, "replications": 4})
    return call

for name in ("run", "tune", "plan", "quota"):
    setattr(requeue_sim, name, small(getattr(requeue_sim, name)))
"""


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_it_runs_and_draws_charts(path: Path, tmp_path: Path) -> None:
    notebook = nbformat.read(path, as_version=4)
    if os.environ.get("CI"):
        notebook.cells.insert(0, nbformat.v4.new_code_cell(SMALL))
    (tmp_path / "notebooks").mkdir()
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": str(tmp_path / "notebooks")}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) >= 2
