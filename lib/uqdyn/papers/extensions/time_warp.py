"""A heuristic error model for a deterministic rollout x(t), whose main error is phase drift.

    member(t) = x((1 + w) t) + s · a(t) @ axes

A member has a constant relative speed error w, and AR(1) coefficients a(t) along the principal
axes of the training states. Calibration scales both.
"""

from dataclasses import dataclass

import numpy as np

from uqdyn.core.noise import generate_ar1_noise, sample_antithetic_normal, sample_stratified_normal
from uqdyn.papers.updrom.dynamics import DeterministicRollout

MAX_TIME_WARP = 0.1  # the bound of |w|
MAX_STATE_ERROR = 3  # the bound of s
AUTOCORRELATION = 0.95  # of a(t), at lag 1
# The standard deviation of w, and s, before calibration: at a training run, and one training range
# away from the nearest.
PRIOR_SPEED_ERRORS = np.array([1e-3, 0.15])
PRIOR_STATE_ERRORS = np.array([0.02, 0.3])

# The layout of a member's latent vector.
SPEED_INDEX = 0
COEFFICIENT_SLICE = slice(1, None)


@dataclass(frozen=True, eq=False, kw_only=True)
class TimeWarpPropagator(DeterministicRollout):
    """An ensemble around `states`, which must extend `MAX_TIME_WARP` beyond the last lead.

    Attributes:
        axes: The principal axes of the training states, (axis, mode).
        distance: To the nearest training run, in scaled parameters.
    """

    axes: np.ndarray
    distance: float

    def sample_initial_latents(self, member_count: int, rng: np.random.Generator) -> np.ndarray:
        return sample_stratified_normal(member_count, 1 + len(self.axes), rng)

    def advance_latents(
        self, latent: np.ndarray, leads: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        latents = np.repeat(latent[None], len(leads), axis=0)
        noise = sample_antithetic_normal(len(leads), len(latent), len(self.axes), rng)
        initial = latent[None, :, COEFFICIENT_SLICE]
        latents[..., COEFFICIENT_SLICE] = generate_ar1_noise(noise, AUTOCORRELATION, initial)
        return latents

    def decode_latents(self, latents: np.ndarray, leads: np.ndarray) -> np.ndarray:
        scales = self.process_noise_scale, self.parameter_uncertainty_scale * self.distance
        speed_std = np.hypot(*PRIOR_SPEED_ERRORS * scales)
        warps = MAX_TIME_WARP * np.tanh(speed_std / MAX_TIME_WARP * latents[..., SPEED_INDEX])
        whole_leads, fractions = np.divmod(leads[:, None] * (1 + warps), 1)
        earlier = self.states[whole_leads.astype(int)]
        later = self.states[whole_leads.astype(int) + 1]
        warped_states = earlier + fractions[..., None] * (later - earlier)

        state_error = np.hypot(*PRIOR_STATE_ERRORS * scales)
        state_error = MAX_STATE_ERROR * np.tanh(state_error / MAX_STATE_ERROR)
        deviations = state_error * latents[..., COEFFICIENT_SLICE] @ self.axes
        return (warped_states + deviations).astype(np.float32)

    def compute_point_forecast(self, members: np.ndarray, leads: np.ndarray) -> np.ndarray:
        return self.states[leads]
