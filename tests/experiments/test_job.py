"""A job's key, and the conditions under which it runs."""

import subprocess
import sys
from dataclasses import replace

from uqdyn.experiments.job import define_job, run_job


@define_job("range", revision=1, minutes=7, uses_torch=False)
def create_range(*, size):
    return {"values": list(range(size))}


@define_job("total", revision=1, minutes=2, uses_torch=False)
def compute_total(*, source, power=1):
    return {"total": sum(source["values"]) ** power}


@define_job("total", revision=1, minutes=2, argument_keys={"data": "source", "exponent": "power"})
def compute_renamed_total(*, data, exponent):
    return {"total": sum(data["values"]) ** exponent}


def test_key_depends_on_configuration_inputs_and_revision_only():
    first = compute_total(source=create_range(size=3), power=2)
    assert first.key == compute_total(power=2.0, source=create_range(size=3)).key
    assert first.key == replace(first, minutes=99).key
    others = [
        compute_total(source=create_range(size=4), power=2),
        compute_total(source=create_range(size=3), power=3),
        compute_total(source=replace(create_range(size=3), revision=2), power=2),
        replace(first, revision=2),
    ]
    assert len({first.key, *(other.key for other in others)}) == 5


def test_renamed_arguments_keep_key_and_configuration():
    original = compute_total(source=create_range(size=3), power=2)
    renamed = compute_renamed_total(data=create_range(size=3), exponent=2)
    assert renamed.key == original.key
    assert replace(renamed, argument_keys={}).key != original.key
    _, result = run_job(renamed, {"data": {"values": [1, 2]}})
    assert result["total"] == 9
    assert result["record"]["configuration"] == {"source": create_range(size=3).key, "power": 2}


THREAD_COUNT_SCRIPT = """
import sys
import uqdyn.experiments.study
from uqdyn.experiments.job import define_job, run_job

def count_threads():
    import torch
    return {"count": torch.get_num_threads()}

run_job(define_job("empty", revision=1, minutes=0, uses_torch=False)(dict)(), {})
print("torch" in sys.modules)
print(run_job(define_job("count", revision=1, minutes=0)(count_threads)(), {})[1]["count"])
"""


def test_torch_is_imported_on_demand_and_limited_to_one_thread(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    output = subprocess.check_output([sys.executable, "-c", THREAD_COUNT_SCRIPT], text=True)
    assert output.split() == ["False", "1"]
