import numpy as np

from uqdyn.core.ridge import solve_ridge_path


def test_ridge_path_solves_normal_equations():
    features, targets = np.split(np.random.default_rng(0).normal(size=(30, 7)), [5], axis=1)
    gram, moments = features.T @ features, features.T @ targets
    for penalty, weights in zip((0, 3), solve_ridge_path(gram, moments, (0, 3)), strict=True):
        np.testing.assert_allclose((gram + penalty * np.eye(5)) @ weights, moments)
        (forecast,) = solve_ridge_path(gram, moments, [penalty], features)
        np.testing.assert_allclose(forecast, features @ weights)
