"""Consistency of the committed files: dependency lists, notebooks, claims and sizes."""

import json
import re
import tomllib

import pandas as pd
import pytest

from uqdyn.core.paths import ROOT
from uqdyn.experiments import runner
from uqdyn.experiments.claim_tables import read_claims
from uqdyn.experiments.published import PAPERS
from uqdyn.experiments.updrom.wake_jobs import Wake

NOTEBOOK_PATHS = sorted(ROOT.glob("notebooks/*.ipynb"))


def parse_version(text):
    return [int(part) for part in text.split(".")]


def measure_megabytes(*directories):
    paths = [path for directory in directories for path in (ROOT / directory).rglob("*.*")]
    return sum(path.stat().st_size for path in paths) / 1e6


def test_pyproject_conda_and_constraints_dependencies_agree():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    requirements = project["dependencies"] + project["optional-dependencies"]["dev"]
    min_versions = dict(requirement.split(">=") for requirement in requirements)

    conda_text = (ROOT / "environment.yml").read_text()
    conda_text = re.sub("-base|-core", "", conda_text).replace("pytorch-cpu", "torch")
    conda_min_versions = dict(re.findall(r"- ([\w-]+)>=(.+)", conda_text))
    assert conda_min_versions.pop("python") == project["requires-python"].removeprefix(">=")
    assert conda_min_versions == min_versions

    pinned_versions = dict(re.findall(r"([\w-]+)==(.+)", (ROOT / "constraints.txt").read_text()))
    for name, min_version in min_versions.items():
        assert parse_version(pinned_versions[name]) >= parse_version(min_version)


def test_training_uses_even_snapshots_and_testing_odd_snapshots():
    wake = Wake(90, duration=0.6)
    assert wake.simulate_training_run().time.values == pytest.approx([0, 0.2, 0.4, 0.6])
    assert wake.simulate_test_run().time.values == pytest.approx([0.1, 0.3, 0.5])


@pytest.mark.parametrize("path", NOTEBOOK_PATHS, ids=lambda path: path.stem)
def test_committed_notebook_was_executed_with_default_settings(path):
    notebook = json.loads(path.read_bytes())
    assert notebook["metadata"]["uqdyn"].items() <= runner.DEFAULT_SETTINGS.items()
    assert all(cell["execution_count"] for cell in notebook["cells"] if cell["cell_type"] == "code")
    assert "ipykernel_" not in str(notebook)


def test_claim_table_matches_notebook_verdicts():
    table = pd.read_csv(ROOT / "figures/claims.csv")
    assert list(table.id) == [claim_id for claims in PAPERS.values() for claim_id in claims]
    assert list(table.verdict) == [claim["verdict"] for claim in read_claims(ROOT)]


def test_committed_files_are_below_size_limits():
    assert measure_megabytes("data/results") < 40
    assert measure_megabytes("notebooks", "figures") < 25
