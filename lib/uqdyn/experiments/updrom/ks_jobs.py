"""The jobs that train and score UP-dROM and its baselines on Kuramoto–Sivashinsky."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from uqdyn.core.serialization import declare_stored_keys
from uqdyn.experiments.job import Result, define_job
from uqdyn.experiments.profiles import Profile
from uqdyn.experiments.updrom.fitting import TRAINING_REVISION, fit_updrom, restore_updrom
from uqdyn.papers.extensions.staged_recipes import StagedTrainingConfig
from uqdyn.papers.updrom.config import TrainingConfig
from uqdyn.papers.updrom.rom import SecondPassROM
from uqdyn.rom.basis import PODBasis
from uqdyn.systems.kuramoto_sivashinsky import KuramotoSivashinskySolver

KS_TIME_STEP = 0.5  # every other snapshot
MAX_VALID_RELATIVE_ERROR = 0.5
TEST_SEED_OFFSET = 1000
WAVENUMBER_COUNT = 17  # indices 0 to 16, which contain practically all the energy
EXAMPLE_SPACE_STRIDE = 3
STARTS_PER_LONG_ROLLOUT = 4
LYAPUNOV_START_COUNT = 8

# The linear baseline.
REFERENCE_VISCOSITY = 0.9
WINDOW_STRIDE = 8
SINGULAR_VALUE_CUTOFF = 1e-5


@declare_stored_keys(
    run_count="runs",
    run_length="length",
    start_count="starts",
    training_viscosities="training_viscosities",
    viscosities="viscosities",
    lookback="lookback",
    steps="steps",
    revision="revision",
)
@dataclass(frozen=True)
class KSData:
    """The parameters that identify the runs in a job's key. Test runs use separate seeds."""

    run_count: int  # per training viscosity
    run_length: int  # snapshots
    start_count: int  # initial conditions per test viscosity
    training_viscosities: tuple[float, ...] = (0.7, 0.8, 1.0, 1.1)
    viscosities: tuple[float, ...] = (0.7, 0.8, 0.9, 1.0, 1.1)
    lookback: int = 30
    steps: int = 300
    revision: int = 1

    @classmethod
    def from_profile(cls, profile: Profile) -> "KSData":
        return cls(
            profile.ks_run_count,
            profile.ks_run_length,
            profile.ks_start_count,
            steps=profile.ks_step_count,
        )

    def simulate_training_runs(self, viscosity: float) -> np.ndarray:
        """Return the training runs at `viscosity`, of shape (run, time, x)."""
        return _simulate_runs(viscosity, self.run_count, self.run_length, round(100 * viscosity))

    def simulate_test_runs(
        self, viscosity: float, start_count: int, steps: int
    ) -> list[np.ndarray]:
        """Return histories, (start, `lookback`, x), and their futures, (start, `steps`, x)."""
        seed = TEST_SEED_OFFSET + round(100 * viscosity)
        runs = _simulate_runs(viscosity, start_count, self.lookback + steps, seed)
        return np.split(runs, [self.lookback], axis=1)


def _simulate_runs(viscosity: float, run_count: int, run_length: int, seed: int) -> np.ndarray:
    solver = KuramotoSivashinskySolver(viscosity)
    initial_conditions = solver.sample_initial_conditions(run_count, seed)
    return solver.integrate(initial_conditions, run_length, KS_TIME_STEP).astype(np.float32)


def compute_valid_times(forecast: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Return, per start, the lead time for which the RMS error stays below half the RMS of `truth`.

    `truth` has shape (start, time, x), and `forecast` broadcasts to it.
    """
    signal = np.mean(truth**2, axis=(1, 2))
    relative_mse = np.mean((forecast - truth) ** 2, axis=2) / signal[:, None]
    is_valid = relative_mse < MAX_VALID_RELATIVE_ERROR**2
    return KS_TIME_STEP * np.cumprod(is_valid, axis=1).sum(axis=1)


def compute_energy_spectrum(runs: np.ndarray) -> np.ndarray:
    """Return the mean |û|² of `runs`, (run, time, x), at wavenumber indices 1 to 16."""
    coefficients = np.fft.rfft(runs, norm="forward")[..., 1:WAVENUMBER_COUNT]
    return np.mean(np.abs(coefficients) ** 2, axis=(0, 1))


@define_job("ks_rom", revision=TRAINING_REVISION, minutes=10)
def train_ks_rom(
    *, data: KSData, recipe: TrainingConfig | StagedTrainingConfig, seed: int
) -> Result:
    """Train UP-dROM, and return the result of `fit_updrom` with the "basis.mean"."""
    runs = [
        KuramotoSivashinskySolver(viscosity).to_dataset(run, KS_TIME_STEP)
        for viscosity in data.training_viscosities
        for run in data.simulate_training_runs(viscosity)
    ]
    model, result = fit_updrom(runs, recipe, seed)
    return result | {"basis.mean": model.basis.mean}


@define_job("ks_scores", revision=1, minutes=0.7)
def score_ks_rom(*, trained: Result, data: KSData) -> Result:
    """Score a `train_ks_rom` result. Every returned array has the viscosity as its first axis.

    Returns:
        "valid_times" per start. Then, each as a (forecast, truth) pair: the first start as an
        "example", and the "largest" |u| and the energy "spectra" of rollouts of `data.run_length`.
    """
    basis = PODBasis(trained["basis.mean"], None, trained["model"]["scale"])
    model = restore_updrom(trained, basis, states=[], device="cpu")
    long_start_count = max(1, data.start_count // STARTS_PER_LONG_ROLLOUT)
    rows = []
    for viscosity in data.viscosities:
        histories, futures = data.simulate_test_runs(viscosity, data.start_count, data.steps)
        forecasts = _predict_batch(model, histories, viscosity, data.steps)
        histories, long_futures = data.simulate_test_runs(
            viscosity, long_start_count, data.run_length
        )
        long_runs = [_predict_batch(model, histories, viscosity, data.run_length), long_futures]
        example = np.array([forecasts[0], futures[0]], np.float16)
        rows.append(
            {
                "valid_times": compute_valid_times(forecasts, futures),
                "example": example[..., ::EXAMPLE_SPACE_STRIDE],
                "largest": np.abs(long_runs).max(axis=(1, 2, 3)),
                "spectra": np.array([compute_energy_spectrum(runs) for runs in long_runs]),
            }
        )
    return _stack_rows(rows)


@define_job("ks_baselines", revision=1, minutes=1)
def score_ks_baselines(*, data: KSData) -> Result:
    """Return the valid times of "persistence" and a "linear" model, and the "lyapunov" exponents.

    Each array has shape (viscosity, start).
    """
    weights = _fit_linear_model(data)
    rows = []
    for viscosity in data.viscosities:
        histories, futures = data.simulate_test_runs(viscosity, data.start_count, data.steps)
        features = _build_features(_compute_fourier_coefficients(histories), viscosity)
        coefficients = np.einsum("skl,klt->stk", features, weights)
        linear_forecasts = np.fft.irfft(coefficients, futures.shape[-1])
        initial_conditions = histories[:LYAPUNOV_START_COUNT, -1].astype(float)
        rows.append(
            {
                "persistence": compute_valid_times(histories[:, -1:], futures),
                "linear": compute_valid_times(linear_forecasts, futures),
                "lyapunov": KuramotoSivashinskySolver(viscosity).estimate_lyapunov_exponents(
                    initial_conditions, data.run_length * KS_TIME_STEP
                ),
            }
        )
    return _stack_rows(rows)


def _stack_rows(rows: list[dict[str, np.ndarray]]) -> Result:
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def _predict_batch(
    model: SecondPassROM, histories: np.ndarray, viscosity: float, steps: int
) -> np.ndarray:
    """Return the mean of `model.predict` for all `histories`, (start, time, x), in one rollout."""
    points = model.scale_points([{"viscosity": viscosity}] * len(histories))
    return model.basis.expand(
        model.dynamics.predict_states(model.basis.project(histories), points, steps)
    )


def _fit_linear_model(data: KSData) -> np.ndarray:
    """Fit a direct multi-step forecast from the look-back window by least squares.

    The equation is translation invariant, so the optimal linear model is diagonal in wavenumber.

    Returns:
        Complex weights of shape (wavenumber, feature, lead).
    """
    features, targets = [], []
    for viscosity in data.training_viscosities:
        coefficients = _compute_fourier_coefficients(data.simulate_training_runs(viscosity))
        windows = sliding_window_view(coefficients, data.lookback + data.steps, axis=2)
        windows = np.concatenate(windows[:, :, ::WINDOW_STRIDE].swapaxes(1, 2))
        features.append(_build_features(windows[..., : data.lookback], viscosity))
        targets.append(windows[..., data.lookback :])
    features_by_wavenumber = np.concatenate(features).swapaxes(0, 1)
    targets_by_wavenumber = np.concatenate(targets).swapaxes(0, 1)
    return np.array(
        [
            np.linalg.lstsq(design, target, rcond=SINGULAR_VALUE_CUTOFF)[0]
            for design, target in zip(features_by_wavenumber, targets_by_wavenumber, strict=True)
        ]
    )


def _compute_fourier_coefficients(runs: np.ndarray) -> np.ndarray:
    """Transform `runs` from (run, time, x) to (run, wavenumber, time)."""
    return np.fft.rfft(runs)[..., :WAVENUMBER_COUNT].swapaxes(1, 2)


def _build_features(windows: np.ndarray, viscosity: float) -> np.ndarray:
    """Return regression features that are linear in `windows` and affine in `viscosity`."""
    return np.concatenate([windows, windows * (viscosity - REFERENCE_VISCOSITY)], axis=-1)
