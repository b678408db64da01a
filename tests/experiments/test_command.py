"""The `uqdyn` command and its notebook runner."""

import io
import os
import sys
import threading

import pandas as pd
import pytest

import uqdyn
from tests.experiments.helpers import run_figures
from uqdyn.cli import main
from uqdyn.core.paths import ROOT
from uqdyn.experiments import runner
from uqdyn.experiments.environment import SCHEDULER_VARIABLE
from uqdyn.experiments.execution import RunError
from uqdyn.experiments.profiles import PROFILES


def test_dsmts_option_trains_on_file(tmp_path):
    path = tmp_path / "my data.csv"
    uqdyn.simulate_dsmts(PROFILES["smoke"].series_row_count + 5, seed=1).to_csv(path)
    process = run_figures("12", "--profile", "smoke", "--dsmts", path, "--out", tmp_path)
    assert process.returncode == 0, process.stderr
    assert process.stderr.index("minutes") < process.stderr.index("12_baselines")
    claims = pd.read_csv(tmp_path / "figures/claims.csv", index_col="id")
    assert claims.data.str.startswith("DSMTS file").all()
    assert claims.verdict["H2"] != "not testable"

    settings = runner.DEFAULT_SETTINGS | {"dsmts": str(path)}
    digest = claims.data["H2"].split()[-1]
    assert runner.get_default_output_directory(settings, digest).name.endswith(digest)


@pytest.mark.parametrize("change", [{"seed": 1}, {"profile": "paper"}, {"retrain": True}])
def test_only_default_settings_write_to_clone(change):
    assert runner.get_default_output_directory(runner.DEFAULT_SETTINGS) == ROOT
    output_directory = runner.get_default_output_directory(runner.DEFAULT_SETTINGS | change)
    assert output_directory.parent == ROOT / "build"


def test_missing_result_error_names_retrain_option(tmp_path):
    process = run_figures("07", "--seed", 50, "--out", tmp_path)
    assert process.returncode == 1
    assert "--retrain" in process.stderr
    assert "minutes" in process.stderr
    assert not (tmp_path / "notebooks").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["99"], "No notebook starts with '99'"),
        (["--dsmts", "absent.csv"], "absent.csv"),
        (["--dsmts", str(ROOT / "figures/claims.csv")], "lacks the columns"),
    ],
)
def test_invalid_arguments_exit_with_message(arguments, message, capsys, tmp_path):
    assert main(["figures", *arguments, "--out", str(tmp_path)]) == 1
    assert message in capsys.readouterr().err


def test_retraining_runs_two_queues_concurrently_then_summary(monkeypatch, tmp_path):
    both_started = threading.Barrier(2, timeout=60)
    finished = []

    def run_notebook(source, *arguments):
        if source.stem.startswith(("03", "11")):
            both_started.wait()
        finished.append(source.stem[:2])

    monkeypatch.setattr(runner, "_run_notebook", run_notebook)
    sources = runner.select_notebooks(["03", "04", "11", "12", "21", "00"])
    runner.run_notebooks(sources, runner.DEFAULT_SETTINGS | {"retrain": True}, tmp_path)
    assert [name for name in finished if name[0] == "0"] == ["03", "04", "00"]
    assert [name for name in finished if name[0] != "0"] == ["11", "12", "21"]
    assert finished[-1] == "00"


def test_failure_in_one_queue_does_not_wait_for_other(monkeypatch, tmp_path):
    reported = threading.Event()
    finished = []

    def run_notebook(source, *arguments):
        if source.stem.startswith("11"):
            raise RunError("broken")
        reported.wait(60)
        finished.append(source)

    monkeypatch.setattr(runner, "_run_notebook", run_notebook)
    assert main(["figures", "03", "11", "--retrain", "--out", str(tmp_path)]) == 1
    assert not finished
    reported.set()


def test_default_selection_is_paper_notebooks_with_summary_last():
    def select_numbers(*prefixes):
        return [path.stem[:2] for path in runner.select_notebooks(prefixes)]

    assert select_numbers()[-2:] == ["15", "00"]
    assert select_numbers("00", "12", "03") == ["03", "12", "00"]


def test_scheduler_address_reaches_only_kernel(monkeypatch, tmp_path):
    environments = []
    address = "tcp://127.0.0.1:8786"  # never contacted: no notebook runs
    monkeypatch.delenv(SCHEDULER_VARIABLE, raising=False)
    monkeypatch.setattr(runner, "_run_notebook", lambda *values: environments.append(values[-1]))
    assert main(["figures", "02", "--scheduler", address, "--out", str(tmp_path)]) == 0
    assert [environment[SCHEDULER_VARIABLE] for environment in environments] == [address]
    assert SCHEDULER_VARIABLE not in os.environ


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_unencodable_output_is_escaped(encoding, monkeypatch, tmp_path):
    stdout = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    monkeypatch.setattr(sys, "stdout", stdout)
    monkeypatch.setattr(runner, "_run_notebook", lambda *arguments: None)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert main(["figures", "02", "--out=~/Δ"]) == 0
    assert rb"\u0394" in stdout.buffer.getvalue()
    assert (tmp_path / "Δ/figures/claims.csv").exists()
