import numpy as np
import pandas as pd
import pytest

from tests.rom.helpers import (
    fit_small_rom,
    make_phase,
    make_vector_run,
    reduce_data,
)


def test_pandas_parameters_are_aligned_by_label():
    table = pd.DataFrame({"speed": [1.0, 1.2], "depth": [5.0, 3.0]})
    runs = [np.sin(make_phase(speed)) for speed in table.speed]
    assert reduce_data(runs, [table.iloc[0], table.iloc[1, ::-1]]).points == table.to_dict(
        "records"
    )
    model = fit_small_rom(runs, parameters=table)
    for argument in table.iloc[1, ::-1], table.iloc[1:, ::-1]:
        mean = model.predict(runs[1], steps=1, parameters=argument).mean
        assert (mean.speed, mean.depth) == (1.2, 3.0)
    assert model.suggest([table.iloc[1, ::-1]], steps=2).trained.all()
    with pytest.raises(ValueError, match=r"Unknown parameters \['height'\]"):
        model.predict(runs[1], steps=1, parameters=pd.Series({"speed": 1.0, "height": 3.0}))
    with pytest.raises(ValueError, match="one row; got 2"):
        model.predict(runs[1], steps=1, parameters=table)


def test_nan_scalar_coordinate_is_not_parameter():
    assert reduce_data(make_vector_run().assign_coords(crs=np.nan, speed=2)).points == [
        {"speed": 2.0}
    ]
