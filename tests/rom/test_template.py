import numpy as np

from tests.rom.helpers import (
    STEP_COUNT,
    TRAINING_LENGTH,
    fit_small_rom,
    make_phase,
)


def test_masked_array_retains_mask():
    values = (1000 * np.sin(make_phase().values)).astype(np.int16)
    values[:, 4] = -9999
    run = np.ma.masked_equal(values, -9999)
    forecast = fit_small_rom(run[:TRAINING_LENGTH]).predict(run[:TRAINING_LENGTH], steps=STEP_COUNT)
    for result in forecast.mean, forecast.std, *forecast.interval():
        np.testing.assert_array_equal(result.mask, run.mask[TRAINING_LENGTH:])
    assert abs(forecast.mean - run[TRAINING_LENGTH:]).max() < 10
