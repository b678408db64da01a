"""The documentation's examples run, and its commands, tables and links are up to date."""

import json
import re
import shlex
from pathlib import Path

import meshio
import numpy as np
import pytest

from docs.tables import ROOT, build_readme_tables, replace_tables
from tests.factories import make_valve_table, make_wave_run
from uqdyn.cli import create_parser

PAGE_PATHS = [ROOT / "README.md", ROOT / "data/README.md", *sorted(ROOT.glob("docs/*.md"))]
NOTEBOOK_PATHS = sorted(ROOT.glob("notebooks/*.ipynb"))


def read_code_blocks(path, language):
    return re.findall(f"```{language}\n(.*?)```", path.read_text("utf-8"), re.S)


def read_markdown(path):
    """Return the text of a Markdown file, or that of a notebook's Markdown cells."""
    text = path.read_text("utf-8")
    if path.suffix == ".md":
        return text
    cells = json.loads(text)["cells"]
    return "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown")


def run_examples(page_name):
    """Execute the Python blocks of a page in order, and return their shared namespace."""
    namespace = {"__name__": __name__}
    for block in read_code_blocks(ROOT / page_name, "python"):
        exec(block, namespace)
    return namespace


@pytest.fixture
def example_directory(tmp_path, monkeypatch):
    """Change to a temporary working directory that contains the examples' `plant.csv`."""
    monkeypatch.chdir(tmp_path)
    make_valve_table(1560)[:1500].to_csv("plant.csv")


@pytest.mark.usefixtures("example_directory")
def test_readme_examples_forecast_accurately():
    for number, speed in (1, 1.0), (2, 1.2):
        make_wave_run(speed, 300).to_netcdf(f"run_{number}.nc", engine="h5netcdf")
    namespace = run_examples("README.md")
    assert list(namespace["lower"].index) == list(make_valve_table(1560).index[1500:])
    expected = make_wave_run(1.0, 400).u[300:]
    np.testing.assert_allclose(namespace["flow"].mean.u, expected, atol=1e-2)


@pytest.mark.usefixtures("example_directory")
def test_user_data_examples_forecast_accurately():
    table = make_valve_table(1560)
    table[1500:][["valve"]].to_csv("plan.csv")
    points = np.c_[make_wave_run(1).x, np.zeros((24, 2))]
    for step, values in enumerate(make_wave_run(1.5, 200).u.values):
        velocity = {"velocity": np.c_[values, -values, 0 * values]}
        meshio.Mesh(points, [("line", [[0, 1]])], velocity).write(f"flow_{step:04}.vtu")
    namespace = run_examples("docs/your-data.md")
    np.testing.assert_allclose(namespace["planned"].mean.level, table.level[1500:], atol=1e-5)
    expected = make_wave_run(1.5, 250).u[200:]
    np.testing.assert_allclose(namespace["flow"].mean.velocity[:, :, 0], expected, atol=1e-3)


@pytest.mark.usefixtures("example_directory")
def test_python_interface_examples_forecast_accurately():
    namespace = run_examples("docs/python.md")
    truth = namespace["run"].v[10:710].values
    free_error = np.abs(namespace["prediction"].mean.v.values - truth).mean()
    assimilated_error = np.abs(namespace["tracked"].mean.v.values - truth).mean()
    assert assimilated_error < free_error
    assert len(namespace["rom"].points) == 4
    expected = namespace["table"].bso2[-300:]
    np.testing.assert_allclose(namespace["what_if"].mean.bso2, expected, atol=1e-4)


@pytest.mark.usefixtures("example_directory")
def test_architecture_examples_add_system_and_model():
    namespace = run_examples("docs/architecture.md")
    assert namespace["result"]["error"] < 1e-2
    random_walk = namespace["walk"]
    np.testing.assert_allclose(random_walk.mean.u[-1], namespace["run"].u[-1], atol=1e-4)
    assert random_walk.std_in_time[-1] > 2 * random_walk.std_in_time[0]


def test_documented_commands_exist():
    script = "".join(block for path in PAGE_PATHS for block in read_code_blocks(path, "sh"))
    targets = re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text(), re.M)
    for line in script.splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program == "make":
            assert arguments[0] in targets
        else:
            assert create_parser().parse_args(arguments).command == arguments[0]


def test_readme_tables_match_results():
    text = (ROOT / "README.md").read_text("utf-8")
    assert replace_tables(text, build_readme_tables()) == text, "Run `python -m docs.tables`."


@pytest.mark.parametrize("path", PAGE_PATHS + NOTEBOOK_PATHS, ids=lambda path: path.stem)
def test_relative_link_targets_exist(path):
    links = re.findall(r"\]\(([\w./-]+\.\w+|LICENSE)(?:#[\w-]+)?\)", read_markdown(path))
    assert [link for link in links if not (path.parent / link).exists()] == []


@pytest.mark.parametrize(
    ("paper", "figure_count", "table_count"), [("updrom", 14, 5), ("hybrid", 7, 8)]
)
def test_summary_notebook_links_to_all_figures_and_tables(paper, figure_count, table_count):
    text = read_markdown(ROOT / "notebooks/00_start_here.ipynb")
    targets = [Path(link) for link in re.findall(r"\((.*?)\)", text)]
    linked_prefixes = {path.stem.split("_")[0] for path in targets if path.parent.name == paper}
    expected = {f"fig{index + 1:02}" for index in range(figure_count)}
    expected |= {f"table{index + 1:02}" for index in range(table_count)}
    assert expected <= linked_prefixes
