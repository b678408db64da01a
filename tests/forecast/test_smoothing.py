"""The banded Kalman smoother, against a dense solution."""

import numpy as np

from uqdyn.forecast.smoothing import ARXModel, compute_posterior


def test_smoother_matches_dense_gaussian_posterior():
    rng = np.random.default_rng(0)
    row_count = 12
    observations = rng.normal(size=row_count)
    model = ARXModel((1.2, -0.4), rng.normal(size=row_count - 2), 0, 0.5)
    observations[[3, 11]] = np.nan
    is_observed = np.isfinite(observations)
    eye = np.eye(row_count + 2)
    dynamics = eye[2:row_count] - 1.2 * eye[1 : row_count - 1] + 0.4 * eye[: row_count - 2]
    observation_matrix = eye[:row_count] + 0.7 * (
        eye[row_count] + np.linspace(0, 1, row_count)[:, None] * eye[row_count + 1]
    )
    design = np.vstack(
        [
            dynamics / 0.2,
            observation_matrix[is_observed] / 0.3,
            eye[0] / 4,
            (eye[1] - eye[0]) / 1.5,
            eye[row_count:],
        ]
    )
    targets = np.r_[model.forcing / 0.2, observations[is_observed] / 0.3, np.zeros(4)]
    result = compute_posterior(observations, model, 0.2**2, 0.3**2, 0.7)
    np.testing.assert_allclose(
        result.path, np.linalg.lstsq(design, targets)[0][:row_count], atol=1e-6
    )
    np.testing.assert_allclose(
        result.covariance, np.linalg.inv(design.T @ design)[10:12, 10:12], 1e-6
    )
