"""Speed of the performance-critical code paths, each against a baseline implementation."""

import copy
from dataclasses import replace
from functools import partial
from operator import call
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from torch import nn

import uqdyn
from benchmarks.timing import measure_interleaved, measure_min_seconds
from benchmarks.wake_solver import measure_solver_seconds
from uqdyn.core.attention import build_sinusoidal_positions
from uqdyn.core.metrics import compute_relative_mse
from uqdyn.evaluation.series_baselines import BASELINE_SETTINGS, score_neural_baseline
from uqdyn.evaluation.series_jobs import score_default_forecaster
from uqdyn.experiments.hybrid.series import SeriesSource
from uqdyn.experiments.study import Study
from uqdyn.experiments.updrom.models import make_published_jobs
from uqdyn.experiments.updrom.rom_jobs import restore_wake_rom
from uqdyn.experiments.updrom.sweeps import EIGHT_RUN_REYNOLDS, TWO_RUN_REYNOLDS
from uqdyn.experiments.updrom.wake_jobs import Wake
from uqdyn.papers.updrom.config import PUBLISHED_RECIPE
from uqdyn.papers.updrom.dynamics import LatentDynamicsModel
from uqdyn.papers.updrom.network import UPdROMNetwork
from uqdyn.papers.updrom.second_pass import SECOND_PASS_MEMBER_COUNT, sample_moment_matched_normal
from uqdyn.papers.updrom.training import train_network
from uqdyn.papers.updrom.vae import sample_latents
from uqdyn.rom.basis import PODBasis

CELL_COUNT = 26_200  # u and v on the 131 × 100 grid
STEP_COUNT = 1500
HISTORY_LENGTH = 10
PARAMETER_COUNT = 2
TEST_REYNOLDS = 105
ARCHITECTURE = PUBLISHED_RECIPE.architecture


def format_row(label, baseline_label, seconds, target_speedup, accuracy=""):
    """Return one table row. `seconds` holds uqdyn's time and then the baseline's."""
    uqdyn_seconds, baseline_seconds = seconds
    speedup = baseline_seconds / uqdyn_seconds
    suffix = ", **missed**" if speedup < target_speedup else ""
    return {
        "path": label,
        "beside": baseline_label,
        "ours, s": f"{uqdyn_seconds:.3g}",
        "theirs, s": f"{baseline_seconds:.3g}",
        "speed-up": f"{speedup:.3g} ×",
        "target": f"{target_speedup} ×{suffix}",
        "accuracy": accuracy,
    }


class ReferenceTransformer(nn.Module):
    """The latent Transformer, built from `nn.TransformerDecoderLayer`."""

    def __init__(self):
        super().__init__()
        self.embedding = nn.Linear(ARCHITECTURE.latent_size, ARCHITECTURE.width)
        self.head = nn.Linear(ARCHITECTURE.width, ARCHITECTURE.latent_size)
        self.parameter_embedding = nn.Linear(PARAMETER_COUNT, ARCHITECTURE.width)
        self.layer = nn.TransformerDecoderLayer(
            ARCHITECTURE.width,
            ARCHITECTURE.head_count,
            dim_feedforward=2 * ARCHITECTURE.width,
            dropout=0.0,
            activation="gelu",
            batch_first=True,
            norm_first=True,
        )
        self.positions = build_sinusoidal_positions(ARCHITECTURE.lookback, ARCHITECTURE.width)

    def forward(self, window, parameters, steps):
        """Return (batch, steps, latent) from the `window` of shape (batch, lookback, latent)."""
        memory = self.parameter_embedding(parameters)[:, None]
        latents = []
        for _ in range(steps):
            tokens = self.layer(self.embedding(window) + self.positions, memory)
            latents.append(self.head(tokens[:, -1:]))
            window = torch.cat([window[:, 1:], latents[-1]], dim=1)
        return torch.cat(latents, dim=1)


def build_network(state_size, architecture=ARCHITECTURE):
    return UPdROMNetwork(architecture, state_size=state_size, parameter_count=PARAMETER_COUNT)


def load_shipped_updrom():
    study = Study(profile="standard", seed=0, retrain=False, out="build/interactive")
    (trained,) = study.load_results(
        make_published_jobs(study, study.make_wakes(TWO_RUN_REYNOLDS))[:1]
    )
    return restore_wake_rom(trained)


def compare_solver():
    stepping_seconds, _, lbmpy_seconds = measure_solver_seconds(100)
    seconds = stepping_seconds, lbmpy_seconds
    yield format_row("wake solver, a convective time at Re 100", "lbmpy", seconds, 8)


def measure_training_step_seconds(recipe, steps, transformer=None):
    """Time a step of `recipe` on random states, with `transformer` in place of ours if given."""
    state_size = recipe.architecture.mode_count or CELL_COUNT
    states = np.random.default_rng(0).standard_normal((200, state_size), np.float32)
    network = build_network(state_size, recipe.architecture)
    network.dynamics = transformer or network.dynamics
    train = partial(
        train_network,
        LatentDynamicsModel(network, [states], np.ones((1, PARAMETER_COUNT))),
        PODBasis(np.zeros(state_size, np.float32), None, 1.0),
        replace(recipe, step_count=steps),
        run_weights=[1],
        seed=0,
        checkpoint_directory=None,
    )
    return measure_min_seconds(train, 2) / steps


def compare_training_step():
    reference_recipe = PUBLISHED_RECIPE.remove_basis().remove_economies()
    uqdyn_seconds = measure_training_step_seconds(PUBLISHED_RECIPE, 200)
    # The baseline calls its modules directly, without our fast forms.
    with patch.multiple("uqdyn.papers.updrom.loss", apply_sparse_mlp=call, compute_rollout=call):
        baseline_seconds = measure_training_step_seconds(
            reference_recipe, 4, ReferenceTransformer()
        )
    seconds = uqdyn_seconds, baseline_seconds
    yield format_row("UP-dROM training step", "dense layers and torch's stock layer", seconds, 20)


def compare_rollout():
    window = torch.randn(1, ARCHITECTURE.lookback, ARCHITECTURE.latent_size)
    arguments = window, torch.zeros(1, PARAMETER_COUNT), STEP_COUNT
    run_uqdyn = partial(build_network(ARCHITECTURE.latent_size).predict_latents, *arguments)
    run_baseline = partial(ReferenceTransformer().eval(), *arguments)
    with torch.inference_mode():
        seconds = measure_interleaved(run_uqdyn, run_baseline, repeat_count=5)
    yield format_row(f"UP-dROM rollout, {STEP_COUNT} steps", "that stock loop", seconds, 3)


def compare_spread():
    model = load_shipped_updrom()
    history = Wake(TEST_REYNOLDS, duration=2).simulate_training_run()
    prediction = model.predict(history, steps=STEP_COUNT)
    exact_spread = np.empty((STEP_COUNT, CELL_COUNT), np.float32)

    def compute_spread():
        return copy.copy(prediction).spread  # the original would cache it

    def decode_every_sample():
        noise = sample_moment_matched_normal(SECOND_PASS_MEMBER_COUNT, ARCHITECTURE.latent_size)
        for step, posterior in enumerate(zip(*prediction._posterior, strict=True)):
            states = prediction._decode_latents(sample_latents(*posterior, noise)).numpy()
            exact_spread[step] = model.basis.decode_fluctuations(states).std(axis=0)

    seconds = measure_interleaved(compute_spread, decode_every_sample, repeat_count=1)
    error = np.linalg.norm(model.layout.flatten(prediction.spread) - exact_spread)
    accuracy = f"within {100 * error / np.linalg.norm(exact_spread):.2g} %"
    yield format_row(f"ν, {STEP_COUNT} steps", "decoding all 100 samples", seconds, 5, accuracy)


def compare_default_rom():
    from ezyrb import POD, RBF
    from pydmd import DMD, ParametricDMD

    runs = [Wake(reynolds).simulate_training_run() for reynolds in EIGHT_RUN_REYNOLDS]
    test_run = Wake(TEST_REYNOLDS).simulate_training_run()
    history = test_run.isel(time=slice(HISTORY_LENGTH))
    model = uqdyn.fit_rom(runs)

    def predict_moments():
        prediction = model.predict(history, steps=STEP_COUNT)
        return prediction.mean, prediction.std

    states, modes = np.ones((STEP_COUNT, 128), "f"), np.ones((128, CELL_COUNT), "f")
    seconds = measure_interleaved(predict_moments, lambda: states @ modes, repeat_count=5)
    label = f"default ROM, mean and sd, {STEP_COUNT} steps"
    yield format_row(label, "one product with 128 modes", seconds, 0.25)

    # These are the settings that validation selects in notebook 20, with the fastest POD method.
    dmds = [DMD(svd_rank=1 - 1e-9) for _ in runs]
    baseline = ParametricDMD(dmds, POD("randomized_svd", rank=16), RBF(kernel="linear"))
    snapshots = np.array([model.layout.flatten(run).T for run in runs])
    seconds = measure_interleaved(
        partial(uqdyn.fit_rom, runs),
        partial(baseline.fit, snapshots, 100 / np.array(EIGHT_RUN_REYNOLDS)),
        repeat_count=2,
    )
    baseline.parameters = np.array([100 / TEST_REYNOLDS])
    future = slice(HISTORY_LENGTH, HISTORY_LENGTH + STEP_COUNT)
    truth = model.layout.flatten(test_run)[future]
    error = compute_relative_mse(model.layout.flatten(predict_moments()[0]), truth)
    baseline_error = compute_relative_mse(baseline.reconstructed_data[0].real.T[future], truth)
    accuracy = f"relative MSE {error:.2g} % against {baseline_error:.2g} %"
    label = "default ROM, fit to eight runs"
    yield format_row(label, "PyDMD's `ParametricDMD`", seconds, 2, accuracy)


def compare_default_forecaster():
    """NHITS trains for a fifth of the steps of its best run, so the speed-up is a lower bound."""
    series = SeriesSource(500_000, 100)
    settings = BASELINE_SETTINGS["NHITS"]["full resolution"]
    jobs = (
        score_default_forecaster(series=series, scenario="clean", members=200),
        score_neural_baseline(series=series, name="NHITS", settings=settings, steps=200),
    )
    scores, baseline_scores = (job.compute(**job.arguments) for job in jobs)
    accuracy = f"CRPS {scores['crps'].mean():.3f} against {baseline_scores['crps'].mean():.3f}"
    seconds = scores["seconds"], baseline_scores["seconds"]
    baseline_label = "NHITS, for 200 of its 1000 steps"
    yield format_row("default forecaster, fit", baseline_label, seconds, 2, accuracy)


def measure_baselines():
    comparisons = (
        compare_solver,
        compare_training_step,
        compare_rollout,
        compare_spread,
        compare_default_rom,
        compare_default_forecaster,
    )
    return pd.DataFrame([row for compare in comparisons for row in compare()])
