"""Adaptive sampling: simulate the candidate that a model ranks first, and update the model."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

import pandas as pd

from uqdyn.rom.model import ReducedOrderModel
from uqdyn.rom.parameters import ParameterValues, Point
from uqdyn.rom.run import Snapshots


class SamplingRound(NamedTuple):
    """One iteration of `sample_adaptively`."""

    ranking: pd.DataFrame  # the result of `suggest`
    pick: Point | None  # the parameters to simulate; None in the last round


def sample_adaptively(
    model: ReducedOrderModel,
    candidates: Sequence[ParameterValues],
    simulate: Callable[..., Snapshots],
    *,
    simulations: int,
    threshold: float = 0.0,
    histories: Sequence[Snapshots] | None = None,
    seed: int = 0,
) -> Iterator[SamplingRound]:
    """Update `model` in place, and yield each round before its simulation.

    Args:
        candidates, histories: As for `model.suggest`.
        simulate: Takes the selected parameters as keywords, and returns the run.
        simulations: The maximum number of calls of `simulate`.
        threshold: The loop ends once no untrained candidate has a larger `spread`.
        seed: The seed of the first update, which is incremented for each further one.
    """
    for round_index in count():
        ranking = model.suggest(candidates, histories=histories)
        eligible = ranking[~ranking["trained"] & (ranking["spread"] > threshold)]
        if round_index >= simulations or eligible.empty:
            yield SamplingRound(ranking, None)
            return
        point = {name: float(eligible[name].iloc[0]) for name in model.scaling.ranges}
        yield SamplingRound(ranking, point)
        model.update(simulate(**point), point, seed=seed + round_index)
