"""Every notebook through `uqdyn figures`. In its own file, so that one worker starts it first."""

import pandas as pd
import pytest

from tests.experiments.helpers import run_figures
from uqdyn.core.paths import ROOT
from uqdyn.experiments import claim_tables
from uqdyn.experiments.claims import COLUMNS
from uqdyn.experiments.published import PAPERS


def read_files(root, *directories):
    paths = [path for directory in directories for path in (root / directory).rglob("*.*")]
    return {path.relative_to(root): path.read_bytes() for path in paths}


def test_smoke_retraining_runs_all_notebooks_without_modifying_clone(tmp_path):
    tracked_files = read_files(ROOT, "notebooks", "figures", "data/results")
    process = run_figures(0, 1, 2, 3, "--profile", "smoke", "--retrain", "--out", tmp_path)
    assert process.returncode == 0, process.stderr
    assert read_files(ROOT, "notebooks", "figures", "data/results") == tracked_files
    assert read_files(tmp_path, "figures").keys() == read_files(ROOT, "figures").keys()

    claims = pd.read_csv(tmp_path / "figures/claims.csv")
    assert list(claims) == COLUMNS.split()
    assert list(claims.id) == [name for paper in PAPERS.values() for name in paper]
    assert set(claims.profile) == {"smoke"}
    for table in (tmp_path / "figures/hybrid").glob("*.csv"):
        source = pd.read_csv(table).data[0]
        assert "stand-in" in source or source in ("none", "the paper's tables")

    compared = claim_tables.compare_with_shipped(tmp_path).set_index("id")
    assert compared.within["H15"].all()
    assert not compared.within["H1"]  # the smoke series has far fewer windows


@pytest.mark.slow
def test_standard_run_gives_committed_verdicts(tmp_path):
    process = run_figures(0, 1, 2, 3, "--out", tmp_path)
    assert process.returncode == 0, process.stderr
    assert read_files(tmp_path, "figures").keys() == read_files(ROOT, "figures").keys()
    actual, expected = (
        pd.read_csv(root / "figures/claims.csv", index_col="id").verdict.to_dict()
        for root in (tmp_path, ROOT)
    )
    assert actual == expected
