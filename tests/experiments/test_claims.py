import numpy as np
import pandas as pd
import pytest

from uqdyn.experiments.claims import (
    RankingCriterion,
    ThresholdCriterion,
    combine_verdicts,
    judge_claim,
)


@pytest.mark.parametrize(
    ("values", "relation", "expected"),
    [
        ([1, 2, 3], "<", "reproduced"),
        ([1, 2, 3], ">", "not reproduced"),
        ([1, 2, 30], "<", "partly"),
        (9.6, "<", "partly"),
        (10.4, "<", "partly"),
        (10.6, "<", "not reproduced"),
        (10, "=", "reproduced"),
        ([10, 11], "=", "partly"),
    ],
)
def test_threshold_criterion_verdict(values, relation, expected):
    assert ThresholdCriterion("x", values, relation, 10).verdict == expected


def test_mixed_criteria_give_partly():
    assert (
        combine_verdicts([ThresholdCriterion("a", 1, "<", 10), ThresholdCriterion("b", 1, ">", 10)])
        == "partly"
    )


def test_claim_row_reports_median_and_range():
    row = judge_claim("U7", ThresholdCriterion("worst", [0.01234, 0.05, 0.02], "<", 0.2))
    assert (row["our_value"], row["spread"]) == ("worst: 0.02", "0.0123 to 0.05")
    assert (row["paper"], row["rule"]) == ("updrom", "worst < 0.2")


@pytest.mark.parametrize(
    ("gap", "highest", "expected"),
    [
        (1.0, False, "reproduced"),
        (0.2, False, "partly"),  # the interval's half-width is 0.248
        (-0.2, False, "not reproduced"),
        (-1.0, True, "not reproduced"),  # it is still below the third model
    ],
)
def test_ranking_gap_must_exceed_confidence_interval(gap, highest, expected):
    seeds = pd.Series([0.9, 1.0, 1.1])
    scores = pd.concat(
        {"proposed": seeds, "second": seeds + gap, "third": seeds + 9}, names=["model"]
    )
    assert RankingCriterion("error", scores, "proposed", highest).verdict == expected
    assert RankingCriterion("error", -scores, "proposed", not highest).verdict == expected


def test_untestable_claim_overrides_verdict():
    assert (
        judge_claim("H2", ThresholdCriterion("off", 1, "<", 15), testable=False)["verdict"]
        == "not testable"
    )


@pytest.mark.parametrize(
    ("values", "threshold"), [(np.nan, 10), ([1, np.nan, 3], 10), ([], 10), (None, 10), (1, np.nan)]
)
def test_threshold_criterion_rejects_nan_and_empty_measures(values, threshold):
    with pytest.raises(ValueError, match="'error' needs at least one value and no NaN"):
        ThresholdCriterion("error", values, "<", threshold)


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        ({"proposed": [1, 2, np.nan], "baseline": [8, 9, 10]}, r"NaN.*'proposed', 2"),
        ({"proposed": [1, 2], "baseline": [8, 9], "diverged": [np.nan] * 2}, r"NaN.*'diverged', 0"),
        ({"proposed": [], "baseline": [8, 9], "other": [8, 9]}, "at least 2 seeds"),
        ({"proposed": [1, 2], "baseline": [8]}, "'baseline': 1"),
        ({"proposed": [1, 2]}, "another model"),
    ],
)
def test_ranking_criterion_rejects_nan_and_missing_seeds(scores, message):
    series = {model: pd.Series(values, dtype=float) for model, values in scores.items()}
    with pytest.raises(ValueError, match=message):
        RankingCriterion("error", pd.concat(series, names=["model"]), "proposed")


def test_claim_without_criteria_raises():
    with pytest.raises(ValueError, match="at least one entry in `criteria`"):
        judge_claim("U7")


def test_unknown_claim_and_relation_raise():
    with pytest.raises(ValueError, match=r"`claim_id`.*'U99'"):
        judge_claim("U99", ThresholdCriterion("error", 1, "<", 10))
    with pytest.raises(ValueError, match=r"`relation`.*'<='"):
        ThresholdCriterion("error", 1, "<=", 10)
