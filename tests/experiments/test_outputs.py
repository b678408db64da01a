"""The files and text that an `OutputWriter` produces."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import PIL.Image
import pytest

from uqdyn.experiments import plots
from uqdyn.experiments.outputs import OutputWriter


@pytest.fixture
def writer(tmp_path, monkeypatch):
    monkeypatch.setattr(plots, "apply_style", lambda: None)  # it changes global settings
    return OutputWriter(tmp_path, "smoke")


def test_table_is_rounded_and_labelled(writer, tmp_path):
    table = pd.DataFrame({"error": [1234.5, np.nan], "count": [12345, 6]})
    writer.save_table(table, "scores", data="valve", show=False)
    lines = (tmp_path / "figures/scores.csv").read_text().splitlines()
    assert lines == [",error,count,data", "0,1230,12345,valve", "1,,6,valve"]


def test_targets_are_checked_against_both_bounds(writer, tmp_path, capsys):
    writer.report_targets("targets", ("coverage", 99, 90, 98), ("error", 0.5, None, 1))
    assert capsys.readouterr().out.splitlines() == [
        "MISSED coverage: 99 (target ≥ 90 and ≤ 98)",
        "met    error: 0.5 (target ≤ 1)",
    ]
    lines = (tmp_path / "figures/targets.csv").read_text().splitlines()
    assert lines == ["measure,value,least,most,met", "coverage,99,90,98,False", "error,0.5,,1,True"]


def test_animation_has_one_frame_per_index(writer, tmp_path):
    figure = plt.figure(figsize=(1, 1))
    label = figure.text(0.5, 0.5, "")
    writer.save_animation(figure, label.set_text, 3, "counter")
    with PIL.Image.open(tmp_path / "figures/counter.gif") as animation:
        assert animation.n_frames == 3
