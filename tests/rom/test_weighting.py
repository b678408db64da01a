import numpy as np

import uqdyn
from tests.rom.helpers import (
    FINE_X,
    forecast_run,
    make_hopf_run,
)


def test_masks_persist_and_small_variables_are_resolved():
    run = make_hopf_run(1.0).where(lambda run: run.x > 1)
    run["v"] = run.v * 1e-7
    forecast, truth = forecast_run(uqdyn.fit_rom(run), run)
    for field in forecast.mean, forecast.std, next(forecast.sample(1)):
        assert field.isnull().equals(truth.isnull())
    assert abs(forecast.mean.v - truth.v).max() < 0.02e-7


def test_basis_is_orthonormal_in_weighted_inner_product():
    run = make_hopf_run(1.0).assign(area=("x", 1 + FINE_X))
    basis = uqdyn.fit_rom(run, weights="area").basis
    products = basis.modes * np.tile(1 + FINE_X, 2) @ basis.modes.T
    np.testing.assert_allclose(products, np.eye(basis.size), atol=1e-4)
