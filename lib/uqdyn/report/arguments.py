"""Translation between the command line of `uqdyn rom` or `uqdyn forecast` and `create_report`."""

import argparse
import re
import sys
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from uqdyn.experiments.execution import NotebookError, RunError
from uqdyn.report.command import create_report

MAX_LISTED_FILE_COUNT = 3
# Options that name an input file, and options that a saved model fixes.
PATH_OPTIONS = ("model", "future", "parameters")
TRAINING_OPTIONS = ("window", "inputs", "weights")


def run_report_command(arguments: argparse.Namespace, reader_keywords: Collection[str]) -> None:
    """Run `uqdyn rom` or `uqdyn forecast`, and print the paths of its outputs.

    Args:
        arguments: The parsed command line, whose `files` are absolute paths.
        reader_keywords: The names in `arguments` that are keywords of the command's file reader.

    Raises:
        OSError: An input is missing, or an output can't be written.
        RunError: The options conflict, an input is invalid, or the notebook failed.
    """
    parameters = {
        name: value
        for name, value in vars(arguments).items()
        if name not in ("command", "out", *reader_keywords)
    }
    option_paths = [parameters[name] for name in PATH_OPTIONS if parameters.get(name)]
    input_paths = [Path(name) for name in arguments.files + option_paths]
    for path in input_paths:
        path.stat()  # raises FileNotFoundError before a kernel starts
    for name in TRAINING_OPTIONS:
        if arguments.model and parameters.get(name):
            raise RunError(f"--{name} can't be combined with --model: a saved model keeps its own.")
    parameters["options"] = _collect_reader_options(arguments, reader_keywords)
    try:
        paths = create_report(arguments.command, parameters, Path(arguments.out), input_paths)
    except NotebookError as error:
        raise RunError(_format_notebook_error(error.reason, arguments, input_paths)) from error
    print(*paths, sep="\n")


def _collect_reader_options(
    arguments: argparse.Namespace, keywords: Collection[str]
) -> dict[str, Any]:
    """Return the keywords for `read_table` or `read_snapshots` that `arguments` sets."""
    options = {
        name: value
        for name, value in vars(arguments).items()
        if name in keywords and value is not None
    }
    if "na_values" in options:
        options["na_values"] = _split_na_values(options["na_values"], options.get("decimal"))
    if options.get("sheet", "").isdecimal():
        options["sheet"] = _resolve_sheet(options["sheet"], arguments.files[0])
    return options


def _split_na_values(texts: Sequence[str], decimal: str | None) -> list[str]:
    """Return the comma-separated markers in `texts`, the values of each --na-values."""
    for text in texts:
        if decimal == "," and re.search(r"\d,\d", text):
            raise RunError(
                f"--na-values {text} is ambiguous with a decimal comma. Write a fraction with a "
                "point, and repeat --na-values for several numbers."
            )
    markers = ",".join(texts).split(",")
    return [marker.strip() for marker in markers if marker.strip()]


def _resolve_sheet(digits: str, workbook_path: str) -> str | int:
    """Return `digits` if a sheet of the workbook has that name, and otherwise the index."""
    from python_calamine import CalamineError, CalamineWorkbook

    index = int(digits)
    try:
        sheet_names = CalamineWorkbook.from_path(workbook_path).sheet_names
    except CalamineError:
        return index  # `read_table` reports an invalid workbook
    if digits in sheet_names:
        return digits
    if index < len(sheet_names):
        print(f"--sheet {index} is {sheet_names[index]!r}; indices start at 0.", file=sys.stderr)
    return index


def _format_notebook_error(
    reason: str, arguments: argparse.Namespace, input_paths: Sequence[Path]
) -> str:
    """Return the library's message `reason` with flags for its keywords, and with a file name."""
    for keyword in vars(arguments).keys() - {"command", "files"}:
        flag = f"--{keyword.replace('_', '-')}"
        reason = reason.replace(f"`{keyword}`", flag).replace(f"`{keyword}=[]`", f'{flag} ""')
        reason = re.sub(rf"`{keyword}=\[?([^`]*?)\]?`", rf"{flag} \1", reason)
    if any(str(path) in reason for path in input_paths):
        return reason
    listed_files = ", ".join(arguments.files[:MAX_LISTED_FILE_COUNT])
    if len(arguments.files) > MAX_LISTED_FILE_COUNT:
        listed_files += f" and {len(arguments.files) - MAX_LISTED_FILE_COUNT:,} more"
    return f"{listed_files}: {reason}"
