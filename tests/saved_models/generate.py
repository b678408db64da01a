"""Save a small model of every kind in the current file format, and record its forecast.

Run `python -m tests.saved_models.generate` after raising `FORMAT_VERSION`. A model is stored as
`format_<version>/<dataset>-<kind>.safetensors`, with its forecast in an `.npz` file of the same
stem. Existing files are never replaced.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import uqdyn
from tests.saved_models.datasets import DATASETS
from uqdyn.core.model_file import FORMAT_VERSION

FIXTURE_DIRECTORY = Path(__file__).parent
CURRENT_FORMAT_DIRECTORY = FIXTURE_DIRECTORY / f"format_{FORMAT_VERSION}"


def list_model_paths():
    return sorted(FIXTURE_DIRECTORY.glob("format_*/*.safetensors"))


def get_dataset(model_path):
    return DATASETS[model_path.stem.split("-")[0]]


def get_model_kind(model_path):
    return model_path.stem.split("-")[1].replace("_", " ")


def compute_forecast_arrays(model, model_path):
    """Return the forecast's statistics by "<statistic>/<variable>", and its "times"."""
    prediction = get_dataset(model_path).predict(model)
    lower, upper = prediction.interval(0.9)
    statistics = {
        "mean": prediction.mean,
        "std": prediction.std,
        "lower": lower,
        "upper": upper,
        "sample": next(iter(prediction.sample(1, seed=0))),
    }
    if get_model_kind(model_path) == "updrom":
        statistics["spread"] = prediction.spread
    mean = prediction.mean
    times = np.asarray(mean.index if isinstance(mean, pd.DataFrame) else mean.time)
    if times.dtype == object:  # NumPy has no type for the dates of a CF calendar
        times = np.array([f"{time.isoformat()} {time.calendar}" for time in times])
    arrays = {"times": times}
    for statistic, values in statistics.items():
        variables = values.to_dataset() if isinstance(values, xr.DataArray) else values
        for name in variables:
            arrays[f"{statistic}/{name}"] = np.asarray(variables[name])
    return arrays


def generate_fixtures():
    for name, dataset in DATASETS.items():
        for kind in dataset.kinds:
            path = CURRENT_FORMAT_DIRECTORY / f"{name}-{kind.replace(' ', '_')}.safetensors"
            if not path.exists():
                dataset.fit(kind).save(path)
    for path in list_model_paths():
        if not path.with_suffix(".npz").exists():
            model = uqdyn.load(path, device="cpu")
            np.savez_compressed(path.with_suffix(".npz"), **compute_forecast_arrays(model, path))
            print(f"Recorded the forecast of {path.relative_to(FIXTURE_DIRECTORY)}: {model}")


if __name__ == "__main__":
    generate_fixtures()
