"""Seconds per convective time of the wake solver and of lbmpy, on one thread each."""

from functools import cache, partial

import lbmpy
import pandas as pd
import pystencils
from lbmpy.lbstep import LatticeBoltzmannStep

from benchmarks.timing import measure_interleaved
from uqdyn import simulate_wake
from uqdyn.systems.wake import steady
from uqdyn.systems.wake.grid import HALF_WIDTH, INLET, OUTLET, SPACING

LATTICE_SPEED = 0.1  # Mach 0.17, about the upper limit of nearly incompressible flow
SNAPSHOT_INTERVAL = 0.1
# The simulated durations, in convective times.
STEPPING_DURATION = 100
SIMULATION_DURATION = 300
LATTICE_DURATION = 10


@cache
def compile_lattice_boltzmann():
    """Return a function that runs lbmpy's vectorized float32 kernel for LATTICE_DURATION.

    The method is D2Q9 with a single relaxation time, without a body or any output.
    """
    kernel = pystencils.CreateKernelConfig(
        default_dtype="float32", target=pystencils.Target.CurrentCPU
    )
    kernel.cpu.vectorize.enable = True
    kernel.cpu.vectorize.assume_inner_stride_one = True
    method = lbmpy.LBMConfig(
        stencil=lbmpy.LBStencil(lbmpy.Stencil.D2Q9), method=lbmpy.Method.SRT, relaxation_rate=1.8
    )
    shape = round((OUTLET - INLET) / SPACING), round(2 * HALF_WIDTH / SPACING)
    stepper = LatticeBoltzmannStep(shape, periodicity=True, lbm_config=method, config=kernel)
    steps_per_convective_time = round(1 / (SPACING * LATTICE_SPEED))
    return partial(stepper.run, LATTICE_DURATION * steps_per_convective_time)


def measure_solver_seconds(reynolds):
    """Return the seconds per convective time of time stepping, `simulate_wake` and lbmpy."""
    solver = steady.solve_steady_wake(reynolds=reynolds, aspect_ratio=1.35)

    def run_time_steps():
        solver.advance(round(STEPPING_DURATION / SNAPSHOT_INTERVAL), SNAPSHOT_INTERVAL)

    def run_simulation():
        steady.compute_steady_state.cache_clear()  # the time includes the steady solution
        simulate_wake(reynolds=reynolds, duration=SIMULATION_DURATION)

    totals = measure_interleaved(
        run_time_steps, run_simulation, compile_lattice_boltzmann(), repeat_count=2
    )
    durations = STEPPING_DURATION, SIMULATION_DURATION, LATTICE_DURATION
    return [total / duration for total, duration in zip(totals, durations, strict=True)]


def measure_solver():
    """Return the times and the speed-ups over lbmpy, with one row per Reynolds number."""
    rows = []
    for reynolds in 20, 50, 90, 140, 180:
        *solver_seconds, lbmpy_seconds = measure_solver_seconds(reynolds)
        cells = [
            f"{1e3 * seconds:.1f} ms, {lbmpy_seconds / seconds:.1f} ×" for seconds in solver_seconds
        ]
        rows.append([reynolds, *cells, f"{1e3 * lbmpy_seconds:.0f} ms"])
    return pd.DataFrame(rows, columns=["Re", "stepping", "whole `simulate_wake`", "lbmpy"])
