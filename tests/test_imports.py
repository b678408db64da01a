"""The direction of imports between packages, and what importing the library loads."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import uqdyn

PACKAGE_DIRECTORY = Path(uqdyn.__file__).parent
# A package may import only itself and the packages of lower layers.
LAYERS = {
    "core": 0,
    "rom": 1,
    "forecast": 1,
    "systems": 1,
    "io": 1,
    "papers": 2,
    "api": 3,
    "experiments": 4,
    "evaluation": 5,
    "report": 5,
    "cli": 6,
    "__main__": 7,
}
PAPER_PACKAGES = ("papers.updrom", "papers.hybrid")
# Besides `core`, a paper's package may import only preprocessing, basis and prediction types.
PAPER_DEPENDENCIES = (
    "rom.basis",
    "rom.layout",
    "rom.model.ReducedOrderModel",
    "rom.parameters",
    "rom.prediction",
    "rom.preprocessing",
    "rom.propagator",
    "rom.reduced_data",
    "rom.run",
    "forecast.dataset",
    "forecast.prediction",
)


def is_inside(name, *parents):
    """Return whether the dotted `name` equals one of `parents`, or is nested in it."""
    return any(f"{name}.".startswith(f"{parent}.") for parent in parents)


def is_import_allowed(importer, imported):
    """Return whether module `importer` may import `imported`, both named relative to `uqdyn`."""
    for package in PAPER_PACKAGES:
        if is_inside(importer, package):
            return is_inside(imported, package, "core", *PAPER_DEPENDENCIES)
    importer_package, imported_package = importer.split(".")[0], imported.split(".")[0]
    if importer_package not in LAYERS or imported_package not in LAYERS:
        return False  # such as the top-level names, which would bypass the layers
    is_same_package = imported_package == importer_package
    return is_same_package or LAYERS[imported_package] < LAYERS[importer_package]


def find_library_imports(path):
    """Yield each name that the file `path` imports from uqdyn, relative to that package."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            continue
        yield from (name.removeprefix("uqdyn.") for name in names if is_inside(name, "uqdyn"))


def test_library_imports_follow_layers():
    imports = [
        (".".join(path.relative_to(PACKAGE_DIRECTORY).with_suffix("").parts), imported)
        for path in sorted(PACKAGE_DIRECTORY.rglob("*.py"))
        for imported in find_library_imports(path)
    ]
    assert ("__main__", "cli.main") in imports
    assert [pair for pair in imports if not is_import_allowed(*pair)] == []


@pytest.mark.parametrize(
    ("importer", "imported"),
    [
        ("rom.__init__", "systems.wake.flow"),
        ("forecast.selection", "rom.basis"),
        ("core.metrics", "io.downloads"),
        ("report.tables", "evaluation.suites"),
        ("report.tables", "fit_rom"),
        ("__init__", "api.fit_rom"),
        ("papers.updrom.model", "papers.hybrid.network"),
        ("papers.hybrid.__init__", "papers.extensions.hybrid_sampler"),
        ("papers.updrom.model", "rom.selection"),
        ("papers.updrom.model", "rom.validation.Fold"),
        ("papers.hybrid.identification", "forecast.grey_box"),
        ("papers.hybrid.identification", "systems.dsmts"),
    ],
)
def test_forbidden_import_is_detected(importer, imported):
    assert not is_import_allowed(importer, imported)


@pytest.mark.parametrize(
    ("modules", "heavy_packages"),
    [
        ("uqdyn.cli", {"torch", "numpy"}),
        (
            "uqdyn.report.command, uqdyn.report.snapshots, uqdyn.report.tables",
            {"torch"},
        ),
    ],
    ids=["cli", "report"],
)
def test_import_does_not_load_heavy_packages(modules, heavy_packages):
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded_modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "uqdyn" in loaded_modules
    assert heavy_packages & set(loaded_modules) == set()
