"""Progress bars, for a terminal or an interactive notebook."""

import multiprocessing
import os
import sys
from collections.abc import Iterable
from typing import TypeVar

import tqdm.auto

Item = TypeVar("Item")

# Set in kernels that a command starts: their bars go to its terminal, not into the notebook.
HEADLESS_VARIABLE = "UQDYN_HEADLESS"


def track_progress(
    items: Iterable[Item], label: str, total: int | None = None, *, delay: float = 0.5
) -> Iterable[Item]:
    """Iterate over `items` with a progress bar. Worker processes show none.

    Args:
        items: The iterable to wrap.
        label: The text before the bar.
        total: The item count, if `items` has no length.
        delay: Seconds before the bar appears.
    """
    if multiprocessing.parent_process():
        return items
    bar_class = tqdm.std.tqdm if HEADLESS_VARIABLE in os.environ else tqdm.auto.tqdm
    return bar_class(
        items, label, total, leave=False, file=sys.__stderr__, disable=None, delay=delay
    )
