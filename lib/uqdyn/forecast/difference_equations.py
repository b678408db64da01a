"""Sparse identification of each channel's difference equation, and of their evaluation order.

The method is sparse regression on a polynomial library, as in SINDy (Brunton, Proctor and Kutz,
2016), by forward orthogonal least squares and backward elimination.

A term is a product of up to three factors. With C channels, factor c is x_c(t), C + c is
x_c(t − 1), 2C + c is x_c(t − 1) − x_c(t − 2), and 3C is the constant 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from uqdyn.core.serialization import declare_stored_keys
from uqdyn.core.subsample import sample_stratified_indices
from uqdyn.core.terms import AllowedTerms, Term

MAX_ROW_COUNT, MAX_VALUE_COUNT = 20_000, 10_000_000  # of the regression matrix
MAX_NONLINEAR_CHANNEL_COUNT = 24  # with more channels, equations are linear
MAX_TERM_COUNT, MAX_FORWARD_TERM_COUNT, MIN_ROWS_PER_TERM = 12, 24, 4
NOISE_QUANTILE_COUNT = 500
# Heuristic thresholds on the fraction of a channel's squared increments that is unexplained.
ROUND_OFF_FRACTION = 1e-18  # the search stops
TIED_FRACTION = 1e-14  # equations are ranked by their term count alone
DETERMINISTIC_FRACTION = 1e-12  # the equation has no noise term
NEAR_EXACT_FRACTION = 1e-4
UNPREDICTABLE_FRACTION = 0.5
# Heuristic factors by which feedback, or one more term, must reduce that fraction.
MIN_FEEDBACK_GAIN, MIN_TERM_GAIN = 1.02, 1.002
MIN_SQUARED_NORM = 1e-20  # a smaller orthogonalized column is linearly dependent
TIE_BREAK_PENALTY = 1e-9  # relative, per term index
MIN_COLUMN_NORM = 1e-300


@declare_stored_keys(
    channel="channel",
    factors="factors",
    powers="powers",
    coefficients="coefficients",
    residual_quantiles="noise",
    unexplained_fraction="unexplained",
)
@dataclass(frozen=True, eq=False)
class DifferenceEquation:
    """The difference equation x(t) − x(t − 1) = Σ coefficient · Π factor ** power + noise."""

    channel: np.ndarray  # scalar index of x
    factors: np.ndarray  # (term, 3) indices, padded with the constant's
    powers: np.ndarray  # (term, 3)
    coefficients: np.ndarray  # (term,)
    residual_quantiles: np.ndarray  # (quantile,) of the training residuals, centred
    unexplained_fraction: np.ndarray  # scalar: residual sum of squares over that of the increments

    def compute_increments(self, factors: np.ndarray) -> np.ndarray:
        """Return (case,) values of x(t) − x(t − 1) without noise, from (factor, case) values."""
        return self.coefficients @ _evaluate_terms(factors, self.factors, self.powers)

    def sample_noise(self, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        """Bootstrap residuals of `shape`. If deterministic, the last axis has length 1."""
        if self.unexplained_fraction <= DETERMINISTIC_FRACTION:
            shape = (*shape[:-1], 1)
        return self.residual_quantiles[rng.integers(len(self.residual_quantiles), size=shape)]

    def find_channels(self, channel_count: int) -> np.ndarray:
        """Return the sorted indices of the channels that appear in any term."""
        return np.unique(self.factors[self.factors < 3 * channel_count] % channel_count)

    def format_equation(self, names: Sequence[str]) -> str:
        """Return the equation as text, with the channels' `names`."""
        labels = [pattern.format(name) for pattern in ("{}", "{}₋₁", "Δ{}₋₁") for name in names]
        text = ""
        for coefficient, *term in zip(self.coefficients, self.factors, self.powers, strict=True):
            parts = [
                labels[factor] + (f"^{power:g}" if power != 1 else "")
                for factor, power in zip(*term, strict=True)
                if factor < len(labels)
            ]
            sign = "−" if coefficient < 0 else "+"
            text += " ".join(["", sign, f"{abs(coefficient):.4g}", *parts])
        if self.unexplained_fraction > DETERMINISTIC_FRACTION:
            text += f" + noise of sd {self.residual_quantiles.std():.2g}"
        return f"Δ{names[int(self.channel)]} = {text.removeprefix(' +').strip() or 0}"


def build_factors(current: np.ndarray, previous: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """Return (factor, case) values from the (case, channel) rows at t, t − 1 and t − 2."""
    factors = np.c_[current, previous, previous - earlier, np.ones(len(current))]
    return np.ascontiguousarray(factors.T)


def identify_equations(
    triples: np.ndarray,
    level_channels: Sequence[int],
    inputs: Sequence[int],
    *,
    nonlinear: bool,
    physics: AllowedTerms,
) -> list[DifferenceEquation]:
    """Return difference equations in an order in which each needs only earlier ones' results.

    Args:
        triples: (case, 3, channel) consecutive rows.
        level_channels: Channels without an equation, whose current values any equation may use.
        inputs: Channels that may depend only on other inputs.
        nonlinear: Whether quadratic and cubic terms are candidates.
        physics: The only terms allowed for some channels.

    Raises:
        ValueError: If a term of `physics` is not finite on `triples`.
    """
    channel_count = triples.shape[2]
    is_nonlinear = nonlinear and channel_count <= MAX_NONLINEAR_CHANNEL_COUNT
    regression = _SparseRegression(triples, is_nonlinear, physics)
    channels = set(range(channel_count))
    ordered = set(level_channels)
    equations = []

    def append_equation(equation: DifferenceEquation) -> None:
        equations.append(equation)
        ordered.add(int(equation.channel))

    for channel in sorted(set(inputs) - ordered):
        append_equation(regression.fit_equation(channel, ordered & set(inputs), set(inputs)))
    # Unpredictable channels go first, since the others may respond to them within the step.
    for channel in sorted(channels - ordered):
        equation = regression.fit_equation(channel, ordered, channels)
        if equation.unexplained_fraction > UNPREDICTABLE_FRACTION:
            append_equation(equation)
    while ordered != channels:
        candidates = [
            regression.fit_equation(channel, ordered, ordered)
            for channel in sorted(channels - ordered)
        ]
        candidates.sort(key=_compute_sort_key)
        if candidates[0].unexplained_fraction < NEAR_EXACT_FRACTION:
            candidates = candidates[:1]
        for equation in candidates:
            with_feedback = regression.fit_equation(int(equation.channel), ordered, channels)
            threshold = max(
                MIN_FEEDBACK_GAIN * with_feedback.unexplained_fraction, DETERMINISTIC_FRACTION
            )
            append_equation(
                with_feedback if equation.unexplained_fraction > threshold else equation
            )
    return equations


def _compute_sort_key(equation: DifferenceEquation) -> tuple[float, int]:
    """Order equations by their unexplained fraction, and exact ones by their term count."""
    return max(float(equation.unexplained_fraction), TIED_FRACTION), len(equation.factors)


class _SparseRegression:
    """Stepwise regression on the R factor of the normalized matrix [terms, increments]."""

    def __init__(self, triples: np.ndarray, is_nonlinear: bool, physics: AllowedTerms) -> None:
        self.channel_count = triples.shape[2]
        self.constant_factor = 3 * self.channel_count
        library = _list_polynomial_terms(self.channel_count, is_nonlinear)
        self.library_size = len(library)
        self.physics = {
            channel: _discretize_terms(terms, channel, self.channel_count)
            for channel, terms in physics.items()
        }
        physics_terms = [term for terms in self.physics.values() for term in terms]
        self.terms = list(dict.fromkeys(library + physics_terms))
        padding = [(self.constant_factor, 1)]
        padded = np.array([[*term, *padding * (3 - len(term))] for term in self.terms])
        self.factors, self.powers = padded[..., 0].astype(int), padded[..., 1].astype(float)

        row_count = min(len(triples), MAX_ROW_COUNT, MAX_VALUE_COUNT // len(self.terms))
        triples = triples[sample_stratified_indices(len(triples), row_count)]
        self.values = build_factors(triples[:, 2], triples[:, 1], triples[:, 0])
        self.targets = (triples[:, 2] - triples[:, 1]).T
        with np.errstate(divide="ignore", invalid="ignore"):
            term_values = _evaluate_terms(self.values, self.factors, self.powers)
        columns = np.vstack([term_values, self.targets])
        del term_values
        if not np.isfinite(columns).all():
            raise ValueError("A term of `physics` divides by zero on this data.")
        self.norms = np.linalg.norm(columns, axis=1) + MIN_COLUMN_NORM
        self.r_factor: Any = np.linalg.qr(columns.T / self.norms, mode="r")
        # The extended Bayesian information criterion's penalty, as a factor on the squared error.
        penalty = np.log(row_count) + 2 * np.log(len(self.terms))
        self.min_gain = max(np.exp(penalty / row_count), MIN_TERM_GAIN)

    def fit_equation(self, channel: int, current: set[int], lagged: set[int]) -> DifferenceEquation:
        """Fit `channel` on its own past, the `current` channels at t and the `lagged` at t − 1."""
        target_index = len(self.terms) + channel
        target = self.r_factor[:, target_index]
        results = []
        for candidates in self._list_candidate_sets(channel, current, lagged):
            selected = self._eliminate_backward(self._select_forward(candidates, target), target)
            error = max(self._solve_least_squares(selected, target)[1], ROUND_OFF_FRACTION)
            results.append((error * self.min_gain ** len(selected), selected))
            if error == ROUND_OFF_FRACTION:
                break
        selected = min(results)[1]
        weights, error = self._solve_least_squares(selected, target)
        coefficients = weights * self.norms[target_index] / self.norms[selected]
        factors, powers = self.factors[selected], self.powers[selected]
        fitted = coefficients @ _evaluate_terms(self.values, factors, powers)
        residuals = np.sort(self.targets[channel] - fitted)
        probabilities = (np.arange(NOISE_QUANTILE_COUNT) + 0.5) / NOISE_QUANTILE_COUNT
        quantiles = residuals[(probabilities * len(residuals)).astype(int)]
        return DifferenceEquation(
            channel=np.array(channel),
            factors=factors,
            powers=powers,
            coefficients=coefficients,
            residual_quantiles=quantiles - quantiles.mean(),
            unexplained_fraction=np.array(error),
        )

    def _list_candidate_sets(
        self, channel: int, current: set[int], lagged: set[int]
    ) -> list[np.ndarray]:
        """Return the indices of the allowed first-order terms, linear terms and all terms.

        Heuristic: the restricted sets go first, since a greedy search over all terms tends to find
        the differenced form of an equation.
        """
        count = self.channel_count
        constant = self.constant_factor
        lagged_factors = [count + index for index in lagged | {channel}]
        usable_factors = [*current, *lagged_factors, 2 * count + channel, constant]
        is_allowed = np.asarray(np.isin(self.factors, usable_factors).all(axis=1))
        if channel in self.physics:
            is_allowed &= [term in self.physics[channel] for term in self.terms]
        else:
            is_allowed[self.library_size :] = False
        is_first_order = np.isin(self.factors, [*current, count + channel, constant]).all(axis=1)
        is_linear = (self.factors[:, 1] == constant) & (self.powers[:, 0] == 1)
        masks = is_allowed & is_first_order, is_allowed & is_linear, is_allowed
        return [np.flatnonzero(mask) for mask in masks]

    def _select_forward(self, candidates: np.ndarray, target: np.ndarray) -> list[int]:
        """Return the `candidates` that orthogonal least squares selects for `target`."""
        columns = self.r_factor[:, candidates]
        residual = target.copy()
        row_count = self.targets.shape[1]
        max_count = min(MAX_FORWARD_TERM_COUNT, len(candidates), row_count // MIN_ROWS_PER_TERM)
        # Of equivalent terms, such as x and x² for a switch, the lower index is the simpler.
        preference = 1 - TIE_BREAK_PENALTY * candidates
        selected: list[int] = []
        while len(selected) < max_count and residual @ residual > ROUND_OFF_FRACTION:
            squared_norms = np.einsum("rt,rt->t", columns, columns)
            gains = (residual @ columns) ** 2 / (squared_norms + MIN_SQUARED_NORM) * preference
            best = gains.argmax()
            if squared_norms[best] < MIN_SQUARED_NORM:
                break
            direction = columns[:, best] / squared_norms[best] ** 0.5
            columns -= np.outer(direction, direction @ columns)
            residual -= direction * (direction @ residual)
            selected.append(int(candidates[best]))
        return sorted(selected)

    def _eliminate_backward(self, selected: list[int], target: np.ndarray) -> list[int]:
        """Remove terms from `selected` until each one reduces the error by `min_gain`."""
        while selected:
            weights, error = self._solve_least_squares(selected, target)
            inverse = np.linalg.inv(np.linalg.qr(self.r_factor[:, selected]).R)
            error_increases = weights**2 / np.square(inverse).sum(axis=1)
            threshold = max(ROUND_OFF_FRACTION, self.min_gain * error)
            if len(selected) <= MAX_TERM_COUNT and error + error_increases.min() > threshold:
                break
            selected.pop(int(error_increases.argmin()))
        return selected

    def _solve_least_squares(
        self, selected: list[int], target: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """Return the weights of the `selected` normalized terms, and the squared error."""
        weights = np.linalg.lstsq(self.r_factor[:, selected], target)[0]
        return weights, float(np.square(target - self.r_factor[:, selected] @ weights).sum())


def _evaluate_terms(factors: np.ndarray, indices: np.ndarray, powers: np.ndarray) -> np.ndarray:
    """Return (term, case) from (factor, case) `factors` and (term, 3) `indices` and `powers`.

    A fractional power of a negative number is evaluated at 0.
    """
    values = factors[indices]
    for index in zip(*np.nonzero(powers != 1), strict=True):
        base = values[index] if powers[index] % 1 == 0 else np.maximum(values[index], 0)
        values[index] = base * base * base if powers[index] == 3 else base ** powers[index]
    return values[:, 0] * values[:, 1] * values[:, 2]


def _list_polynomial_terms(channel_count: int, is_nonlinear: bool) -> list[Term]:
    """Return the constant, each factor and, if `is_nonlinear`, same-time quadratics and cubes."""
    terms: list[Term] = [(), *(((factor, 1),) for factor in range(3 * channel_count))]
    if is_nonlinear:
        for factors in range(channel_count), range(channel_count, 2 * channel_count):
            for first, second in combinations_with_replacement(factors, 2):
                terms.append(((first, 2),) if first == second else ((first, 1), (second, 1)))
            terms += [((factor, 3),) for factor in factors]
    return terms


def _discretize_terms(terms: list[Term], channel: int, channel_count: int) -> list[Term]:
    """Return each of `terms` twice: with only `channel` at t − 1, and with all factors at t − 1."""
    discretized = []
    for term in terms:
        for lag_all in False, True:
            factors = [
                (factor + channel_count if lag_all or factor == channel else factor, power)
                for factor, power in term
            ]
            discretized.append(tuple(sorted(factors)))
    return discretized
