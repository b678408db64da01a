"""Build hook that adds the notebooks, without their outputs, and the shipped results to a wheel."""

import json
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ShippedFilesHook(BuildHookInterface):
    def initialize(self, version, build_data):
        self.temporary_directory = tempfile.TemporaryDirectory()
        if version == "editable":
            return
        root = Path(self.root)
        notebook_directory = Path(self.temporary_directory.name)
        for path in root.glob("notebooks/*.ipynb"):
            notebook = json.loads(path.read_bytes())
            for cell in notebook["cells"]:
                if cell["cell_type"] == "code":
                    cell.update(outputs=[], execution_count=None)
            (notebook_directory / path.name).write_text(json.dumps(notebook, indent=1))
        build_data["force_include"] |= {
            str(notebook_directory): "uqdyn/shipped/notebooks",
            str(root / "data/results"): "uqdyn/shipped/data/results",
        }

    def finalize(self, version, build_data, artifact_path):
        self.temporary_directory.cleanup()
