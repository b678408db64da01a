"""Quarto's post-render script: remove the remote widget scripts from the pages that have tables."""

import os
import re
from pathlib import Path

WIDGET_SCRIPT_PATTERN = (
    r"<script (src=\"https://[^>]*>|type=\"application/javascript\">define\('jquery'.*?)</script>"
)

for path in Path(os.environ["QUARTO_PROJECT_OUTPUT_DIR"]).rglob("*.html"):
    path.write_text(re.sub(WIDGET_SCRIPT_PATTERN, "", path.read_text("utf-8")), "utf-8")
