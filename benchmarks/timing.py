"""Time and memory measurement for the benchmarks."""

import re
import time
from pathlib import Path

RESET_PEAK_MEMORY_COMMAND = "5"  # see clear_refs in proc(5)


def measure_min_seconds(function, repeat_count=3, clock=time.process_time):
    """Return the shortest duration of `repeat_count` calls, by default in processor seconds."""
    durations = []
    for _ in range(repeat_count):
        start = clock()
        function()
        durations.append(clock() - start)
    return min(durations)


def measure_interleaved(*functions, repeat_count=3):
    """Return the shortest processor time of each function. Calls alternate, to equalize load."""
    rounds = [
        [measure_min_seconds(function, 1) for function in functions] for _ in range(repeat_count)
    ]
    return [min(durations) for durations in zip(*rounds, strict=True)]


def measure_time_and_memory(function):
    """Return the result of `function`, its processor seconds, and its added peak MB (Linux)."""
    Path("/proc/self/clear_refs").write_text(RESET_PEAK_MEMORY_COMMAND)
    initial_megabytes = _read_peak_megabytes()
    start = time.process_time()
    result = function()
    seconds = time.process_time() - start
    return result, seconds, max(0, _read_peak_megabytes() - initial_megabytes)


def _read_peak_megabytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000
