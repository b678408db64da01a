"""The `--out` directory of `uqdyn rom` and `uqdyn forecast`.

A command writes into a hidden staging directory, and publishes its files once all exist. A
manifest records the name and SHA-256 of each published file. A later command replaces or removes
only files that still match it.
"""

import hashlib
import json
import os
import platform
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from uqdyn.core.atomic import check_writable, is_read_only, move_atomically, write_atomically

MANIFEST_NAME = ".uqdyn.json"
# The manifest of uqdyn 0.1 is a list of digests without names. They permit replacement only.
_UNKNOWN_NAME = "*"

Manifest = dict[str, list[str]]  # the digests that have been published under each file name


@contextmanager
def create_staging_directory(output_directory: Path) -> Iterator[Path]:
    """Yield a private temporary directory in `output_directory`, as an absolute path.

    Its name holds the host and the process ID. The staging directories of this host's terminated
    processes are removed first; those of other hosts may be in use, and are kept.
    """
    output_directory.mkdir(parents=True, exist_ok=True)
    prefix = f".uqdyn-{platform.node()}-"
    for path in output_directory.iterdir():
        match = re.fullmatch(rf"{re.escape(prefix)}(\d+)-\w+", path.name)
        if match and not _is_running(int(match[1])):
            shutil.rmtree(path, ignore_errors=True)  # a concurrent command may remove it too
    with tempfile.TemporaryDirectory(
        prefix=f"{prefix}{os.getpid()}-", dir=output_directory
    ) as name:
        yield Path(name).resolve()


def check_replaceable(output_directory: Path, names: Iterable[str]) -> None:
    """Check that the files `names` may be published to `output_directory`.

    Raises:
        FileExistsError: One exists and doesn't match the manifest, or the manifest is invalid.
        PermissionError: One is read-only.
    """
    manifest = _read_manifest(output_directory)
    check_writable(output_directory / MANIFEST_NAME)
    for name in names:
        path = output_directory / name
        digests = manifest.get(name, []) + manifest.get(_UNKNOWN_NAME, [])
        if path.exists() and not _has_digest(path, digests):
            raise FileExistsError(
                f"{path} isn't one that this command wrote, or has been modified since. Move it, "
                "or choose another --out."
            )
        check_writable(path)


def publish_files(
    staging_directory: Path, output_directory: Path, input_paths: Iterable[Path]
) -> list[Path]:
    """Move the files of `staging_directory` to `output_directory`, and return their new paths.

    Unmodified outputs of earlier commands are then removed, unless they are among `input_paths`,
    read-only or symbolic links. If `check_replaceable` raises an error, nothing is changed.
    """
    digests = {path.name: _compute_digest(path) for path in sorted(staging_directory.iterdir())}
    check_replaceable(output_directory, digests)
    # The manifest is written first and keeps the old digests, so it survives an interruption.
    manifest = _read_manifest(output_directory)
    for name, digest in digests.items():
        manifest[name] = sorted({*manifest.get(name, []), digest})
    write_atomically(output_directory / MANIFEST_NAME, json.dumps(manifest).encode())

    published_paths = [output_directory / name for name in digests]
    for path in published_paths:
        move_atomically(staging_directory / path.name, path)
    _remove_stale_files(output_directory, manifest, [*published_paths, *input_paths])
    return published_paths


def _remove_stale_files(output_directory: Path, manifest: Manifest, keep: list[Path]) -> None:
    """Remove the files of `output_directory` that match `manifest`, except those in `keep`."""
    kept_paths = {path.resolve() for path in keep}
    for path in output_directory.iterdir():
        if path.name not in manifest or path.is_symlink() or is_read_only(path):
            continue
        if path.resolve() not in kept_paths and _has_digest(path, manifest[path.name]):
            path.unlink(missing_ok=True)


def _read_manifest(output_directory: Path) -> Manifest:
    path = output_directory / MANIFEST_NAME
    if not path.exists():
        return {}
    try:
        manifest = json.loads(path.read_bytes())
        if isinstance(manifest, list):
            return {_UNKNOWN_NAME: manifest}
        return {name: list(digests) for name, digests in manifest.items()}
    except (ValueError, TypeError, AttributeError) as error:
        raise FileExistsError(
            f"{path} isn't a valid manifest. Remove it, or choose another --out."
        ) from error


def _is_running(process_id: int) -> bool:
    try:
        return psutil.Process(process_id).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True


def _has_digest(path: Path, digests: list[str]) -> bool:
    return path.is_file() and _compute_digest(path) in digests


def _compute_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
