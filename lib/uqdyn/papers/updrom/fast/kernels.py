"""One step of the rollout on `FoldedWeights`, and its gradient, compiled in single precision.

The runs are the last axis of every array, so that the innermost loops are vectorised. Indices: h is
a head, j a position in the window, f a feature, w a token's entry, u a hidden unit and r a run. A
`backpropagate_` function takes the gradient of the output of the function before it, and the arrays
that it saved. It adds to the weights' `gradients`, and returns the gradient of that input.
"""

import numpy as np

from uqdyn.core.compilation import compile_fastmath, compile_inline
from uqdyn.papers.updrom.fast.folding import FoldedWeights

Saved = tuple[np.ndarray, ...]

# Single-precision constants prevent the promotion of float32 expressions to float64.
ZERO, HALF, ONE = np.float32(0), np.float32(0.5), np.float32(1)
LAYER_NORM_EPSILON = np.float32(1e-5)  # torch's default
MIN_EXPONENT, EXPONENT_DIVISOR, SQUARING_COUNT = np.float32(-20), np.float32(16), 4
TAYLOR_RECIPROCALS = tuple(1 / np.arange(8, 0, -1, dtype=np.float32))
NORMAL_DENSITY_AT_ZERO = np.float32((2 * np.pi) ** -0.5)
# Abramowitz and Stegun, formula 26.2.17, whose error is below 7.5e-8.
TAIL_SCALE = np.float32(0.2316419)
TAIL_COEFFICIENTS = tuple(
    np.array([1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.319381530], np.float32)
)


@compile_inline
def compute_exp(exponent: np.float32) -> np.float32:
    """Return exp(`exponent`) for `exponent` ≤ 0, within 2e-6. Unlike `math.exp`, it vectorises."""
    reduced, value = max(exponent, MIN_EXPONENT) / EXPONENT_DIVISOR, ONE
    for reciprocal in TAYLOR_RECIPROCALS:
        value = ONE + value * reduced * reciprocal
    for _ in range(SQUARING_COUNT):
        value *= value
    return value


@compile_fastmath
def apply_gelu(hidden: np.ndarray, bias: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return GELU(x) = x Φ(x) and its derivative, at x = `hidden` (u, r) + `bias` (u, 1)."""
    values, slopes = np.empty_like(hidden), np.empty_like(hidden)
    for u in range(hidden.shape[0]):
        offset = bias[u, 0]
        for r in range(hidden.shape[1]):
            x = hidden[u, r] + offset
            density = NORMAL_DENSITY_AT_ZERO * compute_exp(-HALF * x * x)
            t, tail = ONE / (ONE + TAIL_SCALE * abs(x)), ZERO
            for coefficient in TAIL_COEFFICIENTS:
                tail = (tail + coefficient) * t
            cdf = ONE - density * tail if x > 0 else density * tail
            values[u, r], slopes[u, r] = x * cdf, cdf + x * density
    return values, slopes


@compile_fastmath
def sum_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return Σᵢ `left`[i, r] `right`[i, r]."""
    total = np.zeros_like(left[0])
    for i in range(left.shape[0]):
        for r in range(left.shape[1]):
            total[r] += left[i, r] * right[i, r]
    return total


@compile_fastmath
def add_to(total: np.ndarray, values: np.ndarray) -> None:
    """Add the matrix `values` to `total`. Unlike numba's `+=`, this loop is vectorised."""
    for i in range(values.shape[0]):
        for r in range(values.shape[1]):
            total[i, r] += values[i, r]


@compile_fastmath
def add_row_sums(column: np.ndarray, values: np.ndarray) -> None:
    """Add Σᵣ `values`[i, r] to `column`[i, 0]."""
    for i in range(values.shape[0]):
        total = ZERO
        for r in range(values.shape[1]):
            total += values[i, r]
        column[i, 0] += total


@compile_fastmath
def apply_attention(window: np.ndarray, weights: FoldedWeights) -> tuple[np.ndarray, Saved]:
    """Return the last token (w, r) after both attentions on `window` (j, latent, r)."""
    lookback, latent_size, run_count = window.shape
    feature_count = latent_size + lookback
    features = np.zeros((lookback, feature_count, run_count), np.float32)
    inverse_std = np.empty((lookback, run_count), np.float32)
    for j in range(lookback):
        for f in range(latent_size):
            for r in range(run_count):
                features[j, f, r] = window[j, f, r]
        features[j, latent_size + j] = ONE
        variance = sum_products(features[j], weights.variance_form @ features[j])
        for r in range(run_count):
            inverse_std[j, r] = ONE / np.sqrt(variance[r])
        for f in range(feature_count):
            for r in range(run_count):
                features[j, f, r] *= inverse_std[j, r]

    queries = weights.query_weight @ features[-1]
    for i in range(len(queries)):
        for r in range(run_count):
            queries[i, r] += weights.query_bias[i, 0]
    queries_by_head = queries.reshape(-1, feature_count, run_count)
    attention = np.zeros((len(queries_by_head), lookback, run_count), np.float32)
    attended = np.zeros_like(queries_by_head)
    for h in range(len(attention)):
        largest, total = np.full(run_count, -np.inf, np.float32), np.zeros(run_count, np.float32)
        for j in range(lookback):
            for index in range(latent_size + 1):  # the other positions' features are zero
                f = index if index < latent_size else latent_size + j
                for r in range(run_count):
                    attention[h, j, r] += queries_by_head[h, f, r] * features[j, f, r]
            for r in range(run_count):
                largest[r] = max(largest[r], attention[h, j, r])
        for j in range(lookback):
            for r in range(run_count):
                attention[h, j, r] = compute_exp(attention[h, j, r] - largest[r])
                total[r] += attention[h, j, r]
        for j in range(lookback):
            for r in range(run_count):
                attention[h, j, r] /= total[r]
            for index in range(latent_size + 1):
                f = index if index < latent_size else latent_size + j
                for r in range(run_count):
                    attended[h, f, r] += attention[h, j, r] * features[j, f, r]
    token = weights.attended_weight @ attended.reshape(-1, run_count)
    add_to(token, weights.latent_weight @ window[-1])
    add_to(token, weights.token_bias)
    return token, (window, features, inverse_std, queries_by_head, attention, attended)


@compile_fastmath
def backpropagate_attention(
    d_token: np.ndarray, saved: Saved, weights: FoldedWeights, gradients: FoldedWeights
) -> np.ndarray:
    window, features, inverse_std, queries, attention, attended = saved
    lookback, latent_size, run_count = window.shape
    d_attended = (weights.attended_weight.T @ d_token).reshape(attended.shape)
    d_features, d_queries = np.zeros_like(features), np.zeros_like(queries)
    for h in range(len(attention)):
        mean_d_attention = sum_products(d_attended[h], attended[h])
        for j in range(lookback):
            d_score = -mean_d_attention
            for index in range(latent_size + 1):
                f = index if index < latent_size else latent_size + j
                for r in range(run_count):
                    d_score[r] += d_attended[h, f, r] * features[j, f, r]
            for r in range(run_count):
                d_score[r] *= attention[h, j, r]
            for index in range(latent_size + 1):
                f = index if index < latent_size else latent_size + j
                for r in range(run_count):
                    d_queries[h, f, r] += d_score[r] * features[j, f, r]
                for r in range(run_count):
                    d_features[j, f, r] += (
                        attention[h, j, r] * d_attended[h, f, r] + d_score[r] * queries[h, f, r]
                    )
    flat_d_queries = d_queries.reshape(-1, run_count)
    add_to(d_features[-1], weights.query_weight.T @ flat_d_queries)
    add_to(gradients.query_weight, flat_d_queries @ features[-1].T)
    add_row_sums(gradients.query_bias, flat_d_queries)
    add_to(gradients.attended_weight, d_token @ attended.reshape(-1, run_count).T)
    add_to(gradients.latent_weight, d_token @ window[-1].T)
    add_to(gradients.token_bias, d_token)

    d_window, scaled = np.empty_like(window), np.empty_like(features[0])
    for j in range(lookback):
        radial = sum_products(d_features[j], features[j])  # −2σ² times the gradient of σ²
        for f in range(features.shape[1]):
            for r in range(run_count):
                scaled[f, r] = -HALF * radial[r] * features[j, f, r]
        add_to(gradients.variance_form, scaled @ features[j].T)
        transformed = weights.variance_form @ features[j]
        for f in range(latent_size):
            for r in range(run_count):
                tangential = d_features[j, f, r] - radial[r] * transformed[f, r]
                d_window[j, f, r] = tangential * inverse_std[j, r]
    add_to(d_window[-1], weights.latent_weight.T @ d_token)
    return d_window


@compile_fastmath
def predict_latent(token: np.ndarray, weights: FoldedWeights) -> tuple[np.ndarray, Saved]:
    """Return ẑ (latent, r): the feed-forward layer and the head on `token` (w, r)."""
    width, run_count = token.shape
    averaging = np.full(width, 1 / width, np.float32)
    mean, standardised = averaging @ token, np.empty_like(token)
    for w in range(width):
        for r in range(run_count):
            standardised[w, r] = token[w, r] - mean[r]
    variance = sum_products(standardised, standardised) * averaging[0]
    inverse_std = ONE / np.sqrt(variance + LAYER_NORM_EPSILON)
    for w in range(width):
        for r in range(run_count):
            standardised[w, r] *= inverse_std[r]
    activations, slopes = apply_gelu(weights.expand_weight @ standardised, weights.expand_bias)
    latent = weights.head_weight @ token + weights.contract_weight @ activations + weights.head_bias
    return latent, (token, standardised, inverse_std, activations, slopes)


@compile_fastmath
def backpropagate_prediction(
    d_latent: np.ndarray, saved: Saved, weights: FoldedWeights, gradients: FoldedWeights
) -> np.ndarray:
    token, standardised, inverse_std, activations, slopes = saved
    width, run_count = token.shape
    d_hidden = weights.contract_weight.T @ d_latent
    for u in range(len(d_hidden)):
        for r in range(run_count):
            d_hidden[u, r] *= slopes[u, r]
    d_standardised = weights.expand_weight.T @ d_hidden
    averaging = np.full(width, 1 / width, np.float32)
    mean = averaging @ d_standardised
    radial = sum_products(d_standardised, standardised) * averaging[0]
    d_token = weights.head_weight.T @ d_latent
    for w in range(width):
        for r in range(run_count):
            tangential = d_standardised[w, r] - mean[r] - radial[r] * standardised[w, r]
            d_token[w, r] += tangential * inverse_std[r]
    add_to(gradients.expand_weight, d_hidden @ standardised.T)
    add_row_sums(gradients.expand_bias, d_hidden)
    add_to(gradients.contract_weight, d_latent @ activations.T)
    add_to(gradients.head_weight, d_latent @ token.T)
    add_row_sums(gradients.head_bias, d_latent)
    return d_token
