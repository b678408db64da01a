"""The `uqdyn` command. The library is imported after parsing, so that --help is fast."""

import argparse
import glob
import io
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

MAX_MESSAGE_LENGTH = 1000
INTERRUPTED_EXIT_CODE = 130  # 128 + SIGINT


def _parse_path(text: str) -> str:
    return str(Path(os.path.expanduser(text)).absolute())


def _parse_names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


# The keywords of `read_table` and `read_snapshots`, with their arguments to `add_argument`.
TABLE_OPTIONS: dict[str, dict[str, Any]] = {
    "time": {"metavar": "COLUMN", "help": 'the column of times, or "" for none'},
    "date_format": {"metavar": "FORMAT", "help": "such as %%d/%%m/%%Y"},
    "timezone": {"metavar": "ZONE", "help": "of dates with no offset, such as Europe/Berlin"},
    "separator": {"metavar": "CHARACTER", "help": 'or "whitespace"'},
    "decimal": {"choices": [".", ","], "metavar": "MARK", "help": "a point or a comma"},
    "skip": {"type": int, "metavar": "N", "help": "lines above the header"},
    "encoding": {"help": "such as latin-1 or utf-16"},
    "sheet": {"help": "a workbook's sheet: its name, or else its index from 0"},
    "na_values": {
        "action": "append",
        "metavar": "A,B",
        "help": 'values that mark missing data, such as -9999, or "" for none; repeatable',
    },
}
SNAPSHOT_OPTIONS: dict[str, dict[str, Any]] = {
    "variables": {"type": _parse_names, "metavar": "A,B", "help": "the fields to model"},
    "time": {"metavar": "NAME", "help": "the dimension or vector of times"},
    "time_axis": {"type": int, "metavar": "N", "help": "the index of the time axis"},
}
READER_OPTIONS = {"rom": SNAPSHOT_OPTIONS, "forecast": TABLE_OPTIONS}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with the arguments `argv`, or the process's, and return its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as for stderr
    arguments = create_parser().parse_args(_join_na_values(sys.argv[1:] if argv is None else argv))
    from uqdyn.experiments.execution import RunError

    try:
        _run_command(arguments)
    except (RunError, OSError) as error:
        print(f"uqdyn: {_shorten_message(str(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(
            "uqdyn: interrupted. The same command resumes from any finished results.",
            file=sys.stderr,
        )
        return INTERRUPTED_EXIT_CODE
    return 0


def _run_command(arguments: argparse.Namespace) -> None:
    if arguments.command == "figures":
        from uqdyn.experiments.figures_command import run_figures_command

        run_figures_command(arguments)
    else:
        from uqdyn.report.arguments import run_report_command

        arguments.files = [path for pattern in arguments.files for path in _expand_glob(pattern)]
        run_report_command(arguments, READER_OPTIONS[arguments.command])


def _expand_glob(pattern: str) -> list[str]:
    """Return the sorted absolute matches of `pattern`, which Windows' shells don't expand.

    An existing path, or a pattern with no match, is returned literally.
    """
    pattern = os.path.expanduser(pattern)
    matches = [] if os.path.exists(pattern) else sorted(glob.glob(pattern, recursive=True))
    return [_parse_path(path) for path in matches or [pattern]]


class _ArgumentParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(_shorten_message(message))


def _shorten_message(message: str) -> str:
    """Return `message`, with its middle omitted if it exceeds `MAX_MESSAGE_LENGTH` characters."""
    if len(message) <= MAX_MESSAGE_LENGTH:
        return message
    kept_length = MAX_MESSAGE_LENGTH // 2
    return f"{message[:kept_length]} [...] {message[-kept_length:]}"


def create_parser() -> argparse.ArgumentParser:
    """Return the parser of the `uqdyn` command and its subcommands."""
    parser = _ArgumentParser(
        prog="uqdyn", description="Forecast dynamical systems, and reproduce two papers' results."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    _add_figures_arguments(
        commands.add_parser("figures", help="run notebooks; write figures, tables, verdicts")
    )

    rom = commands.add_parser("rom", help="fit a model to snapshots; write a forecast and a report")
    rom.add_argument(
        "--parameters", type=_parse_path, metavar="TABLE", help="with a row for each run"
    )
    rom.add_argument("--steps", type=int, metavar="N", help="to forecast after each run")
    rom.add_argument("--weights", metavar="NAME", help="the variable that holds the cells' sizes")
    _add_report_arguments(rom, SNAPSHOT_OPTIONS)

    forecast = commands.add_parser("forecast", help="the same for tables of sensor readings")
    forecast.add_argument("--horizon", type=int, metavar="N", help="rows to forecast")
    forecast.add_argument("--window", type=int, metavar="N", help="rows that a forecast reads")
    forecast.add_argument("--inputs", type=_parse_names, metavar="A,B", help="exogenous channels")
    forecast.add_argument(
        "--future", type=_parse_path, metavar="FILE", help="the inputs' future values"
    )
    _add_report_arguments(forecast, TABLE_OPTIONS)
    return parser


def _add_figures_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "notebooks",
        nargs="*",
        metavar="NOTEBOOK",
        help="such as 03, or 2 for 20 to 23 (default: 00 to 15)",
    )
    parser.add_argument("--profile", choices=["smoke", "standard", "paper"], default="standard")
    parser.add_argument("--seed", type=int, default=0, help="the first of the training seeds")
    parser.add_argument("--retrain", action="store_true", help="ignore the shipped results")
    parser.add_argument(
        "--dsmts",
        type=_parse_path,
        metavar="FILE",
        help="train the hybrid paper's models on the real data.csv, in place of the stand-in",
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="of a Dask cluster to run the jobs")
    parser.add_argument(
        "--out",
        type=_parse_path,
        metavar="DIR",
        help="default: the clone for a run with no other option, or else a directory in build/",
    )


def _add_report_arguments(
    parser: argparse.ArgumentParser, reader_options: dict[str, dict[str, Any]]
) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="or a glob pattern")
    parser.add_argument(
        "--model", type=_parse_path, metavar="SAVED", help="forecast without training"
    )
    parser.add_argument("--out", type=os.path.expanduser, metavar="DIR", required=True)
    group = parser.add_argument_group("where a file is ambiguous")
    for name, settings in reader_options.items():
        group.add_argument(f"--{name.replace('_', '-')}", **settings)


def _join_na_values(argv: Sequence[str]) -> list[str]:
    """Rewrite `--na-values X` as `--na-values=X`: argparse takes -1e30 or -9,-99 for an option."""
    joined: list[str] = []
    for argument in argv:
        is_long_option = re.match("--[a-z]", argument)
        if joined and joined[-1] == "--na-values" and not is_long_option:
            # argparse discards the value "--", but not "--,", which lists the same marker.
            joined[-1] += "=--," if argument == "--" else f"={argument}"
        else:
            joined.append(argument)
    return joined
