"""A forecaster that is small enough to fit in each test."""

from functools import cache

import uqdyn
from tests.factories import make_valve_table


def fit_small_forecaster(table, **arguments):
    return uqdyn.fit_forecaster(table, **{"window": 40, "horizon": 20} | arguments)


@cache
def fit_valve_model():
    return fit_small_forecaster(make_valve_table(), inputs=["valve"])
