"""Run the benchmarks on one thread, and update the tables of docs/performance.md.

The arguments are the names of the tables to measure. The default is all of them.
"""

import os
import sys
import warnings

# The libraries read these when they are imported, and subprocesses inherit them.
for library in "OMP", "OPENBLAS", "MKL", "NUMBA":
    os.environ[f"{library}_NUM_THREADS"] = "1"


def main(table_names):
    from benchmarks import baselines, interface, wake_solver
    from docs.tables import ROOT, format_markdown_table, update_page

    benchmarks = {
        "peers": baselines.measure_baselines,
        "solver": wake_solver.measure_solver,
        "fields": interface.measure_fields,
        "tables": interface.measure_tables,
        "commands": interface.measure_commands,
    }
    warnings.simplefilter("ignore")
    for name in table_names or benchmarks:
        table = benchmarks[name]()
        print(format_markdown_table(table), end="\n\n", flush=True)
        update_page(ROOT / "docs/performance.md", {name: table})


main(sys.argv[1:])
