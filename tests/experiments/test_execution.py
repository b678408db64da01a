"""Execution of one notebook."""

import json
import os
import sys

import nbformat
from nbformat.v4 import new_code_cell, new_notebook

from uqdyn.experiments.execution import execute_notebook, read_parameter_names

SPECIAL_TEXT = "run{1} {out} 5%s $HOME 'a' \"b\" \\n Δ温"


def test_kernel_gets_current_interpreter_environment_and_literal_paths(tmp_path, monkeypatch):
    other_kernel = tmp_path / "jupyter/kernels/python3/kernel.json"
    other_kernel.parent.mkdir(parents=True)
    other_kernel.write_text(json.dumps({"argv": ["false"], "display_name": "other"}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
    monkeypatch.setenv("MPLBACKEND", "pdf")
    code = (
        "import json, os, sys\n"
        "print(json.dumps([sys.executable, text, os.environ['ADDED'], os.environ['MPLBACKEND']]))"
    )
    notebook = new_notebook(
        cells=[new_code_cell("text = ''", metadata={"tags": ["parameters"]}), new_code_cell(code)],
        metadata={"kernelspec": {"name": "python3", "language": "python", "display_name": "3"}},
    )
    directory = tmp_path / SPECIAL_TEXT
    directory.mkdir()
    source = directory / "source.ipynb"
    debug_path = directory / "debug.ipynb"
    nbformat.write(notebook, source)
    original_environment = dict(os.environ)

    assert read_parameter_names(source) == {"text"}
    executed = execute_notebook(source, {"text": SPECIAL_TEXT}, debug_path, {"ADDED": "$HOME"})
    *values, backend = json.loads(executed.cells[1].outputs[0].text)
    assert values == [sys.executable, SPECIAL_TEXT, "$HOME"]
    assert "inline" in backend
    assert debug_path.exists()
    assert dict(os.environ) == original_environment
