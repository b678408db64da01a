"""The public functions. torch is slow to load, so only the models that need it import it."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from uqdyn.core.model_file import read_model
from uqdyn.forecast.forecaster import Forecaster
from uqdyn.forecast.table_parsing import Table
from uqdyn.papers.extensions.hybrid_candidates import HYBRID_CANDIDATES
from uqdyn.papers.extensions.staged_recipes import STAGED_RECIPE, StagedTrainingConfig
from uqdyn.rom.model import ReducedOrderModel
from uqdyn.rom.preprocessing import Runs
from uqdyn.rom.selection import MODEL_KINDS, AutoROM


def fit_rom(
    runs: Runs,
    parameters: Any = None,
    *,
    model: str = "auto",
    weights: Any = None,
    seed: int = 0,
    device: str | None = None,
    budget: float = 1.0,
    recipe: StagedTrainingConfig | None = None,
) -> ReducedOrderModel:
    """Fit a calibrated reduced-order model to one run or a list of runs.

    Args:
        runs: Each is an xarray object with a `time` dimension, whose scalar coordinates are its
            parameters, or an array with time first. Values may be real or complex, and NaN masks
            a cell. Coordinates are aligned by label.
        parameters: A number, a sequence, a mapping or a DataFrame row for each run.
        model: "oscillator" or "regression", which are solved directly on the CPU; "auto", which
            selects between those on held-out training data; or "updrom", the paper's network.
        weights: The cells' sizes, or the name of a variable that holds them.
        seed: Determines every random draw of the fit.
        device: The torch device that "updrom" trains on. By default, a CUDA GPU if there is one.
        budget: A factor on the training steps of "updrom". At 1, it trains for about eight
            minutes on one core.
        recipe: The architecture and training stages of "updrom". None means `STAGED_RECIPE`.

    Returns:
        The model, with `predict`, `suggest`, `update` and `save`.

    Raises:
        ValueError: If the runs are invalid, inconsistent or too short, or an option is invalid.
    """
    if model == "updrom":
        from uqdyn.papers.extensions.calibrated_updrom import fit_calibrated_updrom

        recipe = (recipe or STAGED_RECIPE).scale_steps(budget)
        return fit_calibrated_updrom(
            runs, parameters, recipe=recipe, seed=seed, device=device, weights=weights
        )
    if model not in ("auto", *MODEL_KINDS):
        raise ValueError(f"Unknown model {model!r}; use one of {['auto', *MODEL_KINDS, 'updrom']}.")
    return AutoROM.fit(runs, parameters, model=model, seed=seed, weights=weights)


def fit_forecaster(
    tables: Table | Sequence[Table],
    *,
    window: int | None = None,
    horizon: int | None = None,
    inputs: Sequence[str] = (),
    physics: Mapping[str, str] | None = None,
    validation: Table | None = None,
    model: str = "auto",
    seed: int = 0,
    device: str | None = None,
    budget: float = 1.0,
) -> Forecaster:
    """Fit a calibrated forecaster of `horizon` rows from the `window` rows before them.

    Args:
        tables: One table or a list of independent ones. Each is a DataFrame with a column for each
            channel, indexed by time or by row number, or a Series or an array.
        window: The number of history rows that the model reads. None derives it from `horizon`
            and the longest table's length.
        horizon: The number of steps for which intervals are calibrated. None derives it from that
            length.
        inputs: The exogenous channels, whose future values `predict` accepts.
        physics: Known right-hand sides of dx/dt, such as {"level": "pump - sqrt(level)"}. Their
            coefficients are fitted. The "grey box" and "hybrid" models use them.
        validation: The table on which the model is selected and calibrated. By default, the last
            fifth of each table is held out, and the selected model is then refitted to all rows.
        model: "grey box", "linear", "state space", the paper's "hybrid", or "transformer", which
            is the hybrid without its physics loss. "auto" selects among the first four by CRPS.
        seed: Determines the training of the last three, which are networks.
        device: The torch device that networks train on. By default, a CUDA GPU if there is one.
        budget: A factor on the networks' training steps.

    Returns:
        The model, with `predict` and `save`. Its `notes` list the repairs made to `tables`.

    Raises:
        ValueError: If a table or an option is invalid, the tables are too short for `window` and
            `horizon`, or `model` can't use `inputs` or `physics`.
        FloatingPointError: If every candidate model diverges on the validation rows.
    """
    return Forecaster.fit(
        tables,
        window=window,
        horizon=horizon,
        inputs=inputs,
        physics=physics or {},
        validation=validation,
        model=model,
        seed=seed,
        device=device,
        budget=budget,
        extra_candidates=HYBRID_CANDIDATES,
    )


def load(path: str | PathLike[str], *, device: str | None = None) -> Any:
    """Open a model that its `save` method wrote, in this or an earlier version of uqdyn.

    Args:
        path: The model's file.
        device: The torch device of an UP-dROM network. By default, a CUDA GPU if there is one.

    Returns:
        A model like that of `fit_rom` or `fit_forecaster`, whichever was saved.

    Raises:
        FileNotFoundError: If `path` doesn't exist.
        ValueError: If `path` isn't a uqdyn model, is damaged, or has a newer format.
    """
    description, arrays = read_model(Path(path))
    if description["model"] == "forecaster":
        return Forecaster.deserialize(description, arrays, HYBRID_CANDIDATES)
    if description["model"] == "updrom":
        from uqdyn.papers.extensions.calibrated_updrom import CalibratedUPdROM

        return CalibratedUPdROM.deserialize(description, arrays, device)
    if description["model"] == "published updrom":
        from uqdyn.papers.updrom.model import UPdROM

        return UPdROM.deserialize(description, arrays, device)
    return AutoROM.deserialize(description, arrays)
