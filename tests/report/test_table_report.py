"""The history that `uqdyn forecast` continues when it is given several files."""

import numpy as np
import pandas as pd
import pytest

from tests.factories import make_valve_table
from uqdyn.report.tables import select_history

TABLE = make_valve_table(320)


@pytest.mark.parametrize(
    "times",
    [TABLE.index, pd.Index(np.arange(len(TABLE)) * 0.25, name="t")],
    ids=["dates", "floats"],
)
@pytest.mark.parametrize(("cut", "start"), [(250, 250), (310, 100)], ids=["long", "short"])
def test_history_of_several_files_ends_at_latest_time(times, cut, start):
    table = TABLE.set_axis(times)
    pieces = {"b": table.iloc[cut:], "a": table.iloc[:100], "c": table.iloc[100:cut]}
    history, name = select_history(list(pieces.values()), list(pieces), window=40)
    assert name == "b"
    assert history.equals(table.iloc[start:])


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["day1.csv", "day10.csv", "day9.csv"], "day10.csv"),
        (["day10.csv", "day1.csv", "day9.csv"], "day10.csv"),
        (["run3.csv", "run2.csv", "run1.csv"], "run1.csv"),
        (["cold.csv", "hot.csv", "warm.csv"], "warm.csv"),
    ],
)
def test_history_of_undated_files_is_last_run(names, expected):
    tables = [make_valve_table(length).reset_index(drop=True) for length in (90, 70, 50)]
    history, name = select_history(tables, names, window=40)
    assert name == expected
    assert history is tables[names.index(expected)]
