"""The claims in executed notebooks: their table, and their comparison with the shipped ones."""

from pathlib import Path
from typing import Any

import nbformat
import pandas as pd

from uqdyn.core.atomic import write_atomically
from uqdyn.core.paths import NOTEBOOK_PATTERN, ROOT
from uqdyn.experiments.claims import CLAIMS_KEY, COLUMNS, RELATIVE_MARGIN


def read_claims(output_directory: Path) -> list[dict[str, Any]]:
    """Return the claims of the notebooks in `output_directory`: UP-dROM's first, by number."""
    claims = [
        claim | {"notebook": path.stem}
        for path in (output_directory / "notebooks").glob(NOTEBOOK_PATTERN)
        for cell in nbformat.read(path, as_version=4).cells
        for output in cell.get("outputs", [])
        for claim in output.get("metadata", {}).get(CLAIMS_KEY, [])
    ]
    return sorted(claims, key=lambda claim: (claim["paper"] != "updrom", int(claim["id"][1:])))


def write_claim_table(output_directory: Path) -> None:
    """Merge the claims of the notebooks in `output_directory` into its `figures/claims.csv`."""
    table = pd.DataFrame(read_claims(output_directory), columns=COLUMNS.split())
    table = table.astype({"training_steps": "Int64"})
    write_atomically(output_directory / "figures/claims.csv", table.to_csv(index=False).encode())


def compare_with_shipped(output_directory: Path) -> pd.DataFrame:
    """Compare the claims in `output_directory` with the shipped ones, one row per measure.

    `now` is the median over the new seeds, and `low` and `high` bound the shipped seeds.
    `within` is whether `now` lies in that range, with each bound widened by `RELATIVE_MARGIN`.
    """
    shipped_claims = {claim["id"]: claim for claim in read_claims(ROOT)}
    rows = []
    for claim in read_claims(output_directory):
        shipped_claim = shipped_claims[claim["id"]]
        for measure, values in claim["values"].items():
            shipped_values = shipped_claim["values"][measure]
            low, high = min(shipped_values), max(shipped_values)
            lower_bound = low - RELATIVE_MARGIN * abs(low)
            upper_bound = high + RELATIVE_MARGIN * abs(high)
            median = pd.Series(values).median()
            rows.append(
                {
                    "id": claim["id"],
                    "measure": measure,
                    "now": median,
                    "low": low,
                    "high": high,
                    "within": lower_bound <= median <= upper_bound,
                    "same verdict": claim["verdict"] == shipped_claim["verdict"],
                }
            )
    return pd.DataFrame(rows)
