"""Identification of the physics operator f from the training split.

The paper never states f. It is estimated here by sparse regression on a library of monomials, as in
SINDy (Brunton, Proctor and Kutz, 2016), with the backward difference xₜ − xₜ₋₁ ≈ f(xₜ) as the rate.
"""

from itertools import combinations_with_replacement

import numpy as np

from uqdyn.core.subsample import sample_stratified_indices
from uqdyn.core.terms import AllowedTerms, Term
from uqdyn.papers.hybrid.physics_operator import PhysicsOperator
from uqdyn.papers.hybrid.sparse_regression import fit_sparse_regression
from uqdyn.papers.hybrid.windows import DataSplits

MAX_ROW_COUNT = 40_000
MAX_DEGREE = 3
MAX_UNEXPLAINED_FRACTION = 0.05  # heuristic: of a channel's mean squared rate
MIN_COLUMN_NORM = 1e-30  # avoids division by zero for a monomial that is always 0

Monomial = tuple[int, ...]  # a row of `PhysicsOperator.terms`


def fit_physics_operator(
    splits: DataSplits, allowed_terms: AllowedTerms | None = None
) -> PhysicsOperator:
    """Call `identify_operator` on a stratified sample of the training windows' first steps."""
    windows = splits.training
    rows = windows.start_indices[sample_stratified_indices(len(windows), MAX_ROW_COUNT)]
    previous_states = windows.series[rows].double().numpy()
    states = windows.series[rows + 1].double().numpy()
    return identify_operator(previous_states, states, splits.mean, splits.std, allowed_terms)


def identify_operator(
    previous_states: np.ndarray,
    states: np.ndarray,
    mean: np.ndarray,
    scale: np.ndarray,
    allowed_terms: AllowedTerms | None = None,
) -> PhysicsOperator:
    """Regress each channel's rate on monomials of `states`, in physical units.

    A channel gets no equation if its regression leaves more than `MAX_UNEXPLAINED_FRACTION`
    unexplained, as for a random input or a second-order response.

    Args:
        previous_states: The z-scored xₜ₋₁, with shape (row, channel).
        states: The z-scored xₜ, with the same shape.
        mean: The mean used for z-scoring, with shape (channel,).
        scale: The standard deviation used for z-scoring, with shape (channel,).
        allowed_terms: Candidate terms by channel index. A listed channel always gets an equation.
            For the others, the candidates are all monomials up to degree 2, and the cubes.

    Raises:
        ValueError: If a term in `allowed_terms` isn't a monomial of degree at most 3.
    """
    channel_count = states.shape[1]
    default_monomials = _list_default_monomials(channel_count)
    allowed_monomials = {
        channel: [_convert_to_monomial(term, channel_count) for term in terms]
        for channel, terms in (allowed_terms or {}).items()
    }
    additional_monomials = [term for terms in allowed_monomials.values() for term in terms]
    library = list(dict.fromkeys(default_monomials + additional_monomials))
    terms = np.array(library)

    features = _evaluate_monomials(terms, states * scale + mean)
    feature_norms = np.maximum(np.linalg.norm(features, axis=0), MIN_COLUMN_NORM)
    features /= feature_norms
    rates = (states - previous_states) * scale
    rate_scale = np.sqrt(np.mean(rates**2, axis=0))
    gram = features.T @ features
    projections = features.T @ rates

    coefficients = np.zeros_like(projections)
    explained = np.zeros(channel_count)
    for channel in np.flatnonzero(rate_scale):
        candidates = allowed_monomials.get(int(channel), default_monomials)
        indices = [library.index(monomial) for monomial in candidates]
        rate_norm = np.linalg.norm(rates[:, channel])
        solution, explained[channel] = fit_sparse_regression(
            gram[np.ix_(indices, indices)], projections[indices, channel] / rate_norm
        )
        coefficients[indices, channel] = solution * rate_norm / feature_norms[indices]

    has_equation = explained > 1 - MAX_UNEXPLAINED_FRACTION
    has_equation |= np.isin(range(channel_count), list(allowed_monomials))
    channels = np.flatnonzero(has_equation)
    is_term_used = coefficients[:, channels].any(axis=1)
    return PhysicsOperator(
        terms=terms[is_term_used],
        channels=channels,
        coefficients=coefficients[is_term_used][:, channels],
        mean=mean,
        scale=scale,
        rate_scale=rate_scale[channels],
        explained=explained,
    )


def _list_default_monomials(channel_count: int) -> list[Monomial]:
    """Return the constant, linear, quadratic and pure cubic monomials, in that order."""
    constant = channel_count
    pairs = combinations_with_replacement(range(constant, -1, -1), 2)
    up_to_quadratic: list[Monomial] = [(low, high, constant) for high, low in pairs]
    return up_to_quadratic + [(channel,) * MAX_DEGREE for channel in range(channel_count)]


def _convert_to_monomial(term: Term, channel_count: int) -> Monomial:
    """Convert (channel, power) pairs to factor indices, padded with the constant's index."""
    powers = [power for _, power in term]
    if sum(powers) > MAX_DEGREE or any(power not in range(1, MAX_DEGREE + 1) for power in powers):
        raise ValueError(
            f"The hybrid model's `physics` must be polynomials of degree {MAX_DEGREE} at most; "
            f"got a term with powers {powers}."
        )
    factors = [channel for channel, power in term for _ in range(int(power))]
    padding = [channel_count] * (MAX_DEGREE - len(factors))
    return tuple(factors + padding)


def _evaluate_monomials(terms: np.ndarray, states: np.ndarray) -> np.ndarray:
    """Evaluate `terms` (term, 3) at `states` (row, channel), giving shape (row, term)."""
    factors = np.c_[states, np.ones(len(states))]
    return factors[:, terms[:, 0]] * factors[:, terms[:, 1]] * factors[:, terms[:, 2]]
