"""A study's choice between shipped and computed results."""

import pytest

from uqdyn.experiments import study as study_module
from uqdyn.experiments.job import define_job
from uqdyn.experiments.store import MissingResultError
from uqdyn.experiments.study import Study


@define_job("identity", revision=1, minutes=0, uses_torch=False)
def return_seed(*, seed):
    return {"seed": seed}


def create_study(output_directory, profile="standard", retrain=False):
    return Study(profile=profile, seed=0, retrain=retrain, out=str(output_directory))


def test_only_first_seed_is_computed_without_retrain(tmp_path):
    study = create_study(tmp_path)
    assert study.evaluate_seeds([return_seed(seed=4)])[0]["seed"] == 4
    with pytest.raises(MissingResultError, match=return_seed(seed=5).key):
        study.evaluate_seeds([return_seed(seed=4), return_seed(seed=5)])


def test_missing_package_selects_shipped_results(tmp_path, monkeypatch, capsys):
    jobs = [return_seed(seed=1)]
    expected = create_study(tmp_path / "shipped", retrain=True).load_results(jobs)
    shipped_directory = tmp_path / "shipped/data/results"
    monkeypatch.setattr(study_module, "SHIPPED_RESULTS_DIRECTORY", shipped_directory)
    study = create_study(tmp_path / "output", retrain=True)
    assert study.load_optional_results(jobs, packages="json absent_package") == expected
    assert "Without absent_package," in capsys.readouterr().out
    assert not study.output_directory.exists()
    study.load_optional_results(jobs, packages="json")
    assert study.store.results_directory.exists()


def test_expectation_is_skipped_only_on_smoke_profile(tmp_path):
    create_study(tmp_path, "smoke").check_expectation(False, "convergence")
    with pytest.raises(AssertionError, match="Expected convergence"):
        create_study(tmp_path).check_expectation(False, "convergence")


def test_unknown_profile_raises(tmp_path):
    with pytest.raises(ValueError, match=r"`profile`.*'smoke'.*got 'quick'"):
        create_study(tmp_path, "quick")
