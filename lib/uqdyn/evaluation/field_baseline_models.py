"""PyDMD and opinf models, and their hyperparameter grids. They need the `peers` extra.

In the parametric models, `runs` are POD coefficients of shape (run, time, mode), and `points` are
scaled parameters of shape (run, parameter).
"""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from uqdyn.evaluation.wake_cases import HISTORY_LENGTH

# Maps a history, (time, mode), and its parameters to the whole run, history included.
Predictor = Callable[[np.ndarray, np.ndarray], np.ndarray]
# Maps `runs` and `points` to a fitted model.
Fitter = Callable[[np.ndarray, np.ndarray], Predictor]

PARTITIONED_ENERGY_FRACTION = 1 - 1e-9
MONOLITHIC_RANK_FACTOR = 4


def fit_parametric_dmd(
    runs: np.ndarray,
    points: np.ndarray,
    *,
    rank: int,
    partitioned: bool,
    optimal: bool,
    kernel: str,
) -> Predictor:
    """Fit parametric dynamic mode decomposition (Andreuzzi, Demo and Rozza, 2023).

    Args:
        runs: The training runs.
        points: Their parameters.
        rank: The number of spatial POD modes.
        partitioned: Whether to fit one DMD per run, or one monolithic DMD.
        optimal: Whether to fit the amplitudes to all snapshots, or to the first.
        kernel: The radial basis function that interpolates between `points`.
    """
    from ezyrb import POD, RBF
    from pydmd import DMD, ParametricDMD

    if partitioned:
        dmd: Any = [DMD(svd_rank=PARTITIONED_ENERGY_FRACTION, opt=optimal) for _ in runs]
    else:
        dmd = DMD(svd_rank=MONOLITHIC_RANK_FACTOR * rank, opt=optimal)
    model = ParametricDMD(dmd, POD("svd", rank=rank), RBF(kernel=kernel))
    model.fit(runs.mT, points)

    def predict(history: np.ndarray, point: np.ndarray) -> np.ndarray:
        model.parameters = point[None]
        return model.reconstructed_data[0].real.T

    return predict


def fit_parametric_opinf(
    runs: np.ndarray, points: np.ndarray, *, kind: str, rank: int, penalty: float
) -> Predictor:
    """Fit z' = c + A z + H (z ⊗ z) by operator inference (Peherstorfer and Willcox, 2016).

    Args:
        runs: The training runs.
        points: Their parameters.
        kind: How c, A and H depend on the parameters: "affine", "affine, with one quadratic term"
            for a constant H, or "interpolated" between the runs.
        rank: The number of leading modes in z.
        penalty: The weight of the L2 regularization.
    """
    import opinf
    from opinf import operators

    def compute_affine_terms(point: Any) -> np.ndarray:
        return np.r_[1, point]

    solver = opinf.lstsq.L2Solver(penalty)
    names = ["Constant", "Linear", "Quadratic"]
    if kind == "interpolated":
        terms = [getattr(operators, f"Interp{name}Operator")() for name in names]
        model = opinf.models.InterpDiscreteModel(terms, solver)
    else:
        terms = [
            getattr(operators, f"Affine{name}Operator")(compute_affine_terms, 1 + points.shape[1])
            for name in names
        ]
        if kind == "affine, with one quadratic term":
            terms[2] = operators.QuadraticOperator()
        model = opinf.models.ParametricDiscreteModel(terms, solver)
    order = np.argsort(points[:, 0], kind="stable")
    model.fit(np.squeeze(points[order]), list(runs[order, :, :rank].mT))
    _, run_length, mode_count = runs.shape

    def predict(history: np.ndarray, point: np.ndarray) -> np.ndarray:
        # opinf takes a single parameter as a scalar, and returns the initial state first.
        states = model.predict(
            np.squeeze(point)[()], history[-1, :rank], run_length - HISTORY_LENGTH + 1
        )
        return np.r_[history[:-1], np.pad(states.T, [(0, 0), (0, mode_count - rank)])]

    return predict


# By baseline, then by the description of a hyperparameter setting.
PARAMETRIC_BASELINES: dict[str, dict[str, Fitter]] = {
    "ParametricDMD": {
        f"rank {rank}, partitioned {partitioned}, optimal amplitudes {optimal}, {kernel}": partial(
            fit_parametric_dmd, rank=rank, partitioned=partitioned, optimal=optimal, kernel=kernel
        )
        for rank, partitioned, optimal, kernel in product(
            (16, 32, 64), (True, False), (True, False), ("linear", "thin_plate_spline")
        )
    },
    "opinf": {
        f"{kind}, rank {rank}, penalty {penalty:g}": partial(
            fit_parametric_opinf, kind=kind, rank=rank, penalty=penalty
        )
        for kind, rank, penalty in product(
            ("affine", "affine, with one quadratic term", "interpolated"),
            (6, 12, 20, 30),
            10.0 ** np.arange(-4, 4),
        )
    },
}


def predict_with_hankel_dmd(
    values: np.ndarray, steps: int, delay_count: int, rank: int
) -> np.ndarray:
    """Continue `values`, (time, channel), by `steps` rows with DMD on a time-delay embedding."""
    from pydmd import DMD

    windows = np.lib.stride_tricks.sliding_window_view(values, delay_count, axis=0).mT
    model = DMD(svd_rank=rank).fit(windows.reshape(len(windows), -1).T)
    amplitudes = np.linalg.lstsq(model.modes, windows[-1].ravel())[0]
    powers = model.eigs ** np.arange(1, steps + 1)[:, None]
    return (powers * amplitudes @ model.modes[-values.shape[1] :].T).real


def predict_with_opinf(values: np.ndarray, steps: int, terms: str, penalty: float) -> np.ndarray:
    """Continue `values`, (time, channel), by `steps` rows with opinf's `terms`, such as "cAH"."""
    import opinf

    model = opinf.models.DiscreteModel(terms, opinf.lstsq.L2Solver(penalty)).fit(values.T)
    return model.predict(values[-1], steps + 1).T[1:]


# By baseline: the function, and the grid of its two hyperparameters.
SINGLE_RUN_BASELINES: dict[str, tuple[Callable[..., np.ndarray], list[tuple]]] = {
    "PyDMD": (predict_with_hankel_dmd, list(product((1, 4, 16, 48), (4, 9, 13, 24)))),
    "opinf": (predict_with_opinf, list(product(("cA", "cAH"), 10.0 ** np.arange(-8, 2)))),
}
