"""The terms of an equation, as `physics` gives them to the grey box and to the hybrid model."""

Term = tuple[tuple[int, float], ...]  # (factor, power) pairs
# For some channel indices, the only terms that their equations may have, in factors at time t.
AllowedTerms = dict[int, list[Term]]
