"""The strict rules for verdicts: one part of a rule decides, and the others can only lower it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from uqdyn.experiments.claims import (
    NOT_REPRODUCED,
    PARTLY,
    REPRODUCED,
    ThresholdCriterion,
    combine_verdicts,
    judge_claim,
)

Criteria = Sequence[ThresholdCriterion]


@dataclass(frozen=True)
class Rule:
    """A claim's criteria, measured on the seeds of one recipe.

    The verdict is "not reproduced" if the median seed misses a deciding criterion by more than
    `RELATIVE_MARGIN`. It is "partly" if that median is marginal, if the seeds straddle a deciding
    threshold, or if the median misses any other criterion.

    Attributes:
        deciding: The criteria that decide.
        supporting: The further parts of the claim.
        baseline: That the deciding measure is better than a trivial baseline's.
        first: The criteria of the first rules, where they aren't `deciding` and `supporting`.
    """

    deciding: Criteria
    supporting: Criteria = ()
    baseline: Criteria = ()
    first: Criteria = ()

    def __post_init__(self) -> None:
        if not self.deciding:
            raise ValueError("A rule needs at least one entry in `deciding`; got none.")

    @property
    def criteria(self) -> list[ThresholdCriterion]:
        return [*self.deciding, *self.supporting, *self.baseline]

    @property
    def verdict(self) -> str:
        if not all(part.is_median_met or part.is_median_marginal for part in self.deciding):
            return NOT_REPRODUCED
        is_clear = combine_verdicts(self.deciding) == REPRODUCED
        is_complete = all(part.is_median_met for part in self.criteria)
        return REPRODUCED if is_clear and is_complete else PARTLY

    @property
    def first_verdict(self) -> str:
        return combine_verdicts(self.first or [*self.deciding, *self.supporting])

    @property
    def text(self) -> str:
        deciding = " and ".join(part.rule for part in self.deciding)
        others = [part.rule for part in (*self.supporting, *self.baseline)]
        return "; ".join([f"deciding: {deciding}", *others])


def apply_rule(
    claim_id: str,
    published: Rule,
    staged: Rule | None = None,
    *,
    training_steps: int | None = None,
    **details: Any,
) -> dict[str, Any]:
    """Return a claim's row of claims.csv by the strict rules.

    Args:
        claim_id: The claim's key in `PAPERS`, such as "U4".
        published: Its rule, measured on the paper's own method. This gives the verdict.
        staged: The same rule, measured on our staged training, if the claim depends on training.
        training_steps: The budget of the paper's method: the smallest, if several models are used.
        details: The `note` and `data` of `judge_claim`.
    """
    row = judge_claim(claim_id, *published.criteria, **details) | {
        "rule": published.text,
        "verdict": published.verdict,
        "verdict_first_rule": published.first_verdict,
        "training_steps": training_steps,
    }
    if staged:
        row["staged_value"] = "; ".join(part.summary for part in staged.criteria)
        row["verdict_staged"] = staged.verdict
    return row
