"""The model file format: round trips, checksums and damaged files."""

import json

import numpy as np
import pytest
import safetensors.numpy

from uqdyn.core.model_file import FORMAT_VERSION, read_model, write_model

DESCRIPTION = {"model": "test", "scale": 0.25, "names": ["Δp"]}
ARRAYS = {"weights": np.arange(1.0, 7.0).reshape(2, 3).T, "count": np.array(3)}
FORMAT_2_ROM = {"model": "rom", "layout": {"variables": ["u"], "time_step": 0.5}}
FORMAT_2_SETTINGS = {"kind": "hybrid", "schema": {"step": 60, "calendar": None}}


@pytest.fixture
def model_path(tmp_path):
    write_model(tmp_path / "model", DESCRIPTION, ARRAYS)
    return tmp_path / "model"


def write_without_checksum(path, description):
    safetensors.numpy.save_file({"values": np.ones(2)}, path, {"uqdyn": json.dumps(description)})


def test_round_trip_preserves_arrays_and_description(tmp_path):
    arrays = ARRAYS | {
        "big_endian": np.arange(3, dtype=">f4"),
        "empty": np.zeros((0, 2)),
        "mask": np.array([True, False]),
    }
    write_model(tmp_path / "model", {"ranges": {1: (0.1, float("inf"))}}, arrays)
    description, loaded = read_model(tmp_path / "model")
    assert description == {"ranges": {"1": [0.1, float("inf")]}, "format": FORMAT_VERSION}
    np.testing.assert_equal(loaded, arrays)


def test_tilde_expands_to_home_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    write_model("~/model", DESCRIPTION, ARRAYS)
    assert list(tmp_path.rglob("model")) == [tmp_path / "home/model"]
    assert read_model("~/model")[0]["scale"] == 0.25


def test_bit_flip_in_any_byte_is_refused(tmp_path):
    path = tmp_path / "model"
    write_model(path, DESCRIPTION, ARRAYS)
    content = path.read_bytes()
    for index in range(len(content)):
        damaged = bytearray(content)
        damaged[index] ^= 1
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="damaged"):
            read_model(path)


@pytest.mark.parametrize(
    "corrupt_content",
    [
        lambda content: content[:-24] + bytes(24),
        lambda content: content[: len(content) // 2].ljust(len(content), b"\0"),
        lambda content: content[:-1],
        lambda content: content[:40],
        lambda content: b"",
    ],
)
def test_damaged_model_is_refused_and_can_be_overwritten(model_path, corrupt_content):
    model_path.write_bytes(corrupt_content(model_path.read_bytes()))
    with pytest.raises(ValueError, match="damaged"):
        read_model(model_path)
    write_model(model_path, DESCRIPTION, ARRAYS)
    np.testing.assert_equal(read_model(model_path)[1], ARRAYS)


@pytest.mark.parametrize("content", [b"time,level\n", safetensors.numpy.save({"a": np.ones(9)})])
def test_other_file_is_neither_loaded_nor_overwritten(tmp_path, content):
    path = tmp_path / "data"
    path.write_bytes(content)
    with pytest.raises(ValueError, match="isn't a uqdyn model"):
        read_model(path)
    with pytest.raises(FileExistsError, match="isn't a uqdyn model"):
        write_model(path, DESCRIPTION, ARRAYS)
    assert path.read_bytes() == content


def test_read_only_model_is_not_overwritten(model_path):
    model_path.chmod(0o444)
    with pytest.raises(PermissionError, match="model is read-only"):
        write_model(model_path, {"scale": 2}, ARRAYS)
    assert read_model(model_path)[0]["scale"] == 0.25


def test_checksum_is_required_from_format_3(tmp_path):
    path = tmp_path / "model"
    for format_version in 1, 2:
        write_without_checksum(path, FORMAT_2_ROM | {"format": format_version})
        assert read_model(path)[0]["layout"]["step"] == {"size": 0.5}
    for format_version, message in (3, "checksum"), (FORMAT_VERSION + 1, "newer uqdyn"):
        write_without_checksum(path, FORMAT_2_ROM | {"format": format_version})
        with pytest.raises(ValueError, match=message):
            read_model(path)


@pytest.mark.parametrize("format_version", [1, 2])
@pytest.mark.parametrize(
    "description",
    [
        {},
        {"model": "rom"},
        {"model": "rom", "layout": None},
        {"model": "rom", "layout": {"variables": ["u"]}},
        {"model": "rom", "layout": FORMAT_2_ROM["layout"] | {"units": {"u": [0]}}},
        {"model": "forecaster", "settings": []},
        {"model": "forecaster", "settings": FORMAT_2_SETTINGS},  # lacks the network's arrays
    ],
)
def test_incomplete_description_raises_value_error(tmp_path, description, format_version):
    write_without_checksum(tmp_path / "model", description | {"format": format_version})
    with pytest.raises(ValueError, match=f"model is damaged.*format {format_version}"):
        read_model(tmp_path / "model")
