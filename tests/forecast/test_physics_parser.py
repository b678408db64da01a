"""The `physics` argument."""

import pytest

from tests.factories import make_valve_table
from tests.forecast.fitting import fit_small_forecaster
from uqdyn.forecast.physics_parser import parse_physics


def test_physics_coefficients_are_fitted():
    table, level = make_valve_table(), [1.0]
    for valve in table.valve[1:]:
        level.append(level[-1] + 0.02 + 0.2 * valve - 0.1 * level[-1] ** 0.5)
    table = table.assign(level=level).rename(columns={"level": "h (m)"})
    model = fit_small_forecaster(table, physics={"h (m)": "1 + valve - 3 * sqrt(`h (m)`)"})
    assert model.equations["h (m)"] == "Δh (m) = 0.02 + 0.2 valve − 0.1 h (m)₋₁^0.5"


def test_products_are_expanded_into_monomials():
    terms = parse_physics({"a": "-(a - 2) * b / a + b**2"}, ["a", "b"])
    assert terms == {0: [((1, 1),), ((0, -1), (1, 1)), ((1, 2),)]}


@pytest.mark.parametrize(
    ("text", "exponent"),
    [
        ("a**(1/2)", 0.5),
        ("a**-(3/2)", -1.5),
        ("a**(2*2 - 1)", 3),
        ("a**2**2", 4),
        ("a**sqrt(4)", 2),
        ("a / (1 + 2)", 1),
    ],
)
def test_constant_expressions_are_accepted(text, exponent):
    assert parse_physics({"a": text}, ["a"]) == {0: [((0, exponent),)]}


@pytest.mark.parametrize("text", ["a**a", "a**(1/0)", "a**((-1)**0.5)", "a**9**9**9", "a**1e999"])
def test_invalid_exponent_is_rejected(text):
    with pytest.raises(ValueError, match="isn't a finite real constant"):
        parse_physics({"a": text}, ["a"])


@pytest.mark.parametrize("kind", ["linear", "state space", "transformer"])
def test_physics_is_rejected_by_unsupported_models(kind):
    with pytest.raises(ValueError, match=f"The {kind} model can't use `physics`"):
        fit_small_forecaster(make_valve_table(), model=kind, physics={"level": "valve"})
