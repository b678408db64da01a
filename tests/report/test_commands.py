"""`uqdyn forecast` and `uqdyn rom`, from file to report."""

import re
from pathlib import Path
from unittest.mock import Mock

import nbformat
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.factories import make_valve_table, make_wave_run
from uqdyn.cli import main
from uqdyn.experiments.execution import NotebookError
from uqdyn.report import arguments as arguments_module
from uqdyn.report import command as command_module

SPECIAL_CHANNEL_NAME = '=1+1 <script>alert("$x$")</script>\\'
SPECIAL_FILE_NAME = "run{1} 5%s $HOME 'a' \"b\" Δ"


def run_command(*arguments):
    return main([*map(str, arguments)])


def test_forecast_command_writes_report_and_reusable_model(tmp_path, capsys):
    table = make_valve_table(1520).rename(columns={"level": SPECIAL_CHANNEL_NAME})
    output_directory = tmp_path / SPECIAL_FILE_NAME
    table[:1500].drop(table.index[40:60]).to_csv(tmp_path / "log.csv", sep=";", decimal=",")
    table[1500:][["valve"]].to_csv(tmp_path / "future.csv")
    future_option = "--future", tmp_path / "future.csv"
    arguments = ["forecast", tmp_path / "log.csv", "--inputs", "valve", *future_option]
    assert run_command(*arguments, "--out", output_directory) == 0
    forecast = pd.read_csv(output_directory / "forecast.csv", index_col="time", parse_dates=True)
    assert list(forecast.index) == list(table.index[1500:])
    np.testing.assert_allclose(
        forecast[f"'{SPECIAL_CHANNEL_NAME}"], table[SPECIAL_CHANNEL_NAME][1500:], atol=1e-5
    )
    report = (output_directory / "report.html").read_text("utf-8")
    assert "<script" not in report
    assert all(text in report for text in ("&lt;script", "1 gaps", "last value", "data:image/png"))

    saved = (output_directory / "model").read_bytes()
    table.to_csv(tmp_path / "new.csv")
    arguments = [
        "forecast",
        tmp_path / "new.csv",
        "--model",
        output_directory / "model",
        "--horizon",
        7,
    ]
    assert run_command(*arguments, "--out", output_directory) == 0
    assert len(pd.read_csv(output_directory / "forecast.csv")) == 7
    assert (output_directory / "model").read_bytes() == saved

    (output_directory / "forecast.csv").write_text("my notes")
    assert run_command("forecast", tmp_path / "new.csv", "--out", output_directory) == 1
    assert "forecast.csv isn't one that this command wrote" in capsys.readouterr().err
    assert (output_directory / "forecast.csv").read_text() == "my notes"


def test_rom_command_writes_report_and_reusable_model(tmp_path):
    speeds = {"b": 1.3, "a": 1.0, "c": 1.6}
    output_directory = tmp_path / SPECIAL_FILE_NAME
    for name, speed in speeds.items():
        field = make_wave_run(speed, 270).drop_vars("speed").rename(v="<b>v$")
        field.where(field.x > 0).to_netcdf(tmp_path / f"{name}.nc", engine="h5netcdf")
    pd.Series(speeds, name="speed").rename_axis("file").to_csv(tmp_path / "speeds.csv")
    files = sorted(tmp_path.glob("*.nc"))
    arguments = ["rom", *files, "--parameters", tmp_path / "speeds.csv", "--steps", 30]
    assert run_command(*arguments, "--out", output_directory) == 0
    forecast = xr.load_dataset(output_directory / "forecast_2.nc")
    truth = make_wave_run(1.3, 300).isel(time=slice(270, None))
    xr.testing.assert_allclose(forecast.u, truth.u.where(truth.x > 0), atol=1e-2)
    assert (forecast.u_lower < forecast.u_upper)[:, 1:].all()
    assert forecast.u.units == "m/s"
    report = (output_directory / "report.html").read_text("utf-8")
    assert "<b>v" not in report
    assert all(text in report for text in ("last snapshot", "<th>gain</th>", "Masked cells: 2"))

    field.assign_coords(speed=1.6).to_netcdf(tmp_path / "new.h5", engine="h5netcdf")
    arguments = ["rom", tmp_path / "new.h5", "--model", output_directory / "model"]
    assert run_command(*arguments, "--out", output_directory) == 0
    assert sorted(path.name for path in output_directory.glob("[!.]*")) == [
        "forecast.nc",
        "model",
        "report.html",
    ]


def test_invalid_input_error_is_one_line_with_file_and_option(tmp_path, capsys):
    make_valve_table(50).to_csv(tmp_path / "short.csv")
    np.save(tmp_path / "bare.npy", np.ones((9, 4)))
    for arguments, message in [
        (["forecast", tmp_path / "short.csv", "--horizon", 45], "short.csv: A window of"),
        (["rom", *[tmp_path / "bare.npy"] * 2, "--time", "s"], "bare.npy: .* with --time"),
        (["forecast", tmp_path / "absent.csv"], "absent.csv"),
    ]:
        assert run_command(*arguments, "--out", tmp_path / "out") == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert re.search(message, line)
    assert not list((tmp_path / "out").iterdir())


def test_single_step_files_conflict_only_with_unnumbered_forecast(tmp_path, monkeypatch, capsys):
    def write_forecast(source, parameters):
        Path(parameters["out"], "forecast.nc").write_text("forecast")
        return nbformat.v4.new_notebook()

    for index in range(3):
        np.savez(tmp_path / f"step_{index}.npz", u=np.arange(5.0) * index, t=index)
    (tmp_path / "forecast_2.nc").write_text("unrelated")
    arguments = ["rom", *tmp_path.glob("*.npz"), "--out", tmp_path]
    monkeypatch.setattr(command_module, "execute_notebook", write_forecast)
    assert run_command(*arguments) == 0
    assert (tmp_path / "forecast_2.nc").read_text() == "unrelated"

    (tmp_path / "forecast.nc").write_text("edited")
    monkeypatch.setattr(command_module, "execute_notebook", lambda *_: pytest.fail("It ran."))
    assert run_command(*arguments) == 1
    assert "forecast.nc isn't one that this command wrote" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [("day*.csv", ["day1.csv", "day2.csv", "day[1].csv"]), ("day[1].csv", ["day[1].csv"])],
)
def test_glob_is_expanded_unless_file_exists(tmp_path, monkeypatch, pattern, expected):
    directory = tmp_path / "logs [old]"
    directory.mkdir()
    for name in "day2.csv", "day1.csv", "day[1].csv":
        (directory / name).touch()
    create_report = Mock(return_value=[])
    monkeypatch.setattr(arguments_module, "create_report", create_report)
    monkeypatch.chdir(directory)
    assert run_command("forecast", pattern, "--out", tmp_path) == 0
    assert create_report.call_args.args[1]["files"] == [str(directory / name) for name in expected]


@pytest.fixture
def parse_reader_options(tmp_path, monkeypatch):
    """Return a function from options of `uqdyn forecast` to the keywords for `read_table`."""
    path = tmp_path / "log.xlsx"
    with pd.ExcelWriter(path) as writer:
        for name in "notes", "data", "0", "2024":
            pd.DataFrame({"level": [1]}).to_excel(writer, sheet_name=name)
    received = {}

    def create_report(command, parameters, *paths):
        received.update(parameters["options"])
        return []

    def parse_options(*options):
        exit_code = run_command("forecast", *options, path, "--out", tmp_path)
        return received if exit_code == 0 else None

    monkeypatch.setattr(arguments_module, "create_report", create_report)
    return parse_options


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], {}),
        (["--na-values", "-9999"], {"na_values": ["-9999"]}),
        (["--na-values", "-9,-1e30", "--na-values=bad"], {"na_values": ["-9", "-1e30", "bad"]}),
        (["--na-values", "--", "--na-values", "-inf"], {"na_values": ["--", "-inf"]}),
        (["--na-values", ""], {"na_values": []}),
        (["--sheet", "data"], {"sheet": "data"}),
        (["--sheet", "1"], {"sheet": 1}),
        (["--sheet", "0"], {"sheet": "0"}),
        (["--sheet", "2024"], {"sheet": "2024"}),
    ],
)
def test_reader_options_are_parsed(parse_reader_options, options, expected):
    assert parse_reader_options(*options) == expected


def test_na_value_with_decimal_comma_is_refused(parse_reader_options, capsys):
    assert parse_reader_options("--decimal", ",", "--na-values", "-999,9") is None
    assert "--na-values -999,9 is ambiguous" in capsys.readouterr().err


def test_errors_for_many_files_are_short(tmp_path, monkeypatch, capsys):
    def raise_error(*arguments):
        raise NotebookError("", f"Lengths {list(range(2000))} differ. Set `time_axis`.")

    monkeypatch.setattr(arguments_module, "create_report", raise_error)
    (tmp_path / "run.nc").touch()
    files = [tmp_path / "run.nc"] * 2000
    assert run_command("rom", *files, "--out", tmp_path) == 1
    message = capsys.readouterr().err
    assert len(message) < 1100
    assert re.search("and 1,997 more: Lengths .* Set --time-axis", message)
    with pytest.raises(SystemExit):
        run_command("rom", files[0], "--out", tmp_path, *files)
    assert len(capsys.readouterr().err) < 1200


@pytest.mark.parametrize(
    ("keyword", "flag"),
    [
        ("`na_values=[]`", '--na-values ""'),
        ("`na_values=[-9999]`", "--na-values -9999"),
        ('`date_format="%Y%m%d"`', '--date-format "%Y%m%d"'),
        ("`seed`", "`seed`"),
    ],
)
def test_error_names_flag_for_keyword(keyword, flag, tmp_path, monkeypatch, capsys):
    def raise_error(*arguments):
        raise NotebookError("", f"Give {keyword}.")

    monkeypatch.setattr(arguments_module, "create_report", raise_error)
    path = tmp_path / "log.csv"
    path.touch()
    assert run_command("forecast", path, "--out", tmp_path) == 1
    assert capsys.readouterr().err == f"uqdyn: {path}: Give {flag}.\n"
