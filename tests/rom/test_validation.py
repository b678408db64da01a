import numpy as np

from uqdyn.rom.validation import split_by_run, split_by_time


def make_indexed_runs(run_count, length=40):
    """Return runs whose states are (run index, time index), and a distinct point for each."""
    runs = [np.c_[np.full(length, index), np.arange(length)] for index in range(run_count)]
    return runs, np.linspace(-0.5, 0.5, run_count)[:, None]


def test_time_split_forecasts_only_held_out_states():
    fold = split_by_time(*make_indexed_runs(2))
    assert [len(run) for run in fold.runs] == [30, 30]
    assert [case.future[0].tolist() for case in fold.cases] == [[0, 30], [0, 34], [1, 30], [1, 34]]
    for case in fold.cases:
        np.testing.assert_array_equal(case.history[-1], case.future[0] - [0, 1])


def test_run_split_holds_out_replicates_together():
    runs, points = make_indexed_runs(6)
    points[5] = points[2]
    folds = list(split_by_run(runs, points, fold_count=8))
    assert sorted(case.run_index for fold in folds for case in fold.cases) == [0, 1, 2, 3, 4]
    for fold in folds:
        assert [run[0, 0] for run in fold.runs] == fold.run_indices.tolist()
        assert not np.isin([case.point for case in fold.cases], fold.points).any()


def test_run_split_requires_four_distinct_points():
    assert list(split_by_run(*make_indexed_runs(3), fold_count=8)) == []
