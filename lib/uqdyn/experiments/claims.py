"""The criteria that turn measurements into a verdict on one of the papers' claims."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from uqdyn.core.statistics import compute_t_half_width
from uqdyn.experiments.published import PAPERS

COLUMNS = (
    "id paper section claim paper_value our_value spread rule verdict data profile notebook "
    "kind training_steps verdict_first_rule staged_value verdict_staged"
)
CLAIMS_KEY = "uqdyn_claims"  # in the metadata of a cell's output

REPRODUCED = "reproduced"
PARTLY = "partly"
NOT_REPRODUCED = "not reproduced"
NOT_TESTABLE = "not testable"

# Heuristic: a value this close to its threshold could cross it with another processor's rounding.
RELATIVE_MARGIN = 0.05
SIGNIFICANT_DIGITS = 3
COMPARISONS = {
    "<": operator.lt,
    "≤": operator.le,
    ">": operator.gt,
    "≥": operator.ge,
    "=": operator.eq,
}


@dataclass(frozen=True)
class ThresholdCriterion:
    """The criterion `value <relation> threshold`, for the value of every seed.

    The verdict is "partly" if the seeds disagree, or if the relation is an inequality and the
    median lies within `RELATIVE_MARGIN` of the threshold.

    Attributes:
        label: The name of the measure.
        values: A number, or one number per seed.
        relation: A key of `COMPARISONS`.
        threshold: The value to compare with.

    Raises:
        ValueError: `values` is empty, it or `threshold` contains NaN, or `relation` is unknown.
    """

    label: str
    values: Any
    relation: str
    threshold: float

    def __post_init__(self) -> None:
        if self.relation not in COMPARISONS:
            raise ValueError(
                f"`relation` must be one of {list(COMPARISONS)}; got {self.relation!r}."
            )
        values = self.seed_values
        if not values.size or np.isnan(values).any() or np.isnan(self.threshold):
            raise ValueError(
                f"The measure {self.label!r} needs at least one value and no NaN; got `values` "
                f"{values.tolist()} and `threshold` {self.threshold}."
            )

    @property
    def seed_values(self) -> np.ndarray:
        return np.atleast_1d(np.asarray(self.values, dtype=float))

    @property
    def summary(self) -> str:
        return f"{self.label}: {_format_measure(np.median(self.seed_values))}"

    @property
    def rule(self) -> str:
        return f"{self.label} {self.relation} {self.threshold:g}"

    @property
    def is_median_met(self) -> bool:
        return bool(COMPARISONS[self.relation](np.median(self.seed_values), self.threshold))

    @property
    def is_median_marginal(self) -> bool:
        distance = abs(np.median(self.seed_values) - self.threshold)
        return self.relation != "=" and bool(distance < RELATIVE_MARGIN * abs(self.threshold))

    @property
    def verdict(self) -> str:
        if self.is_median_marginal:
            return PARTLY
        is_met = COMPARISONS[self.relation](self.seed_values, self.threshold)
        if is_met.all():
            return REPRODUCED
        return PARTLY if is_met.any() else NOT_REPRODUCED


@dataclass(frozen=True)
class RankingCriterion:
    """The criterion that `model` has the best mean score over seeds.

    Its advantage over each other model must exceed, by `RELATIVE_MARGIN`, the larger half-width of
    the two means' 95 % confidence intervals. With any smaller advantage the verdict is "partly".

    Attributes:
        label: The name of the measure.
        scores: The scores, indexed by "model" and then by seed.
        model: The model that is claimed to be best.
        highest: Whether the highest score is the best, instead of the lowest.

    Raises:
        ValueError: A score is NaN, `model` is absent or alone, or a model has fewer than 2 seeds.
    """

    label: str
    scores: pd.Series
    model: str
    highest: bool = False

    def __post_init__(self) -> None:
        if self.scores.isna().any():
            raise ValueError(
                f"The measure {self.label!r} is NaN in `scores` at "
                f"{self.scores.index[self.scores.isna()].tolist()}."
            )
        seed_counts = self.scores.groupby("model").count()
        if self.model not in seed_counts or len(seed_counts) < 2 or seed_counts.min() < 2:
            raise ValueError(
                f"The measure {self.label!r} needs `scores` of {self.model!r} and of another "
                f"model, with at least 2 seeds each; got the seed counts {seed_counts.to_dict()}."
            )

    @property
    def seed_values(self) -> np.ndarray:
        return self.scores[self.model].to_numpy(float)

    @property
    def summary(self) -> str:
        means = self.scores.groupby("model").mean()
        baseline = self._advantages.idxmin()  # the best of the other models
        return f"{self.label}: {means[self.model]:.4f} against {means[baseline]:.4f} ({baseline})"

    @property
    def rule(self) -> str:
        return f"{self.label} {'highest' if self.highest else 'lowest'}, beyond the 95 % interval"

    @property
    def verdict(self) -> str:
        groups = self.scores.groupby("model")
        half_widths = compute_t_half_width(groups.std(), groups.count())
        larger_half_widths = half_widths.drop(self.model).clip(lower=half_widths[self.model])
        if (self._advantages > (1 + RELATIVE_MARGIN) * larger_half_widths).all():
            return REPRODUCED
        return PARTLY if (self._advantages > 0).all() else NOT_REPRODUCED

    @property
    def _advantages(self) -> pd.Series:
        """The margin by which the mean of `model` is better than each other model's."""
        means = self.scores.groupby("model").mean() * (-1 if self.highest else 1)
        return means.drop(self.model) - means[self.model]


Criterion = ThresholdCriterion | RankingCriterion


def combine_verdicts(criteria: Sequence[Criterion]) -> str:
    """Return the verdict common to all `criteria`, or else "partly". Raise ValueError if empty."""
    if not criteria:
        raise ValueError("A verdict needs at least one entry in `criteria`; got none.")
    verdicts = {criterion.verdict for criterion in criteria}
    return verdicts.pop() if len(verdicts) == 1 else PARTLY


def judge_claim(
    claim_id: str,
    *criteria: Criterion,
    note: str = "",
    data: str = "our wake simulation",
    testable: bool = True,
) -> dict[str, Any]:
    """Return a claim's row of claims.csv by the first rules, in which all `criteria` are equal.

    The row also has each measure's seeds, under "values".

    Args:
        claim_id: The claim's key in `PAPERS`, such as "U4".
        criteria: The criteria whose verdicts are combined.
        note: A qualification, appended to the claim's text.
        data: The name of the data that was measured.
        testable: If False, the verdict is "not testable" whatever the criteria give.

    Raises:
        ValueError: `claim_id` is unknown, or a testable claim has no `criteria`.
    """
    paper = next((name for name, claims in PAPERS.items() if claim_id in claims), None)
    if paper is None:
        raise ValueError(f"`claim_id` must be a claim of {list(PAPERS)}; got {claim_id!r}.")
    claim = PAPERS[paper][claim_id]
    verdict = combine_verdicts(criteria) if testable else NOT_TESTABLE
    seed_values = [criterion.seed_values for criterion in criteria]
    ranges = [
        f"{_format_measure(values.min())} to {_format_measure(values.max())}"
        for values in seed_values
        if len(values) > 1
    ]
    return {
        "id": claim_id,
        "paper": paper,
        "section": claim.section,
        "claim": f"{claim.claim} ({note})" if note else claim.claim,
        "paper_value": claim.paper_value,
        "our_value": "; ".join(criterion.summary for criterion in criteria),
        "spread": "; ".join(ranges),
        "rule": "; ".join(criterion.rule for criterion in criteria),
        "verdict": verdict,
        "data": data,
        "kind": claim.kind,
        "verdict_first_rule": verdict,
        "values": {
            criterion.label: [float(_format_measure(value)) for value in criterion.seed_values]
            for criterion in criteria
        },
    }


def format_significant(value: float, digit_count: int) -> str:
    """Round `value` to `digit_count` significant digits: 1234.5 to "1230", not "1.23e+03"."""
    rounded = float(f"{value:.{digit_count}g}")
    return f"{rounded:g}"


def _format_measure(value: Any) -> str:
    """Format an integer exactly, and any other `value` to `SIGNIFICANT_DIGITS`."""
    if float(value).is_integer():
        return f"{value:.0f}"
    return format_significant(value, SIGNIFICANT_DIGITS)
