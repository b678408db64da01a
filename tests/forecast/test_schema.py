"""Repairs of a table's defects, and the labels and independence of a prediction's results."""

import numpy as np
import pandas as pd
import pytest

from tests.factories import make_valve_table
from tests.forecast.fitting import fit_small_forecaster, fit_valve_model


@pytest.fixture
def valve_model():
    return fit_valve_model()


@pytest.mark.parametrize(
    ("transform", "note"),
    [
        (lambda table: table.sample(frac=1, random_state=0), "Sorted"),
        (lambda table: pd.concat([table, table[:5]]), "Merged 5 repeated"),
        (lambda table: table.drop(table.index[300:420]), "1 gaps, of 120 rows"),
        (
            lambda table: table.assign(level=table.level.mask(table.index.minute == 7)),
            "25 empty cells",
        ),
        (
            lambda table: table.set_axis(table.index + pd.to_timedelta(np.arange(1500) % 3, "s")),
            "uneven",
        ),
        (lambda table: table.assign(site="north"), "'site'"),
        (lambda table: table.assign(limit=4), "'limit'"),
    ],
)
def test_table_repairs_preserve_equation_and_are_reported(valve_model, transform, note):
    model = fit_small_forecaster(transform(make_valve_table()), inputs=["valve"])
    assert (
        model.equations["level"]
        == valve_model.equations["level"]
        == "Δlevel = 0.3 valve − 0.1 level₋₁"
    )
    assert note in " ".join(model.notes)


def test_sparse_column_is_interpolated():
    table = make_valve_table().assign(
        clock=lambda table: np.where(table.index.minute == 0, np.arange(1500), np.nan)
    )
    model = fit_small_forecaster(table, inputs=["valve"])
    assert "every gap is interpolated" in model.notes[-1]
    assert model.equations["level"] == "Δlevel = 0.3 valve − 0.1 level₋₁"


def test_history_columns_are_matched_by_name(valve_model):
    swapped = valve_model.predict(make_valve_table()[["level", "valve"]]).mean
    assert list(swapped) == ["level", "valve"]
    assert swapped[["valve", "level"]].equals(valve_model.predict(make_valve_table()).mean)


def test_separate_tables_are_not_concatenated():
    model = fit_small_forecaster([make_valve_table(400, seed) for seed in range(4)])
    assert model.equations["level"] == "Δlevel = 0.3 valve − 0.1 level₋₁"


def test_trailing_empty_rows_count_as_elapsed_steps(valve_model):
    table = make_valve_table()
    end = np.flatnonzero(table.valve.diff().abs() > 0)[-2] + 2  # during a transient
    history = table[: end + 4].copy()
    history.iloc[-4:] = np.nan
    actual = valve_model.predict(history, steps=1)
    expected = valve_model.predict(table[:end], steps=5)
    assert actual.mean.index[0] == expected.mean.index[-1]
    drift = abs(expected.mean.level.iloc[-1] - expected.mean.level.iloc[0])
    assert abs(actual.mean.level.item() - expected.mean.level.iloc[-1]) < 0.25 * drift
    assert actual.std.level.item() == pytest.approx(expected.std.level.iloc[-1], rel=0.35)


def test_multiindex_columns_are_restored():
    table = make_valve_table(300)
    table.columns = pd.MultiIndex.from_product([["tank"], table.columns])
    assert fit_small_forecaster(table).predict(table).mean.columns.equals(table.columns)


def test_constant_column_keeps_latest_value_of_unsorted_history():
    table = make_valve_table(300).assign(limit=4.0)
    model = fit_small_forecaster(table, inputs=["valve"])
    table.iloc[-5:, 2] = 6.0
    assert (model.predict(table[::-1]).mean.limit == 6).all()


@pytest.mark.parametrize(
    "convert",
    [lambda table: table, lambda table: table.level, np.array, lambda table: np.array(table.level)],
    ids=["frame", "series", "matrix", "vector"],
)
def test_editing_one_result_changes_no_other(convert):
    history = convert(make_valve_table(300))
    model = fit_small_forecaster(history, model="linear")
    edited, expected = model.predict(history), model.predict(history)
    for result in *edited.interval(), edited.mean, *edited.sample(1):
        result[:] = -1.0
    np.testing.assert_array_equal(edited.std, expected.std)
    edited.std[:] = -1.0
    np.testing.assert_array_equal(edited.interval(), expected.interval())
    np.testing.assert_array_equal(next(edited.sample(1)), next(expected.sample(1)))


def test_editing_arguments_after_predict_changes_nothing(valve_model):
    table = make_valve_table(320)
    history, future = table[:300].copy(), np.array(table.valve[300:])
    prediction = valve_model.predict(history, future=future)
    history.iloc[:] = future[:] = 9.0
    history.index.name = "edited"
    prediction.std.index.name = "edited"
    np.testing.assert_allclose(prediction.mean, table[300:], atol=1e-5)
    assert prediction.mean.index.name == "time"
