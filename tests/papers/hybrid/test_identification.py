import numpy as np
import pytest
from scipy.signal import lfilter

from uqdyn.io.dsmts import CHANNELS
from uqdyn.papers.hybrid import identification
from uqdyn.papers.hybrid.identification import fit_physics_operator
from uqdyn.papers.hybrid.windows import DataSplits


@pytest.fixture(scope="module")
def dsmts_operator(dsmts_splits):
    return fit_physics_operator(dsmts_splits)


def test_operator_recovers_first_order_equations_of_simulator(dsmts_operator):
    equations = dsmts_operator.format_equations(CHANNELS)
    assert list(equations) == ["bed1", "bed2", "bfo1", "bfo2", "ced1", "cfo1"]
    rate = np.expm1(1 / 50)
    assert equations["bfo1"] == f"{-rate:+.3g} bfo1 {rate:+.3g} arnd adbr"
    assert equations["ced1"] == "-0.00301 ced1 +1 bed1 +1 bed2 bed2 bed2"


def test_test_split_residual_vanishes_only_for_true_rates(dsmts_operator, dsmts_splits):
    states = dsmts_splits.test.series
    true_rate_residual = dsmts_operator.compute_residual(states[1:], states.diff(dim=0))
    zero_rate_residual = dsmts_operator.compute_residual(states, 0 * states)
    assert true_rate_residual.square().mean() < 1e-6
    assert zero_rate_residual.square().mean() == pytest.approx(1, abs=0.5)


def test_noise_and_constant_channels_have_no_equation():
    values = np.c_[np.random.default_rng(0).normal(size=3000), np.ones(3000)]
    splits = DataSplits.from_values(values, window=12, horizon=10)
    assert fit_physics_operator(splits).equation_count == 0


def test_subsampling_does_not_alias_with_periodic_input(monkeypatch):
    is_even_row = np.arange(2000) % 2 == 0
    pulses = is_even_row * np.random.default_rng(0).random(2000)
    response = lfilter([1], [1.1, -1], pulses)
    splits = DataSplits.from_values(np.c_[pulses, response], window=5, horizon=5)
    monkeypatch.setattr(identification, "MAX_ROW_COUNT", (len(splits.training) + 1) // 2)
    assert fit_physics_operator(splits).format_equations(["u", "x"])["x"] == "-0.1 x +1 u"


def test_allowed_terms_restrict_equation(ar1_splits):
    operator = fit_physics_operator(ar1_splits, {1: [((0, 1),)]})
    _, *factor_names = operator.format_equations(["u", "x"])["x"].split()
    assert factor_names == ["u"]


@pytest.mark.parametrize("term", [((0, 0.5),), ((0, -1),), ((0, 2), (1, 2))])
def test_unsupported_term_raises(ar1_splits, term):
    with pytest.raises(ValueError, match="degree 3 at most; got a term with powers"):
        fit_physics_operator(ar1_splits, {1: [term]})
