"""Conversion of dataclasses to arrays or JSON, under keys that are independent of field names."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from pathlib import Path
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
import safetensors.numpy

from uqdyn.core.atomic import write_atomically

Arrays = dict[str, np.ndarray]
Dataclass = TypeVar("Dataclass")

_KEYS_ATTRIBUTE = "_stored_keys"


def declare_stored_keys(**keys: str) -> Callable[[type[Dataclass]], type[Dataclass]]:
    """Return a class decorator that gives each field of a dataclass its key in stored files.

    The keys are part of the saved-model format and of the hashes that identify stored results, so
    a field may be renamed but its key must not change.

    Args:
        keys: `field_name="key"` for every field, inherited ones included, except those declared
            with `compare=False`, which are not stored.

    Raises:
        TypeError: If `keys` doesn't name exactly those fields, or gives two of them the same key.
    """

    def attach_keys(cls: Any) -> Any:
        field_names = [field.name for field in fields(cls) if field.compare]
        if set(keys) != set(field_names):
            raise TypeError(
                f"{cls.__name__} declares keys for {list(keys)}, but its fields are {field_names}."
            )
        if len(set(keys.values())) < len(keys):
            raise TypeError(f"{cls.__name__} declares the same key for several fields: {keys}.")
        setattr(cls, _KEYS_ATTRIBUTE, keys)
        return cls

    return attach_keys


def get_stored_keys(cls: type) -> dict[str, str]:
    """Return the key of each field of `cls`. Raise TypeError if `cls` declares none."""
    if _KEYS_ATTRIBUTE not in vars(cls):
        raise TypeError(f"{cls.__name__} can't be stored: it lacks `@declare_stored_keys`.")
    return vars(cls)[_KEYS_ATTRIBUTE]


def serialize_config(config: Any) -> Any:
    """Return `config`, a dataclass of numbers, text, tuples and dataclasses, as JSON values."""
    if is_dataclass(config):
        return {key: serialize_config(value) for key, value in _get_stored_values(config).items()}
    if isinstance(config, dict):
        return {key: serialize_config(value) for key, value in config.items()}
    if isinstance(config, list | tuple):
        return [serialize_config(item) for item in config]
    return config


def deserialize_config(config_type: Any, value: Any) -> Any:
    """Build a `config_type` from the JSON `value`: the inverse of `serialize_config`."""
    if isinstance(value, list):
        item_type = get_args(config_type)[0]
        return tuple(deserialize_config(item_type, item) for item in value)
    if not isinstance(value, dict) or get_origin(config_type) is dict:
        return value
    if isinstance(config_type, UnionType):
        (config_type,) = filter(is_dataclass, get_args(config_type))
    field_types = get_type_hints(config_type)
    field_values = {
        name: deserialize_config(field_types[name], value[key])
        for name, key in get_stored_keys(config_type).items()
    }
    return config_type(**field_values)


def flatten_dataclass(record: Any, prefix: str) -> Arrays:
    """Flatten the nested dataclasses, lists and dicts of `record` to arrays `prefix.key.0`."""
    if is_dataclass(record):
        record = _get_stored_values(record)
    if not isinstance(record, list | dict):
        return {prefix: np.asarray(record)}
    items = record.items() if isinstance(record, dict) else enumerate(record)
    arrays: Arrays = {}
    for key, value in items:
        arrays |= flatten_dataclass(value, f"{prefix}.{key}")
    return arrays


def unflatten_dataclass(record_type: Any, arrays: Arrays, prefix: str) -> Any:
    """Build a `record_type` from the `arrays` under `prefix`: `flatten_dataclass` inverted."""
    if record_type is np.ndarray:
        return arrays[prefix]
    if record_type in (int, float):
        return arrays[prefix].item()
    children = {
        key.removeprefix(f"{prefix}."): array
        for key, array in arrays.items()
        if key.startswith(f"{prefix}.")
    }
    if get_origin(record_type) is dict:
        return children
    if get_origin(record_type) is list:
        (item_type,) = get_args(record_type)
        item_count = len({key.split(".")[0] for key in children})
        return [unflatten_dataclass(item_type, children, str(index)) for index in range(item_count)]
    field_types = get_type_hints(record_type)
    field_values = {
        name: unflatten_dataclass(field_types[name], children, key)
        for name, key in get_stored_keys(record_type).items()
    }
    return record_type(**field_values)


def write_arrays(path: Path, arrays: Arrays, metadata: dict[str, str] | None = None) -> None:
    """Write `arrays` atomically to the safetensors file `path`, with `metadata` in its header."""
    contiguous = {name: make_contiguous(array) for name, array in arrays.items()}
    write_atomically(path, safetensors.numpy.save(contiguous, metadata))


def make_contiguous(array: np.ndarray) -> np.ndarray:
    """Return `array` little-endian and in C order: safetensors ignores an array's strides."""
    array = np.asarray(array)
    return np.asarray(array, array.dtype.newbyteorder("<"), order="C")


def _get_stored_values(record: Any) -> dict[str, Any]:
    return {key: getattr(record, name) for name, key in get_stored_keys(type(record)).items()}
