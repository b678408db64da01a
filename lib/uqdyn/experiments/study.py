"""The context of a notebook's run: its profile, seeds, result store and output directory.

Models, solvers and plotting are imported on first use, because they take seconds to import.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uqdyn.core.paths import ROOT
from uqdyn.experiments.job import Job, Result
from uqdyn.experiments.profiles import PROFILES
from uqdyn.experiments.store import Store
from uqdyn.io.downloads import get_data_path

if TYPE_CHECKING:
    from uqdyn.experiments.outputs import OutputWriter
    from uqdyn.experiments.updrom.wake_jobs import Wake

SHIPPED_RESULTS_DIRECTORY = ROOT / "data/results"


class Study:
    """The settings and the store of one run. The arguments are the notebooks' parameters.

    Args:
        profile: A key of `PROFILES`. The smoke profile always computes missing results.
        seed: The first of the profile's consecutive seeds.
        retrain: Whether to ignore the shipped results and compute missing ones.
        out: The output directory, for `figures/`, `data/results/` and `data/cache/`.

    Raises:
        ValueError: `profile` is unknown.
    """

    def __init__(self, *, profile: str, seed: int, retrain: bool, out: str) -> None:
        if profile not in PROFILES:
            raise ValueError(f"`profile` must be one of {list(PROFILES)}; got {profile!r}.")
        self.profile_name = profile
        self.profile = PROFILES[profile]
        self.output_directory = Path(out)
        self.seeds = range(seed, seed + self.profile.seed_count)
        self._is_smoke = profile == "smoke"
        self.store = Store(
            shipped_directory=None if retrain else SHIPPED_RESULTS_DIRECTORY,
            results_directory=self.output_directory / "data/results",
            cache_directory=self.output_directory / "data/cache",
            allow_training=retrain or self._is_smoke,
        )

    def load_results(self, jobs: Sequence[Job]) -> list[Result]:
        """Return the results of expensive `jobs`, as `Store.load_results` does."""
        return self.store.load_results(jobs)

    def compute_results(self, jobs: Sequence[Job]) -> list[Result]:
        """Return the results of cheap `jobs`, as `Store.compute_results` does."""
        return self.store.compute_results(jobs)

    def evaluate_seeds(self, jobs: Sequence[Job]) -> list[Result]:
        """Return the results of one scoring job per seed: the first computed, the rest loaded."""
        stored_results = self.load_results(jobs[1:])
        return self.compute_results(jobs[:1]) + stored_results

    def load_optional_results(
        self, jobs: Sequence[Job], *, packages: str = "", file: str = ""
    ) -> list[Result]:
        """Return the results of `jobs` that need optional packages or a downloaded file.

        If one of those is missing, and on the smoke profile, the shipped results are returned.

        Args:
            jobs: The jobs, as for `load_results`.
            packages: The import names of the required packages, separated by spaces.
            file: The name of the required file in the data directory, if any.
        """
        missing_names = [name for name in packages.split() if not find_spec(name)]
        if file and not get_data_path(file).exists():
            missing_names.append(file)
        if missing_names and self.store.allow_training:
            print(f"Without {', '.join(missing_names)}, these are the shipped scores.")
        store = self.store
        if missing_names or self._is_smoke:
            store = replace(
                store, shipped_directory=SHIPPED_RESULTS_DIRECTORY, allow_training=False
            )
        return store.load_results(jobs)

    def make_wakes(
        self, reynolds_numbers: Iterable[float], aspect_ratio: float = 1.35
    ) -> list["Wake"]:
        """Return a wake of the profile's duration for each of `reynolds_numbers`."""
        from uqdyn.experiments.updrom.wake_jobs import Wake

        duration = self.profile.wake_duration
        return [Wake(reynolds, aspect_ratio, duration) for reynolds in reynolds_numbers]

    def check_expectation(self, condition: Any, description: str) -> None:
        """Raise AssertionError with `description` unless `condition` is true.

        The smoke profile skips the check, because its models are barely trained.
        """
        if not (condition or self._is_smoke):
            raise AssertionError(f"Expected {description}.")

    def create_writer(self, data_name: str = "") -> "OutputWriter":
        """Return the writer of this study's outputs, which labels them with `data_name`."""
        from uqdyn.experiments.outputs import OutputWriter

        return OutputWriter(self.output_directory, self.profile_name, data_name)
