"""The example notebook, in a real kernel."""

import base64
import io
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from PIL import Image

from elver.engine.assess.results import Promotion
from elver.simulation.raw import simulate_raw_files
from elver.simulation.river import simulate_basin

EXAMPLE = Path(__file__).parents[2] / "docs/example.ipynb"


def test_it_goes_from_frames_to_a_map_with_tables_figures_and_progress(tmp_path, monkeypatch):
    for name in ("ELVER_SERVER", "ELVER_REGISTRY"):
        monkeypatch.delenv(name, raising=False)
    simulate_raw_files(simulate_basin()).write(tmp_path / "raw")
    notebook, messages = nbformat.read(EXAMPLE, 4), []
    # However quick the machine, the bar is due.
    hurry = "from elver.report import notebooks; notebooks._SECONDS_BETWEEN_UPDATES = 0"
    notebook.cells.insert(0, nbformat.v4.new_code_cell(hurry))

    class Listening(NotebookClient):
        def process_message(self, message, *rest):
            messages.append(str(message["content"].get("data")))
            return super().process_message(message, *rest)

    Listening(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    nbformat.write(notebook, tmp_path / "executed.ipynb")
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    results = [output.data for output in outputs if output.output_type == "execute_result"]
    version, comparison, evaluation = (result["text/html"] for result in results[:3])
    assert "boosted:1" in version and "influence %" in version and "subcatchment" in version
    assert "<th>smooth:1</th>" in comparison and "<td>auc</td>" in evaluation
    pictures = [Image.open(io.BytesIO(base64.b64decode(own["image/png"]))) for own in results[3:]]
    assert len(pictures) == 4 and all(len(own.getcolors(1 << 24)) > 50 for own in pictures)
    assert any("<progress" in message and "Cross-validating" in message for message in messages)
    assert not any("<progress" in str(output) for output in outputs)


def test_markup_in_a_table_stays_text():
    shown = Promotion.of({"alias": "<b>a", "promoted": True, "reason": "<script>"})._repr_html_()
    assert "&lt;b&gt;a" in shown and "<script>" not in shown
