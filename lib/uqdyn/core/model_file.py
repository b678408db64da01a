"""The file of a saved model: safetensors arrays, with a JSON description and a checksum."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import safetensors.numpy

from uqdyn.core.migration import migrate_model
from uqdyn.core.serialization import Arrays, make_contiguous, write_arrays

FORMAT_VERSION = 3
FIRST_CHECKSUM_FORMAT = 3  # earlier formats may lack a checksum
_METADATA_KEY = "uqdyn"
# A safetensors file starts with its header's length, followed by the header as JSON.
_HEADER_OFFSET = 8
_MODEL_SIGNATURE = f'{{"__metadata__":{{"{_METADATA_KEY}":'.encode()
_DAMAGE_ADVICE = "Restore it from a copy, or fit the model again."


def write_model(path: Path, description: dict[str, Any], arrays: Arrays) -> None:
    """Write a model as one safetensors file.

    Args:
        path: The target. A leading `~` is the home directory.
        description: JSON values, stored in the header with the format version and a checksum.
        arrays: The model's arrays, by name.

    Raises:
        FileExistsError: `path` is neither an empty file nor a uqdyn model, intact or damaged.
        PermissionError: `path` is read-only.
    """
    path = Path(os.path.expanduser(path))
    if path.exists() and not _is_replaceable(path):
        raise FileExistsError(f"{path} exists and isn't a uqdyn model. Choose another path.")
    # The checksum covers the description as it will be read: with string keys, without tuples.
    description = json.loads(json.dumps(description | {"format": FORMAT_VERSION}))
    description["checksum"] = _compute_checksum(description, arrays)
    write_arrays(path, arrays, {_METADATA_KEY: json.dumps(description)})


def read_model(path: Path) -> tuple[dict[str, Any], Arrays]:
    """Return the description and the arrays that `write_model` wrote to `path`.

    Those of an earlier format are migrated to the current one.

    Raises:
        FileNotFoundError: `path` doesn't exist.
        ValueError: `path` isn't a uqdyn model, is damaged, or has a newer format.
    """
    path = Path(os.path.expanduser(path))
    if not path.is_dir():
        path.open("rb").close()  # safetensors reports every error of `open` as a missing file
    try:
        with safetensors.safe_open(path, "numpy") as file:
            description = json.loads(file.metadata()[_METADATA_KEY])
            format_version = int(description["format"])
            names = file.keys()
            arrays = {name: file.get_tensor(name) for name in names}
    except (safetensors.SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} isn't a uqdyn model, or is damaged.") from error
    if format_version > FORMAT_VERSION:
        raise ValueError(
            f"{path} was saved by a newer uqdyn: it has format {format_version}, and this version "
            f"reads up to format {FORMAT_VERSION}. Upgrade to open it."
        )
    checksum = description.pop("checksum", None)
    requires_checksum = checksum is not None or format_version >= FIRST_CHECKSUM_FORMAT
    if requires_checksum and checksum != _compute_checksum(description, arrays):
        raise ValueError(
            f"{path} is damaged: its content doesn't match its SHA-256 checksum. {_DAMAGE_ADVICE}"
        )
    try:
        return migrate_model(description, arrays, format_version)
    except (AttributeError, LookupError, TypeError, ValueError, ZeroDivisionError) as error:
        raise ValueError(
            f"{path} is damaged: its description isn't a valid model of format {format_version} "
            f"({error!r}). {_DAMAGE_ADVICE}"
        ) from error


def _compute_checksum(description: dict[str, Any], arrays: Arrays) -> str:
    """Return the SHA-256 of `description` and of each array's name, dtype, shape and values."""
    digest = hashlib.sha256(json.dumps(description).encode())
    for name in sorted(arrays):
        array = make_contiguous(arrays[name])
        digest.update(json.dumps([name, array.dtype.name, array.shape]).encode())
        digest.update(array.data)
    return digest.hexdigest()


def _is_replaceable(path: Path) -> bool:
    """Return whether `path` is an empty file, or starts like a model whatever follows."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(_HEADER_OFFSET + len(_MODEL_SIGNATURE))
    return not start or start[_HEADER_OFFSET:] == _MODEL_SIGNATURE
