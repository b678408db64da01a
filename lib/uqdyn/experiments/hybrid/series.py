"""The data of the hybrid paper's experiments: the DSMTS file, or its simulated stand-in."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

import pandas as pd

from uqdyn.core.serialization import declare_stored_keys
from uqdyn.io.dsmts import read_dsmts
from uqdyn.papers.hybrid.perturbations import find_high_variance_rows
from uqdyn.papers.hybrid.windows import DataSplits, Windows
from uqdyn.systems.dsmts import simulate_dsmts

STAND_IN = "stand-in, revision 1"
# The history length and the horizon in rows, from the paper's Table 1.
HISTORY_LENGTH = 600
HORIZON = 300


@declare_stored_keys(row_count="rows", scored_window_count="scored_windows", content_id="content")
@dataclass(frozen=True)
class SeriesSource:
    """Identifies the series in a job's key, and loads it.

    Attributes:
        row_count: The number of rows, from the start of the series.
        scored_window_count: The maximum number of windows on which a score is computed.
        content_id: `STAND_IN`, or the SHA-256 digest of the values in those rows of the file.
        path: The file's path, or "" for the stand-in. It isn't part of a job's key.
    """

    row_count: int
    scored_window_count: int
    content_id: str = STAND_IN
    path: str = field(default="", compare=False)

    @classmethod
    def from_path(cls, path: str, rows: int, scored_windows: int) -> "SeriesSource":
        """Return the source for the DSMTS file at `path`, or for the stand-in if `path` is ""."""
        if not path:
            return cls(rows, scored_windows)
        return cls(rows, scored_windows, _compute_digest(read_dsmts(Path(path), rows)), path)

    @property
    def is_real(self) -> bool:
        return self.content_id != STAND_IN

    @property
    def name(self) -> str:
        """The data label of figures, tables and verdicts."""
        return f"DSMTS file {self.content_id[:8]}" if self.is_real else "simulated DSMTS stand-in"

    def load_table(self) -> pd.DataFrame:
        """Return the series in physical units. Raise ValueError if the file's values changed."""
        if not self.is_real:
            return simulate_dsmts(self.row_count)
        table = read_dsmts(Path(self.path), self.row_count)
        digest = _compute_digest(table)
        if digest != self.content_id:
            raise ValueError(
                f"{self.path} has changed since this run began: its digest is {digest[:8]}, "
                f"expected {self.content_id[:8]}. Restart the run."
            )
        return table

    def load_splits(self, *, withhold: bool = False) -> DataSplits:
        """Return the splits. `withhold` drops the training windows with high-variance rows."""
        splits = _load_cached_splits(self)
        if not withhold:
            return splits
        high_variance_rows = find_high_variance_rows(splits, splits.training.series)
        return replace(splits, training=splits.training.exclude_rows(high_variance_rows))

    def select_scored_windows(self, windows: Windows) -> Windows:
        """Return the evenly spaced subset of `windows` on which scores are computed."""
        return windows.select_evenly_spaced(self.scored_window_count)


@lru_cache(maxsize=1)
def _load_cached_splits(series: SeriesSource) -> DataSplits:
    return DataSplits.from_values(
        series.load_table().to_numpy(), window=HISTORY_LENGTH, horizon=HORIZON
    )


def _compute_digest(table: pd.DataFrame) -> str:
    return hashlib.sha256(table.to_numpy("<f8").tobytes()).hexdigest()
