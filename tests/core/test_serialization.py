"""Dataclasses are stored under declared keys, independently of their field names."""

import json
from dataclasses import dataclass, field

import numpy as np
import pytest

from uqdyn.core.serialization import (
    declare_stored_keys,
    deserialize_config,
    flatten_dataclass,
    serialize_config,
    unflatten_dataclass,
)


@declare_stored_keys(step_count="steps")
@dataclass(frozen=True)
class Stage:
    step_count: int
    label: str = field(default="", compare=False)


@declare_stored_keys(stages="stages", warm_up="first", widths="hidden")
@dataclass(frozen=True)
class Schedule:
    stages: tuple[Stage, ...]
    warm_up: Stage | None
    widths: tuple[int, ...]


@declare_stored_keys(mean="centre", stages="stages", weights="w")
@dataclass
class Model:
    mean: np.ndarray
    stages: list[Stage]
    weights: dict[str, np.ndarray]


def test_renamed_field_keeps_key():
    @declare_stored_keys(iteration_count="steps")
    @dataclass
    class RenamedStage:
        iteration_count: int

    stored = serialize_config(Stage(5, label="not stored"))
    assert stored == serialize_config(RenamedStage(5)) == {"steps": 5}
    assert deserialize_config(RenamedStage, stored) == RenamedStage(5)


@pytest.mark.parametrize(
    "keys",
    [
        {"mean": "a"},
        {"mean": "a", "std": "b", "count": "c"},
        {"mean": "a", "std": "a"},
    ],
    ids=["missing", "unknown", "duplicate"],
)
def test_invalid_keys_raise_type_error(keys):
    @dataclass
    class Statistics:
        mean: float
        std: float

    with pytest.raises(TypeError, match="Statistics declares"):
        declare_stored_keys(**keys)(Statistics)


def test_subclass_does_not_inherit_keys():
    @dataclass(frozen=True)
    class WeightedStage(Stage):
        weight: float = 1.0

    with pytest.raises(TypeError, match="WeightedStage can't be stored"):
        serialize_config(WeightedStage(5))


@pytest.mark.parametrize(("warm_up", "expected"), [(None, None), (Stage(1), {"steps": 1})])
def test_config_round_trip_through_json(warm_up, expected):
    schedule = Schedule((Stage(2), Stage(3)), warm_up, (8, 4))
    stored = json.loads(json.dumps(serialize_config(schedule)))
    assert stored == {"stages": [{"steps": 2}, {"steps": 3}], "first": expected, "hidden": [8, 4]}
    assert deserialize_config(Schedule, stored) == schedule


def test_array_round_trip_preserves_list_order():
    stages = [Stage(count) for count in range(12)]
    model = Model(np.arange(3.0), stages, {"layer.bias": np.ones(2)})
    arrays = flatten_dataclass(model, "model")
    assert {"model.centre", "model.stages.11.steps", "model.w.layer.bias"} < arrays.keys()
    restored = unflatten_dataclass(Model, dict(sorted(arrays.items())), "model")
    np.testing.assert_equal(vars(restored), vars(model))
