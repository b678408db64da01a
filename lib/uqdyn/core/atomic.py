"""Atomic file replacement that preserves the target's permissions and symbolic links."""

import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

_PRIVATE_MODE = 0o600
_DEFAULT_MODE = 0o666  # before the umask
_WRITE_BITS = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


def write_atomically(path: Path, content: bytes) -> None:
    """Write `content` to `path`, so that a reader sees either the old file or the new one.

    Missing parent directories are created, a symbolic link is followed, and an existing file
    keeps its permissions.

    Raises:
        PermissionError: `path` is read-only.
    """
    with _open_atomically(path) as file:
        file.write(content)


def move_atomically(source: Path, target: Path) -> None:
    """Move `source` to `target` on the same file system, as `write_atomically` would write it."""
    if target.is_symlink():  # the link may point to another file system
        with source.open("rb") as source_file, _open_atomically(target) as target_file:
            shutil.copyfileobj(source_file, target_file)
        source.unlink()
    else:
        check_writable(target)
        _replace_file(source, target)


def is_read_only(path: Path) -> bool:
    """Return whether `path` exists and denies writing. The mode applies to the superuser too."""
    return path.exists() and not (os.access(path, os.W_OK) and path.stat().st_mode & _WRITE_BITS)


def check_writable(path: Path) -> None:
    """Raise PermissionError if `path` is read-only, which a rename alone would ignore."""
    if is_read_only(path):
        raise PermissionError(f"{path} is read-only. Make it writable, or choose another path.")


@contextmanager
def _open_atomically(path: Path) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces `path` if the block raises no exception."""
    check_writable(path)
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = target.with_name(f"{target.name}.{uuid.uuid4().hex}.partial")
    mode = _PRIVATE_MODE if target.exists() else _DEFAULT_MODE
    try:
        with open(temporary_path, "xb", opener=partial(os.open, mode=mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        _replace_file(temporary_path, target)
    finally:
        temporary_path.unlink(missing_ok=True)


def _replace_file(source: Path, target: Path) -> None:
    """Rename `source` to `target`, with the owner, group, mode and ACL of an existing `target`."""
    if target.exists():
        target_status = target.stat()
        if hasattr(os, "chown"):
            # Separate calls: a user may set the group, but only the superuser the owner.
            for owner, group in (-1, target_status.st_gid), (target_status.st_uid, -1):
                with suppress(OSError):
                    os.chown(source, owner, group)
        with suppress(PermissionError):  # file systems without modes, such as FAT, refuse chmod
            shutil.copystat(target, source)
            os.utime(source)
            if source.stat().st_gid != target_status.st_gid:
                # The group's permissions must not pass to a different group.
                source.chmod(stat.S_IMODE(target_status.st_mode) & ~stat.S_IRWXG)
    source.replace(target)
