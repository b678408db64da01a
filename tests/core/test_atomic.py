"""Atomic replacement preserves permissions and links, and never leaves a partial file."""

import os
import stat

import pytest

from uqdyn.core.atomic import move_atomically, write_atomically


@pytest.fixture
def target_path(tmp_path):
    write_atomically(tmp_path / "target", b"old")
    return tmp_path / "target"


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666])
def test_replacement_preserves_mode_and_temporary_file_is_private(target_path, monkeypatch, mode):
    target_path.chmod(mode)
    os.utime(target_path, (0, 0))
    temporary_modes = []
    monkeypatch.setattr(os, "fsync", lambda file: temporary_modes.append(os.fstat(file).st_mode))
    write_atomically(target_path, b"new")
    assert temporary_modes == [stat.S_IFREG | 0o600]
    assert get_mode(target_path) == mode
    assert target_path.stat().st_mtime > 0
    assert target_path.read_bytes() == b"new"


def test_new_file_follows_umask(target_path, tmp_path):
    (tmp_path / "reference").touch()
    assert get_mode(target_path) == get_mode(tmp_path / "reference")


@pytest.mark.skipif(os.geteuid() != 0, reason="changing an owner requires the superuser")
@pytest.mark.parametrize("can_chown", [True, False])
def test_group_permissions_apply_only_to_original_group(target_path, monkeypatch, can_chown):
    def refuse_chown(*arguments):
        raise PermissionError

    os.chown(target_path, 1234, 5678)
    target_path.chmod(0o660)
    if not can_chown:
        monkeypatch.setattr(os, "chown", refuse_chown)
    write_atomically(target_path, b"new")
    actual = target_path.stat().st_uid, target_path.stat().st_gid, get_mode(target_path)
    assert actual == ((1234, 5678, 0o660) if can_chown else (0, os.getegid(), 0o600))


def test_read_only_target_is_refused(target_path):
    target_path.chmod(0o444)
    with pytest.raises(PermissionError, match="target is read-only"):
        write_atomically(target_path, b"new")
    assert target_path.read_bytes() == b"old"


@pytest.mark.parametrize("target_name", ["target", "absent"])
def test_symbolic_link_is_followed(target_path, target_name):
    link = target_path.with_name("latest")
    link.symlink_to(target_name)
    write_atomically(link, b"new")
    assert link.is_symlink()
    assert target_path.with_name(target_name).read_bytes() == b"new"


def test_failed_write_preserves_target_and_removes_temporary_file(target_path, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        write_atomically(target_path, b"new")
    assert list(target_path.parent.iterdir()) == [target_path]
    assert target_path.read_bytes() == b"old"


@pytest.mark.parametrize("name", ["target", "link"])
def test_move_replaces_content_and_preserves_mode(target_path, tmp_path, name):
    target_path.chmod(0o640)
    (tmp_path / "link").symlink_to("target")
    source_path = tmp_path / "source"
    source_path.write_bytes(b"new")
    move_atomically(source_path, tmp_path / name)
    assert (target_path.read_bytes(), get_mode(target_path)) == (b"new", 0o640)
    assert not source_path.exists()
