import pytest

import uqdyn
from tests.rom.helpers import (
    COMPONENTS,
    X,
    make_vector_run,
)


def test_probes_are_distinct_and_count_is_bounded(vector_rom):
    forecast = vector_rom.predict(make_vector_run(), steps=3)
    cell_count = len(X) * len(COMPONENTS)
    assert len(uqdyn.place_probes(forecast, cell_count).drop_duplicates()) == cell_count
    for count in 0, cell_count + 1:
        with pytest.raises(ValueError, match=f"from 1 to {cell_count}; got {count}"):
            uqdyn.place_probes(forecast, count)
