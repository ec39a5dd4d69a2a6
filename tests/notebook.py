"""Runs a notebook in a real Jupyter kernel, and looks at what a reader would see. It needs the installed package."""

import tempfile

import nbformat
from nbclient import NotebookClient

CELLS = {
    "start": "import arviz, moonbayes, numpy as np",
    "run": 'run = moonbayes.posterior("diabetes", hidden=[2], test=0.1, path="run")\nrun',
    "board": "flat = moonbayes.Predictions(np.zeros((1, len(run.test_points))), noise=1)\nrun.judge(flat=flat)",
    "frame": "run.scoreboard.to_pandas()",
    "figure": 'run.figure("predictions")',
    "loo": "arviz.loo(run.to_arviz())",
    "advice": 'moonbayes.posterior("linear", hidden=[], path="fixed", settings={"likelihood.noise": 3});',
}


def shown(cell, kind):
    return "".join(output.data.get(kind, "") for output in cell.outputs if output.output_type == "execute_result")


def main(folder):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in CELLS.values()])
    NotebookClient(notebook, kernel_name="python3", resources={"metadata": {"path": folder}}).execute()
    cells = dict(zip(CELLS, notebook.cells, strict=True))
    streams = {name: "".join(output.get("text", "") for output in cell.outputs) for name, cell in cells.items()}

    assert [output.output_type for output in cells["run"].outputs].count("display_data") == 1, cells["run"].outputs
    assert "Data: 397 rows" in streams["run"] and " smc " not in streams["run"], streams["run"]
    assert all(word in shown(cells["run"], "text/html") for word in ("noise", "test RMSE", "test log loss"))
    assert all("posterior" in shown(cells[name], "text/html") for name in ("board", "frame"))
    assert "<svg" in shown(cells["figure"], "image/svg+xml") and shown(cells["figure"], "image/png")
    assert "elpd_loo" in shown(cells["loo"], "text/plain")
    assert "`moonbayes.posterior(path=" in streams["advice"] and "--set" not in streams["advice"], streams["advice"]
    print("The notebook shows its results.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
