from itertools import combinations

from uqdyn.experiments.hybrid.comparison import (
    ENSEMBLE_SEED_OFFSETS,
    ENSEMBLE_SIZE,
    ModelComparison,
    estimate_training_minutes,
)
from uqdyn.experiments.hybrid.series import SeriesSource
from uqdyn.experiments.study import Study


def test_real_file_enables_training_without_modifying_study(monkeypatch, tmp_path):
    real_series = SeriesSource(20_000, 10, content_id="0" * 64)
    monkeypatch.setattr(SeriesSource, "from_path", lambda *_: real_series)
    study = Study(profile="standard", seed=0, retrain=False, out=str(tmp_path))
    expected_attributes = dict(vars(study))
    comparison = ModelComparison(study, "data.csv")
    assert comparison.store.allow_training
    assert not study.store.allow_training
    assert vars(study) == expected_attributes


def test_ensembles_have_at_most_two_common_members():
    ensembles = [set(offsets) for offsets in ENSEMBLE_SEED_OFFSETS]
    assert {len(ensemble) for ensemble in ensembles} == {ENSEMBLE_SIZE}
    assert max(len(first & second) for first, second in combinations(ensembles, 2)) == 2


def test_training_estimate_counts_all_runs():
    # Search, ensemble members, six other models at five seeds, and distribution shift.
    assert estimate_training_minutes() == 17 + 10 + 6 * 5 + 8
