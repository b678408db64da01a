"""Publishing a command's files to its output directory."""

import hashlib
import json
import subprocess
import sys

import pytest

from uqdyn.report.output_directory import MANIFEST_NAME, create_staging_directory, publish_files


def publish_texts(output_directory, texts, input_paths=()):
    with create_staging_directory(output_directory) as staging_directory:
        for name, text in texts.items():
            (staging_directory / name).write_text(text)
        publish_files(staging_directory, output_directory, input_paths)


def read_texts(directory):
    return {
        path.name: path.read_text() for path in directory.iterdir() if path.name != MANIFEST_NAME
    }


def test_only_unmodified_stale_outputs_are_removed(tmp_path):
    output_directory = tmp_path / "out"
    names = "model", "stale", "edited", "read_only", "report"
    publish_texts(output_directory, dict.fromkeys(names, "old"))
    (output_directory / "edited").write_text("notes")
    (output_directory / "read_only").chmod(0o444)
    (output_directory / "copy").write_text("old")
    (tmp_path / "model_link").symlink_to(output_directory / "model")
    publish_texts(output_directory, {"report": "new"}, [tmp_path / "model_link"])
    expected = {"model": "old", "edited": "notes", "read_only": "old", "copy": "old"}
    assert read_texts(output_directory) == expected | {"report": "new"}


@pytest.mark.parametrize(
    ("modify_file", "error"),
    [
        (lambda path: path.write_text("notes"), FileExistsError),
        (lambda path: path.with_name(MANIFEST_NAME).write_text("{"), FileExistsError),
        (lambda path: path.chmod(0o444), PermissionError),
    ],
)
def test_conflict_changes_no_file(tmp_path, modify_file, error):
    publish_texts(tmp_path, {"a": "old", "b": "old", "stale": "old"})
    modify_file(tmp_path / "b")
    expected = read_texts(tmp_path)
    with pytest.raises(error):
        publish_texts(tmp_path, {"a": "new", "b": "new"})
    assert read_texts(tmp_path) == expected


def test_replacement_preserves_mode_and_symbolic_link(tmp_path):
    output_directory, link_target = tmp_path / "out", tmp_path / "archived"
    publish_texts(output_directory, {"model": "old", "report": "old"})
    (output_directory / "model").chmod(0o600)
    (output_directory / "report").rename(link_target)
    (output_directory / "report").symlink_to(link_target)
    publish_texts(output_directory, {"model": "new", "report": "new"})
    assert read_texts(output_directory) == {"model": "new", "report": "new"}
    assert (output_directory / "model").stat().st_mode & 0o777 == 0o600
    assert link_target.read_text() == "new"


def test_manifest_without_names_permits_replacement_but_not_removal(tmp_path):
    (tmp_path / "report").write_text("old")
    (tmp_path / "copy").write_text("old")
    (tmp_path / MANIFEST_NAME).write_text(json.dumps([hashlib.sha256(b"old").hexdigest()]))
    publish_texts(tmp_path, {"report": "new"})
    assert read_texts(tmp_path) == {"report": "new", "copy": "old"}


def test_staging_directory_is_removed_only_after_its_process_ends(tmp_path):
    code = (
        "import pathlib, sys\n"
        f"from {create_staging_directory.__module__} import create_staging_directory\n"
        "with create_staging_directory(pathlib.Path(sys.argv[1])) as path:\n"
        "    print(path.name, flush=True)\n"
        "    sys.stdin.read()"
    )
    user_directory = tmp_path / ".uqdyn-notes"
    user_directory.mkdir()
    command = [sys.executable, "-c", code, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        staging_directory = tmp_path / process.stdout.readline().decode().strip()
        publish_texts(tmp_path, {})
        assert set(tmp_path.glob(".uqdyn-*")) == {user_directory, staging_directory}
        process.kill()
        process.wait()
    publish_texts(tmp_path, {})
    assert set(tmp_path.glob(".uqdyn-*")) == {user_directory}
