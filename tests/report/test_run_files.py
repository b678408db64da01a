"""Grouping the files of `uqdyn rom` into runs."""

import numpy as np

import uqdyn
from tests.factories import make_wave_run
from uqdyn.report import run_files

RUN = make_wave_run(1.5, 20)


def test_single_step_files_are_grouped_by_run(tmp_path):
    files = {
        directory: [tmp_path / directory / f"step_{index}.npz" for index in range(3)]
        for directory in ("slow", "fast")
    }
    for paths in files.values():
        paths[0].parent.mkdir()
        for index, path in enumerate(paths):
            np.savez(path, u=RUN.u[index], t=index)
    assert run_files.group_files(files["slow"], {}) == [files["slow"]]
    groups = run_files.group_files(files["slow"] + files["fast"], {})
    assert groups == list(files.values())

    (tmp_path / "speeds.csv").write_text("run,speed\nfast,2\nslow,1\n")
    runs = run_files.assign_parameters(
        [uqdyn.read_snapshots(paths) for paths in groups],
        [run_files.get_run_name(paths) for paths in groups],
        str(tmp_path / "speeds.csv"),
    )
    assert [run.speed.item() for run in runs] == [1, 2]


def test_multistep_files_remain_separate_runs(tmp_path):
    paths = [tmp_path / "a.npz", tmp_path / "b.npz"]
    for path in paths:
        np.savez(path, u=RUN.u, t=RUN.time)
    assert run_files.group_files(paths, {}) == paths
