"""Locations of the notebooks and shipped results, in a clone or in an installed wheel."""

from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
# A wheel holds the notebooks and results in a directory with the repository's layout.
_SHIPPED_DIRECTORY = _PACKAGE_DIRECTORY / "shipped"

IN_CLONE = not _SHIPPED_DIRECTORY.exists()
ROOT = _PACKAGE_DIRECTORY.parents[1] if IN_CLONE else _SHIPPED_DIRECTORY
NOTEBOOK_DIRECTORY = ROOT / "notebooks"
NOTEBOOK_PATTERN = "[0-9][0-9]_*.ipynb"
