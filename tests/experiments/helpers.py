"""Running `uqdyn figures` in a subprocess."""

import subprocess
import sys


def run_figures(*arguments):
    command = [sys.executable, "-m", "uqdyn", "figures", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8")
