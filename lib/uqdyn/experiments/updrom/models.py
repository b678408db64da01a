"""The UP-dROM models that the notebooks evaluate, as their training jobs: one per seed."""

from collections.abc import Sequence
from dataclasses import replace

from uqdyn.experiments.job import Job
from uqdyn.experiments.study import Study
from uqdyn.experiments.updrom.ks_jobs import KSData, train_ks_rom
from uqdyn.experiments.updrom.rom_jobs import train_wake_rom
from uqdyn.experiments.updrom.wake_jobs import Wake
from uqdyn.papers.extensions.staged_recipes import STAGED_KS_RECIPE, STAGED_RECIPE
from uqdyn.papers.updrom.config import PUBLISHED_RECIPE, TrainingConfig

PUBLISHED, STAGED = "published", "staged"

# The authors' 3000 epochs, in batches of 64 windows.
SINGLE_RUN_STEP_COUNT = 71_000
STEPS_PER_RUN = 70_500
MULTI_SEED_RUN_COUNTS = (2,)  # the paper's recipe has one seed for training sets of other sizes

# The approximate cost of a step on one core.
POD_STEP_SECONDS = 0.013
GRID_STEP_SECONDS = 2.5


def make_published_recipe(study: Study, run_count: int) -> TrainingConfig:
    """Return the paper's recipe for `run_count` wakes, at the profile's sizes."""
    step_count = max(SINGLE_RUN_STEP_COUNT, STEPS_PER_RUN * run_count)
    return study.profile.adapt_published_recipe(replace(PUBLISHED_RECIPE, step_count=step_count))


def make_published_jobs(study: Study, wakes: Sequence[Wake]) -> list[Job]:
    """Return the jobs that train on `wakes` by the paper's recipe, each with its own cost."""
    recipe = make_published_recipe(study, len(wakes))
    step_seconds = POD_STEP_SECONDS if recipe.architecture.mode_count else GRID_STEP_SECONDS
    minutes = recipe.step_count * step_seconds / 60
    seeds = study.seeds if len(wakes) in MULTI_SEED_RUN_COUNTS else study.seeds[:1]
    jobs = [train_wake_rom(wakes=wakes, recipe=recipe, seed=seed) for seed in seeds]
    return [replace(job, minutes=minutes) for job in jobs]


def make_staged_jobs(study: Study, wakes: Sequence[Wake]) -> list[Job]:
    """Return the jobs that train on `wakes` by our staged recipe."""
    recipe = study.profile.adapt_staged_recipe(STAGED_RECIPE)
    return [train_wake_rom(wakes=wakes, recipe=recipe, seed=seed) for seed in study.seeds]


def make_wake_jobs(study: Study, wakes: Sequence[Wake]) -> dict[str, list[Job]]:
    """Return the jobs that train on `wakes`, by the name of their recipe."""
    return {PUBLISHED: make_published_jobs(study, wakes), STAGED: make_staged_jobs(study, wakes)}


def get_step_count(scoring_job: Job) -> int:
    """Return the number of training steps of the model that `scoring_job` evaluates."""
    return scoring_job.inputs["trained"].arguments["recipe"].step_count


def make_staged_ks_jobs(study: Study) -> list[Job]:
    """Return the jobs that train on Kuramoto–Sivashinsky by our staged recipe."""
    data = KSData.from_profile(study.profile)
    recipe = study.profile.adapt_staged_recipe(STAGED_KS_RECIPE)
    return [train_ks_rom(data=data, recipe=recipe, seed=seed) for seed in study.seeds]
