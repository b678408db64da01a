"""Running notebook 30 or 31 on a user's files, and publishing its outputs with an HTML report."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import nbformat
from nbconvert import HTMLExporter

from uqdyn.core.paths import NOTEBOOK_DIRECTORY
from uqdyn.experiments.execution import NotebookError, execute_notebook
from uqdyn.report.output_directory import check_replaceable, create_staging_directory, publish_files

NOTEBOOK_NAMES = {"rom": "30_your_snapshots.ipynb", "forecast": "31_your_time_series.ipynb"}
REPORT_NAME = "report.html"
PAGE_TEMPLATE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><title>uqdyn report</title>
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 16px/1.5 sans-serif; max-width: 62em; margin: 2em auto; padding: 0 1em }
img { max-width: 100% } pre { white-space: pre-wrap } .anchor-link { display: none }
table { border-collapse: collapse; border: 0; margin: 1em 0; font-size: 14px }
td, th { border: 0; border-bottom: 1px solid #ddd; padding: .2em .7em; text-align: right }
</style></head><body>BODY</body></html>
"""


def create_report(
    command: str, parameters: dict[str, Any], output_directory: Path, input_paths: Sequence[Path]
) -> list[Path]:
    """Run the notebook of a command, and return the paths of the files that it publishes.

    Args:
        command: "rom" or "forecast".
        parameters: The notebook's parameters, except `out`.
        output_directory: Receives the model, the forecasts and the report, once all exist.
        input_paths: The files that the notebook reads, which are never removed as stale outputs.

    Raises:
        OSError: An output would replace a read-only file, or one that no command wrote.
        NotebookError: An input is invalid, or the notebook failed.
    """
    check_replaceable(output_directory, _list_expected_outputs(command, parameters))
    source = NOTEBOOK_DIRECTORY / NOTEBOOK_NAMES[command]
    with create_staging_directory(output_directory) as staging_directory:
        notebook = execute_notebook(source, parameters | {"out": str(staging_directory)})
        (staging_directory / REPORT_NAME).write_text(_render_html(notebook), encoding="utf-8")
        return publish_files(staging_directory, output_directory, input_paths)


def _list_expected_outputs(command: str, parameters: dict[str, Any]) -> list[str]:
    """Return the names that `command` may write, so that a conflict is reported before the fit."""
    names = [REPORT_NAME] if parameters["model"] else [REPORT_NAME, "model"]
    if command == "forecast":
        return [*names, "forecast.csv"]
    from uqdyn.report import run_files  # the snapshot readers are slow to import

    try:
        file_groups = run_files.group_files(parameters["files"], parameters["options"])
    except ValueError as error:
        raise NotebookError(NOTEBOOK_NAMES[command], str(error)) from error
    return names + run_files.list_forecast_file_names(len(file_groups))


def _render_html(notebook: nbformat.NotebookNode) -> str:
    """Return the text and outputs of `notebook` as one page, without its example cells."""
    cells = [cell for cell in notebook.cells if "example" not in cell.metadata.get("tags", [])]
    exporter = HTMLExporter(template_name="basic", exclude_input=True, exclude_output_prompt=True)
    body, _ = exporter.from_notebook_node(nbformat.from_dict({**notebook, "cells": cells}))
    return PAGE_TEMPLATE.replace("BODY", body)
