"""The command `uqdyn figures`: running the selected notebooks and printing their verdicts."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from joblib import cpu_count

from uqdyn.core.paths import IN_CLONE, ROOT
from uqdyn.experiments import claim_tables, runner
from uqdyn.experiments.execution import RunError
from uqdyn.experiments.profiles import PROFILES


def run_figures_command(arguments: argparse.Namespace) -> None:
    """Run `uqdyn figures`, and print the verdicts of the notebooks that it executed."""
    sources = runner.select_notebooks(arguments.notebooks)
    settings = {
        name: getattr(arguments, name) or default
        for name, default in runner.DEFAULT_SETTINGS.items()
    }
    dsmts_digest = _check_dsmts_file(arguments.dsmts, arguments.profile) if arguments.dsmts else ""
    if arguments.out:
        output_directory = Path(arguments.out).resolve()
    else:
        output_directory = runner.get_default_output_directory(settings, dsmts_digest)
    runner.run_notebooks(sources, settings, output_directory, arguments.scheduler)

    executed_names = {path.stem for path in sources}
    all_claims = claim_tables.read_claims(output_directory)
    claims = [claim for claim in all_claims if claim["notebook"] in executed_names]
    _print_verdicts(claims, arguments.profile)
    is_replication = arguments.retrain and arguments.profile == "standard" and not arguments.dsmts
    if is_replication and claims and IN_CLONE and output_directory != ROOT:
        print("\nAgainst the shipped seeds:")
        print(claim_tables.compare_with_shipped(output_directory).to_string())
    print(f"\nFigures, tables and claims.csv are in {output_directory / 'figures'}")


def _check_dsmts_file(path: str, profile: str) -> str:
    """Validate the real DSMTS file `path`, print the training time, and return its digest."""
    # These import torch, which the command's own process otherwise doesn't need.
    from uqdyn.experiments.hybrid.comparison import estimate_training_minutes
    from uqdyn.experiments.hybrid.series import SeriesSource

    try:
        series = SeriesSource.from_path(path, PROFILES[profile].series_row_count, 0)
    except ValueError as error:
        raise RunError(error) from error
    core_count = cpu_count()
    minutes = estimate_training_minutes() / core_count
    print(
        f"Training on the first {series.row_count:,} rows of {series.path} takes about "
        f"{minutes:.0f} minutes on {core_count} cores at the standard profile. You can interrupt "
        "it: the same command resumes.",
        file=sys.stderr,
    )
    return series.content_id


def _print_verdicts(claims: Sequence[dict[str, Any]], profile: str) -> None:
    """Print one line per claim, grouped by the data that it was evaluated on."""
    for data_name in dict.fromkeys(claim["data"] for claim in claims):
        print(f"\nData: {data_name} ({profile} profile)")
        for claim in claims:
            if claim["data"] == data_name:
                print(f"{claim['id']:4} {claim['verdict']:15} {claim['claim']}")
