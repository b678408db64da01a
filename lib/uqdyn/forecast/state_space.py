"""An ensemble of small neural state-space models, for plants with hidden states or noisy sensors.

    x ← x + h (W₂ silu(W₁ v) + W₃ v − x/5),    v = (x, inputs, 1)

The first states are the outputs. A linear encoder estimates the initial state from the last rows.
Training minimizes the multi-step simulation error, and the remaining error is modelled as AR(1).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from uqdyn.core.noise import generate_ar1_noise
from uqdyn.core.serialization import declare_stored_keys
from uqdyn.forecast.channel_statistics import ChannelStatistics
from uqdyn.forecast.dataset import TimeSeriesDataset
from uqdyn.forecast.grey_box import GreyBoxModel
from uqdyn.forecast.missing_rows import (
    count_missing_rows,
    sample_by_staleness,
    sample_restart_window,
)

NETWORK_COUNT, HIDDEN_STATE_COUNT = 16, 3
MAX_ENCODER_ROW_COUNT, MAX_ROLLOUT_LENGTH = 10, 64
MIN_LAYER_WIDTH, MAX_LAYER_WIDTH = 16, 64
TRAINING_STEP_COUNT, BATCH_SIZE, ERROR_WINDOW_COUNT = 900, 16, 256
MAX_AUTOCORRELATION, MIN_SQUARED_ERROR = 0.999, 1e-30
STATE_LIMIT = 100  # standardized; prevents overflow where training showed no saturation
# The remaining constants are heuristics.
LEARNING_RATE, REFERENCE_FEATURE_COUNT = 0.03, 6  # with more features, the rate falls as 1/√count
ENCODER_INIT_STD, HIDDEN_INIT_GAIN, OUTPUT_INIT_STD = 0.01, 1.7, 0.05
ENCODER_GAIN, DECAY_RATE = 0.3, 0.2
STEP_SIZE_GAIN, MIN_STEP_SIZE = 2.5, 0.01  # h is the gain times the outputs' standardized RMS step


@declare_stored_keys(
    statistics="scales",
    inputs="inputs",
    input_model="commands",
    weights="weights",
    error_rms="noise",
    error_autocorrelation="memory",
)
@dataclass(frozen=True, eq=False)
class StateSpaceModel:
    """A `Sampler` whose member m is simulated by network m mod `NETWORK_COUNT`."""

    statistics: ChannelStatistics
    inputs: np.ndarray  # channel indices
    input_model: GreyBoxModel  # forecasts the inputs where their future is not given
    weights: list[np.ndarray]  # the encoder, W₁, W₂ and W₃, each with the network axis first
    error_rms: np.ndarray  # (lead, output) RMS of the standardized training error
    error_autocorrelation: np.ndarray  # (output,) lag-1 autocorrelation of that error

    @classmethod
    def fit(
        cls, dataset: TimeSeriesDataset, *, seed: int, device: str | None, budget: float
    ) -> "StateSpaceModel":
        """Train all networks at once, each on its own batches.

        Args:
            dataset: The training rows, with at least one input.
            seed: Determines the initial weights and the batches.
            device: A torch device name, or None for the default.
            budget: A factor on `TRAINING_STEP_COUNT`.
        """
        import torch

        from uqdyn.core.training import seed_torch, select_device, train_weights

        statistics = dataset.statistics
        torch_device = select_device(device)
        input_model = GreyBoxModel.fit(dataset.select_channels(dataset.inputs), nonlinear=False)
        model = cls(statistics, np.array(dataset.inputs), input_model, [], np.empty(0), np.empty(0))
        row_count = min(MAX_ENCODER_ROW_COUNT, dataset.window)
        length = row_count + min(MAX_ROLLOUT_LENGTH, dataset.horizon)
        starts = dataset.sample_window_starts(length, len(dataset.values))
        series = torch.tensor(
            statistics.standardize(dataset.interpolated_values), dtype=torch.float32
        )
        state_count = len(model.outputs) + HIDDEN_STATE_COUNT
        feature_count = state_count + len(dataset.inputs) + 1
        width = int(np.clip(2 * feature_count, MIN_LAYER_WIDTH, MAX_LAYER_WIDTH))
        layers = (  # shape and initial standard deviation
            ((row_count * dataset.channel_count + 1, state_count), ENCODER_INIT_STD),
            ((feature_count, width), HIDDEN_INIT_GAIN / feature_count**0.5),
            ((width, state_count), OUTPUT_INIT_STD),
            ((feature_count, state_count), OUTPUT_INIT_STD),
        )
        rng = np.random.default_rng(seed)

        def compute_errors(batch_shape: tuple[int, int]) -> Any:
            """Return (network, case, lead, output) errors on randomly drawn windows."""
            rows = rng.choice(starts, batch_shape)[..., None] + np.arange(length)
            spans = series[rows].to(torch_device).expand(NETWORK_COUNT, -1, -1, -1)
            windows, futures = spans[:, :, :row_count], spans[:, :, row_count:]
            simulated = model._simulate(torch, weights, windows, futures[..., dataset.inputs])
            return simulated - futures[..., model.outputs]

        with seed_torch(seed):
            weights = [
                (std * torch.randn(NETWORK_COUNT, *shape)).to(torch_device).requires_grad_()
                for shape, std in layers
            ]
            rate_factor = min(1, REFERENCE_FEATURE_COUNT / feature_count) ** 0.5
            train_weights(
                weights,
                lambda: compute_errors((NETWORK_COUNT, BATCH_SIZE)).square().mean(),
                steps=max(1, round(budget * TRAINING_STEP_COUNT)),
                learning_rate=LEARNING_RATE * rate_factor,
                label="state space",
            )
        with torch.no_grad():
            errors = compute_errors((1, ERROR_WINDOW_COUNT)).mean(dim=0).cpu().numpy()
        lagged_products = np.sum(errors[:, 1:] * errors[:, :-1], axis=(0, 1))
        autocorrelation = lagged_products / np.sum(errors**2 + MIN_SQUARED_ERROR, axis=(0, 1))
        return replace(
            model,
            weights=[weight.detach().cpu().numpy() for weight in weights],
            error_rms=np.sqrt(np.mean(errors**2, axis=0)),
            error_autocorrelation=autocorrelation.clip(0, MAX_AUTOCORRELATION),
        )

    @property
    def outputs(self) -> list[int]:
        """Indices of the channels that are not inputs."""
        return np.setdiff1d(range(len(self.statistics.mean)), self.inputs).tolist()

    @property
    def _encoder_row_count(self) -> int:
        return self.weights[0].shape[1] // len(self.statistics.mean)

    def sample(
        self,
        histories: np.ndarray,
        future_inputs: np.ndarray,
        member_count: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """See `Sampler.sample`."""
        padded_count = member_count + -member_count % NETWORK_COUNT
        samples = sample_by_staleness(
            self._sample_current, self._sample_stale, histories, future_inputs, padded_count, rng
        )
        return samples[..., :member_count]

    def _sample_current(
        self,
        histories: np.ndarray,
        future_inputs: np.ndarray,
        member_count: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Return (case, step, channel, member) for histories with no trailing gap."""
        inputs = self.input_model.sample(
            histories[..., self.inputs], future_inputs[..., self.inputs], member_count, rng
        )
        windows = self.statistics.standardize_histories(histories)[:, -self._encoder_row_count :]
        windows = np.repeat(windows, member_count // NETWORK_COUNT, axis=0)
        windows = np.broadcast_to(windows, (NETWORK_COUNT, *windows.shape))
        return self._forecast_windows(windows, inputs, rng)

    def _sample_stale(
        self,
        history: np.ndarray,
        future_inputs: np.ndarray,
        member_count: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Return (step, channel, member) for one history with a trailing gap."""
        row_count = self._encoder_row_count
        gap_lengths = count_missing_rows(history)
        gap_length = gap_lengths.max()
        restart_row = len(history) - gap_length
        known = self.statistics.standardize_histories(history[None])[0]
        gap_values = known[restart_row:] * self.statistics.std + self.statistics.mean
        (sampled_inputs,) = self.input_model.sample_with_gap(
            history[None, :, self.inputs],
            future_inputs[None, :, self.inputs],
            member_count,
            rng,
            keep_gap=True,
        )
        inputs = np.empty((1, gap_length + len(future_inputs), len(self.inputs), member_count))
        inputs[0, :gap_length] = gap_values[:, self.inputs, None]
        inputs[0, -len(sampled_inputs) :] = sampled_inputs

        is_unobserved = np.isnan(history).all(axis=0)
        windows = sample_restart_window(
            known[:restart_row], is_unobserved, row_count, member_count, rng
        )
        (samples,) = self._forecast_windows(_group_by_network(windows), inputs, rng)
        if gap_lengths[self.outputs].min() == gap_length:  # the gap has no reading of an output
            return samples[gap_length:]

        is_missing = np.arange(gap_length, 0, -1)[:, None] <= gap_lengths
        simulated = self.statistics.standardize(np.moveaxis(samples[:gap_length], -1, 0))
        imputed = np.where(is_missing, simulated, known[restart_row:])
        windows = np.concatenate([windows, imputed], axis=1)[:, -row_count:]
        return self._forecast_windows(_group_by_network(windows), inputs[:, gap_length:], rng)[0]

    def _forecast_windows(
        self, windows: np.ndarray, inputs: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Return (case, step, channel, member) samples in the table's units.

        Args:
            windows: (network, case × member of the network, row, channel), standardized.
            inputs: (case, step, input, member) in the table's units.
            rng: The source of the AR(1) errors.
        """
        mean, std = self.statistics.mean, self.statistics.std
        case_count, step_count, input_count, member_count = inputs.shape
        samples = np.empty((case_count, step_count, len(mean), member_count))
        samples[:, :, self.inputs] = inputs
        inputs = (samples[:, :, self.inputs] - mean[self.inputs, None]) / std[self.inputs, None]
        inputs = inputs.reshape(case_count, step_count, input_count, -1, NETWORK_COUNT)
        inputs = inputs.transpose(4, 0, 3, 1, 2).reshape(NETWORK_COUNT, -1, step_count, input_count)
        with np.errstate(over="ignore"):
            paths = self._simulate(np, self.weights, windows, inputs)
        paths = paths.reshape(NETWORK_COUNT, case_count, -1, step_count, len(self.outputs))
        paths = paths.transpose(1, 3, 4, 2, 0)

        leads = np.minimum(range(step_count), len(self.error_rms) - 1)
        for index, channel in enumerate(self.outputs):
            white_noise = rng.standard_normal((case_count, step_count + 1, member_count))
            noise = generate_ar1_noise(
                white_noise[:, 1:], self.error_autocorrelation[index], white_noise[:, :1], axis=1
            )
            noise *= self.error_rms[leads, index, None]
            noise -= noise.mean(axis=-1, keepdims=True)
            standardized = paths[:, :, index].reshape(noise.shape) + noise
            samples[:, :, channel] = mean[channel] + std[channel] * standardized
        return samples

    def _simulate(self, xp: Any, weights: Sequence[Any], windows: Any, inputs: Any) -> Any:
        """Return standardized (network, case, lead, output) outputs, without noise.

        Args:
            xp: The array module, numpy or torch.
            weights: As the field `weights`, in that module's type.
            windows: (network, case, row, channel) standardized rows for the encoder.
            inputs: (network, case, lead, input), standardized.
        """
        statistics = self.statistics
        outputs = self.outputs
        encoder, hidden_weights, output_weights, skip_weights = weights
        relative_step = np.median((statistics.step_rms / statistics.std)[outputs])
        step_size = float(np.clip(STEP_SIZE_GAIN * relative_step, MIN_STEP_SIZE, 1))
        hidden_limits = np.full(HIDDEN_STATE_COUNT, np.inf)
        limits = [
            np.r_[statistics.standardize(statistics.lower_limit)[outputs], -hidden_limits],
            np.r_[statistics.standardize(statistics.upper_limit)[outputs], hidden_limits],
        ]
        lower_limits, upper_limits = xp.asarray(
            np.clip(limits, -STATE_LIMIT, STATE_LIMIT), dtype=encoder.dtype, device=encoder.device
        )

        ones = xp.ones_like(windows[:, :, 0, :1])
        encoder_features = xp.concatenate([windows.reshape(*windows.shape[:2], -1), ones], 2)
        latest = xp.concatenate([windows[:, :, -1, outputs], *[0 * ones] * HIDDEN_STATE_COUNT], 2)
        state = ENCODER_GAIN * encoder_features @ encoder + latest
        states = []
        for step in range(inputs.shape[2]):
            features = xp.concatenate([state, inputs[:, :, step], ones], 2)
            hidden = features @ hidden_weights
            hidden = hidden / (1 + np.exp(-hidden)) if xp is np else xp.nn.functional.silu(hidden)
            decayed = (1 - DECAY_RATE * step_size) * state
            rate = hidden @ output_weights + features @ skip_weights
            state = xp.clip(decayed + step_size * rate, lower_limits, upper_limits)
            states.append(state)
        return xp.stack(states, 2)[..., : len(outputs)]


def _group_by_network(windows: np.ndarray) -> np.ndarray:
    """Return (network, member of the network, row, channel) from (member, row, channel)."""
    return windows.reshape(-1, NETWORK_COUNT, *windows.shape[1:]).swapaxes(0, 1)
