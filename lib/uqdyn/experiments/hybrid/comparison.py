"""The models that the hybrid paper compares: their hyperparameters, training jobs and scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from uqdyn.experiments.hybrid import hybrid_jobs
from uqdyn.experiments.hybrid.series import SeriesSource
from uqdyn.experiments.job import Job, Result
from uqdyn.experiments.study import Study
from uqdyn.papers.hybrid.config import AdaptiveWeightConfig, HybridConfig

HYBRID = "hybrid"
ENSEMBLE = "ensemble"
BASELINES = ["LSTM", "Transformer", "PINN", ENSEMBLE]
MODELS = [*BASELINES, HYBRID]
ABLATIONS = ["no adaptive λ", "no variance head", "no physics"]
REFERENCES = ["persistence", "ridge"]

ENSEMBLE_SIZE = 5
# For each seed index, the seed offsets of its ensemble's members. The ensembles are drawn from ten
# Transformers, and any two of them have at most two members in common.
ENSEMBLE_SEED_OFFSETS = (
    (0, 1, 2, 3, 4),
    (0, 1, 5, 6, 7),
    (2, 3, 5, 6, 8),
    (0, 4, 5, 8, 9),
    (2, 4, 6, 7, 9),
)


@dataclass(frozen=True)
class HyperparameterGrid:
    """The candidate `values` of a hyperparameter, ranked by the validation `metric` of `model`."""

    model: str
    metric: str
    values: tuple[float, ...]


# The hyperparameters that the paper omits, in the order of the search.
HYPERPARAMETER_GRIDS = {
    "LSTM's rate": HyperparameterGrid("LSTM", "rmse", (1e-3, 3e-4, 1e-4)),
    "fixed λ": HyperparameterGrid("PINN", "rmse", (0.1, 0.01, 1.0, 10.0)),
    "γ": HyperparameterGrid(HYBRID, "crps", (0.1, 0.01, 1.0, 10.0)),
    "largest λ": HyperparameterGrid(HYBRID, "crps", (1.0, 0.1, 10.0)),
    "averaging": HyperparameterGrid(HYBRID, "crps", (0.9, 0.5, 0.99)),
}
SEARCH_SEED = 100  # distinct from the seeds of the reported results
EARLY_STOPPING_DIVISOR = 3
MINUTES_PER_RUN = 1.0  # training and scoring


def estimate_training_minutes() -> float:
    """Return the approximate cost of all training runs, on one core at the standard profile."""
    search_run_count = sum(len(grid.values) for grid in HYPERPARAMETER_GRIDS.values())
    # The ensembles' members include the plain Transformer's runs.
    other_models = set(MODELS) - {"Transformer", ENSEMBLE}
    member_run_count = len(set().union(*ENSEMBLE_SEED_OFFSETS))
    other_run_count = (len(other_models) + len(ABLATIONS)) * len(ENSEMBLE_SEED_OFFSETS)
    shift_run_count = len(other_models) + ENSEMBLE_SIZE
    run_count = search_run_count + member_run_count + other_run_count + shift_run_count
    return MINUTES_PER_RUN * run_count


def expand_column(column: pd.Series) -> pd.DataFrame:
    """Convert a column of arrays or mappings to a table with one column per element."""
    return pd.DataFrame(column.tolist(), column.index)


def average_over_seeds(scores: pd.DataFrame) -> pd.DataFrame:
    """Return each model's mean of the numeric columns of `scores`, indexed by (model, seed)."""
    return scores.groupby("model", sort=False).mean(numeric_only=True)


class ModelComparison:
    """Loads or computes the scores of the paper's models on one series.

    Args:
        study: The profile, first seed and result store. It isn't modified.
        dsmts: The path of the DSMTS file, or "" for the stand-in.

    Attributes:
        series: The data.
        seeds: The seeds of the reported results.
        store: A copy of `study.store`. It may always train on a DSMTS file, for which no results
            are shipped.
    """

    def __init__(self, study: Study, dsmts: str = "") -> None:
        profile = study.profile
        self.study = study
        self.series = SeriesSource.from_path(
            dsmts, profile.series_row_count, profile.scored_window_count
        )
        self.seeds = range(study.seeds[0], study.seeds[0] + profile.series_seed_count)
        self.store = replace(
            study.store, allow_training=study.store.allow_training or self.series.is_real
        )

    @cached_property
    def search_results(self) -> pd.DataFrame:
        """The validation "rmse" and "crps" of each (setting, value), and whether it was "chosen".

        This is one pass of coordinate search over `HYPERPARAMETER_GRIDS`, with full training runs,
        starting from the first value of each grid.
        """
        hyperparameters = {name: grid.values[0] for name, grid in HYPERPARAMETER_GRIDS.items()}
        tables = {}
        for name, grid in HYPERPARAMETER_GRIDS.items():
            jobs = []
            for value in grid.values:
                config = self._build_configs(hyperparameters | {name: value})[grid.model]
                jobs.append(self._make_validation_job(config, SEARCH_SEED))
            table = pd.DataFrame(self.store.load_results(jobs), index=grid.values)[["rmse", "crps"]]
            hyperparameters[name] = table[grid.metric].idxmin()
            tables[name] = table.assign(chosen=table.index == hyperparameters[name])
        return pd.concat(tables, names=["setting", "value"])

    @cached_property
    def configs(self) -> dict[str, HybridConfig]:
        """The configuration of each of `MODELS` and `ABLATIONS`, with the selected values."""
        selected = self.search_results.index[self.search_results.chosen]
        return self._build_configs(dict(selected))

    def make_training_jobs(
        self, name: str, seed_index: int = 0, *, withhold: bool = False
    ) -> dict[str, Job]:
        """Return a model's training jobs, as the keyword arguments of a scoring job.

        Args:
            name: One of `MODELS` or `ABLATIONS`. The ensemble has five jobs, and the others one.
            seed_index: The index into `seeds`.
            withhold: Whether to exclude the training windows that contain high-variance rows.
        """
        offsets = ENSEMBLE_SEED_OFFSETS[seed_index] if name == ENSEMBLE else [seed_index]
        config = self.configs[name]
        return {
            f"run_{offset}": self._make_training_job(config, self.seeds[0] + offset, withhold)
            for offset in offsets
        }

    def load_scores(self, names: Sequence[str]) -> pd.DataFrame:
        """Return the test scores of the models in `names`, indexed by (model, seed).

        For the single networks in `MODELS`, the first seed's scores are recomputed from the stored
        weights. All other scores are loaded. The `REFERENCES` are deterministic and have one row.
        """
        stored_jobs: dict[tuple[str, int], Job] = {}
        recomputed_jobs: dict[tuple[str, int], Job] = {}
        for name in names:
            if name in REFERENCES:
                job = hybrid_jobs.score_reference_model(series=self.series, name=name)
                stored_jobs[name, self.seeds[0]] = job
                continue
            for seed_index, seed in enumerate(self.seeds):
                members = self.make_training_jobs(name, seed_index)
                job = hybrid_jobs.score_forecaster(series=self.series, **members)
                if seed_index == 0 and name in MODELS and name != ENSEMBLE:
                    recomputed_jobs[name, seed] = job
                else:
                    stored_jobs[name, seed] = job
        results = self.store.load_results(list(stored_jobs.values()))
        results += self.store.compute_results(list(recomputed_jobs.values()))
        index = pd.MultiIndex.from_tuples([*stored_jobs, *recomputed_jobs], names=["model", "seed"])
        return pd.DataFrame(results, index).sort_index().loc[list(names)]

    def load_shift_scores(self) -> pd.DataFrame:
        """Return each model's shift scores at the first seed, with high-variance rows withheld."""
        jobs = [
            hybrid_jobs.score_distribution_shift(
                series=self.series, **self.make_training_jobs(name, withhold=True)
            )
            for name in MODELS
        ]
        results = self.store.load_results(jobs)
        results += self.load_scores(REFERENCES).withheld.tolist()
        return pd.DataFrame(results, pd.Index(MODELS + REFERENCES, name="model"))

    def load_early_stopping_scores(self, name: str) -> Result:
        """Return the first seed's validation scores of model `name`, with a third of the steps."""
        config = self.configs[name]
        short_config = replace(config, step_count=config.step_count // EARLY_STOPPING_DIVISOR)
        return self.store.load_results([self._make_validation_job(short_config, self.seeds[0])])[0]

    def load_footprints(self, names: Sequence[str]) -> list[Result]:
        """Return the parameter count and peak training memory of one network of each model."""
        jobs = [
            hybrid_jobs.measure_footprint(series=self.series, config=self.configs[name])
            for name in names
        ]
        return self.store.load_results(jobs)

    def _make_training_job(self, config: HybridConfig, seed: int, withhold: bool = False) -> Job:
        return hybrid_jobs.train_forecaster(
            series=self.series, config=config, seed=seed, withhold=withhold
        )

    def _make_validation_job(self, config: HybridConfig, seed: int) -> Job:
        training_job = self._make_training_job(config, seed)
        return hybrid_jobs.score_on_validation(trained=training_job, series=self.series)

    def _build_configs(self, hyperparameters: Mapping[str, float]) -> dict[str, HybridConfig]:
        """Return every model's configuration, given a value for each of `HYPERPARAMETER_GRIDS`."""
        transformer = self.study.profile.hybrid_config
        fixed_weight = hyperparameters["fixed λ"]
        min_weight, _ = AdaptiveWeightConfig().bounds
        adaptive_weight = AdaptiveWeightConfig(
            ema_decay=hyperparameters["averaging"],
            bounds=(min_weight, hyperparameters["largest λ"]),
        )
        hybrid = replace(
            transformer, physics_weight=adaptive_weight, likelihood_weight=hyperparameters["γ"]
        )
        lstm = replace(transformer, encoder="lstm", learning_rate=hyperparameters["LSTM's rate"])
        return {
            "LSTM": lstm,
            "Transformer": transformer,
            "PINN": replace(transformer, physics_weight=fixed_weight),
            ENSEMBLE: transformer,
            HYBRID: hybrid,
            "no adaptive λ": replace(hybrid, physics_weight=fixed_weight),
            "no variance head": replace(hybrid, likelihood_weight=0.0),
            "no physics": replace(hybrid, physics_weight=0.0),
        }
