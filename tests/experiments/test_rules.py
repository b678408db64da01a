"""The strict rules for verdicts."""

import pytest

from uqdyn.experiments.claims import ThresholdCriterion
from uqdyn.experiments.rules import Rule, apply_rule


def make_criteria(*values):
    return [ThresholdCriterion("error", value, "<", 10) for value in values]


@pytest.mark.parametrize(
    ("deciding", "supporting", "expected", "expected_first"),
    [
        ([[1, 2, 3]], [1], "reproduced", "reproduced"),
        ([[1, 2, 30]], [1], "partly", "partly"),
        ([[1, 20, 30]], [1], "not reproduced", "partly"),
        ([9.6], [1], "partly", "partly"),
        ([10.4], [1], "partly", "partly"),
        ([10.6], [1], "not reproduced", "partly"),
        ([1, 20], [1], "not reproduced", "partly"),
        ([1], [1, 11], "partly", "partly"),
        ([1], [[1, 2, 30]], "reproduced", "partly"),
        ([20], [20], "not reproduced", "not reproduced"),
    ],
)
def test_deciding_part_decides(deciding, supporting, expected, expected_first):
    rule = Rule(make_criteria(*deciding), make_criteria(*supporting))
    assert (rule.verdict, rule.first_verdict) == (expected, expected_first)


def test_trivial_baseline_lowers_only_strict_verdict():
    rule = Rule(make_criteria(1), baseline=make_criteria(11))
    assert (rule.verdict, rule.first_verdict) == ("partly", "reproduced")


def test_row_separates_published_staged_and_first_verdicts():
    published = Rule(make_criteria(20), make_criteria(2), first=make_criteria(9.9))
    row = apply_rule("U7", published, Rule(make_criteria(1)), training_steps=5)
    assert row["verdict"] == "not reproduced"
    assert (row["verdict_staged"], row["verdict_first_rule"]) == ("reproduced", "partly")
    assert (row["our_value"], row["staged_value"]) == ("error: 20; error: 2", "error: 1")
    assert (row["kind"], row["training_steps"]) == ("method", 5)
    assert row["rule"] == "deciding: error < 10; error < 10"


def test_rule_without_deciding_part_raises():
    with pytest.raises(ValueError, match="`deciding`"):
        Rule([], make_criteria(1))
