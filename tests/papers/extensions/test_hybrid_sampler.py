"""The hybrid Transformer as a candidate of `fit_forecaster`."""

import subprocess
import sys
from functools import partial

import numpy as np
import pytest

import uqdyn
from tests.factories import make_valve_table
from tests.forecast.fitting import fit_small_forecaster
from uqdyn.forecast.candidates import FitConfig
from uqdyn.forecast.dataset import TimeSeriesDataset
from uqdyn.papers.extensions import hybrid_sampler
from uqdyn.papers.extensions.hybrid_candidates import HYBRID_CANDIDATES
from uqdyn.papers.hybrid.config import NetworkConfig


def test_hybrid_model_forecasts_identically_after_reload(tmp_path):
    model = fit_small_forecaster(
        make_valve_table(), model="hybrid", physics={"level": "valve - level"}, budget=0.1
    )
    model.save(tmp_path / "model")
    assert "hybrid" in repr(model)
    loaded = uqdyn.load(tmp_path / "model")
    assert loaded.predict(make_valve_table()).std.equals(model.predict(make_valve_table()).std)


def test_hybrid_accepts_list_and_horizon_of_one():
    values = np.sin(np.arange(300) / 5)
    model = fit_small_forecaster(values[:-1].tolist(), horizon=1, model="hybrid", budget=0.5)
    persistence_error = abs(values[-1] - values[-2])
    assert abs(model.predict(values[:-1]).mean.item() - values[-1]) < 0.7 * persistence_error


def test_saved_hybrid_is_independent_of_default_architecture(tmp_path, monkeypatch):
    table = make_valve_table(200)
    with monkeypatch.context() as patch:
        # The head count and the dropout rate don't show in the shapes of the weights.
        patch.setattr(
            hybrid_sampler,
            "NetworkConfig",
            partial(NetworkConfig, width=16, layer_count=2, head_count=2),
        )
        model = uqdyn.fit_forecaster(table, horizon=4, model="hybrid", budget=0.05)
        expected = model.predict(table).mean
    model.save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 100_000  # the default architecture takes 860 kB
    assert uqdyn.load(tmp_path / "model").predict(table).mean.equals(expected)


@pytest.mark.parametrize(
    ("shape", "inputs", "physics", "expected"),
    [
        ((5000, 24), [], {}, ["hybrid"]),
        ((4999, 24), [], {}, []),
        ((5000, 25), [], {}, []),
        ((5000, 2), [0], {}, []),
        ((5000, 2), [], {0: [()]}, []),
    ],
)
def test_automatic_selection_includes_hybrid_within_limits(shape, inputs, physics, expected):
    dataset = TimeSeriesDataset([np.zeros(shape)], 40, 20, inputs)
    config = FitConfig("auto", 0, None, 1.0, physics)
    kinds = [
        candidate.kind
        for candidate in HYBRID_CANDIDATES
        if candidate.is_applicable(dataset, config)
    ]
    assert kinds == expected


def test_grey_box_and_linear_models_do_not_import_torch(tmp_path):
    code = """
import sys, numpy, uqdyn
values = numpy.random.default_rng(0).normal(size=300).cumsum()
for kind in "grey box", "linear", "auto":
    uqdyn.fit_forecaster(values, model=kind).save(sys.argv[1])
    uqdyn.load(sys.argv[1]).predict(values).interval()
print("torch" in sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", code, tmp_path / "model"], text=True)
    assert output.strip() == "False"
