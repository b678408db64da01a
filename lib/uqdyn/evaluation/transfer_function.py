"""The linear baseline for one input and one output: an output-error transfer function.

    y = c + B(q) / A(q) u,   B = b₁q⁻¹ + … + bₙq⁻ⁿ,   A = 1 + a₁q⁻¹ + … + aₙq⁻ⁿ

The weights (c, b₁…bₙ, a₁…aₙ) minimize the simulation error (Ljung, System Identification, 1999).
A record is a DataFrame whose two columns are u and y.
"""

import numpy as np
import pandas as pd
from scipy.optimize import least_squares
from scipy.signal import lfilter

INITIAL_POLES = (0.95, 0.9, 0.5, 0.3)  # heuristic; a model of order n starts from the first n
MAX_RESIDUAL = 99  # keeps the loss finite at unstable iterates


def simulate_linear_model(
    estimation: pd.DataFrame, test: pd.DataFrame, history_length: int
) -> np.ndarray:
    """Fit a transfer function to `estimation`, and simulate the output of `test`.

    The order, from 1 to 4, is selected on the last fifth of `estimation`.

    Args:
        estimation: The record to fit.
        test: The record to simulate. Its output is read only in the first `history_length` rows.
        history_length: The number of rows from which the initial state is fitted by least squares.

    Returns:
        The simulated output after those rows, of shape (len(test) − history_length,).
    """
    means = estimation.mean()

    def simulate(weights: np.ndarray, record: pd.DataFrame) -> np.ndarray:
        numerator, denominator = np.split(weights[1:], 2)
        order = len(numerator)
        inputs, outputs = (record - means).to_numpy().T
        system = np.r_[0, numerator], np.r_[1, denominator]
        forced_response = weights[0] + lfilter(*system, inputs)
        free_responses, _ = lfilter(*system, np.zeros((order, len(inputs))), zi=np.eye(order))
        initial_state = np.linalg.lstsq(
            free_responses.T[:history_length], (outputs - forced_response)[:history_length]
        )[0]
        return (forced_response + initial_state @ free_responses + means.iloc[1])[history_length:]

    def compute_residuals(weights: np.ndarray, record: pd.DataFrame) -> np.ndarray:
        with np.errstate(all="ignore"):
            residuals = simulate(weights, record) - record.to_numpy()[history_length:, 1]
        return np.nan_to_num(residuals).clip(-MAX_RESIDUAL, MAX_RESIDUAL)

    def fit(order: int, record: pd.DataFrame) -> np.ndarray:
        denominator = np.poly(INITIAL_POLES[:order])
        numerator = np.full(order, denominator.sum() / order)  # a static gain of 1
        initial_weights = np.r_[0, numerator, denominator[1:]]
        return least_squares(
            compute_residuals, initial_weights, args=(record,), x_scale="jac", method="lm"
        ).x

    def compute_validation_error(order: int) -> float:
        split_index = len(estimation) * 4 // 5
        weights = fit(order, estimation.iloc[:split_index])
        validation = estimation.iloc[split_index - history_length :]
        return float(np.linalg.norm(compute_residuals(weights, validation)))

    best_order = min(range(1, len(INITIAL_POLES) + 1), key=compute_validation_error)
    return simulate(fit(best_order, estimation), test)
