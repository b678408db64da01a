"""The figures, tables and verdicts that a notebook displays and writes."""

import io
from collections.abc import Callable
from math import inf
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import PIL.Image
from IPython.display import Image, Markdown, display
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from uqdyn.core.atomic import write_atomically
from uqdyn.experiments import plots
from uqdyn.experiments.claims import CLAIMS_KEY, format_significant

Target = tuple[str, float, float | None, float | None]  # measure, value, minimum, maximum

GIF_COLOR_COUNT = 128
FRAME_MILLISECONDS = 140
TARGET_CSV_COLUMNS = {"minimum": "least", "maximum": "most"}
DISPLAYED_CLAIM_COLUMNS = (
    "claim paper_value our_value spread rule verdict staged_value verdict_staged data"
)


class OutputWriter:
    """Displays a notebook's results, and writes them to `figures/` in `output_directory`.

    Args:
        output_directory: The root of the run's outputs.
        profile_name: The profile, which is recorded with each claim.
        data_name: If not empty, the name of the data, written on every figure and table.
    """

    def __init__(self, output_directory: Path, profile_name: str, data_name: str = "") -> None:
        self.output_directory = output_directory
        self.profile_name = profile_name
        self.data_name = data_name
        plots.apply_style()

    def save_figure(self, figure: Figure, name: str) -> None:
        """Display and close `figure`, and write it to `figures/<name>.png`."""
        if self.data_name:
            figure.suptitle(f"Data: {self.data_name}", x=0.995, ha="right", size=8, color="0.35")
        png = io.BytesIO()
        figure.savefig(png, format="png", metadata={"Software": None})
        plt.close(figure)
        self._write_file(f"{name}.png", png.getvalue())
        display(Image(png.getvalue()))

    def save_animation(
        self, figure: Figure, draw_frame: Callable[[int], Any], frame_count: int, name: str
    ) -> None:
        """Display an animation, and write it to `figures/<name>.gif`.

        `draw_frame(index)` updates `figure` for each index in range(`frame_count`).
        """
        canvas = FigureCanvasAgg(figure)
        frames = []
        for frame_index in range(frame_count):
            draw_frame(frame_index)
            canvas.draw()
            figure.set_layout_engine("none")  # fixes the first frame's layout
            frames.append(PIL.Image.fromarray(np.array(canvas.buffer_rgba())[..., :3]))
        plt.close(figure)
        self._write_file(f"{name}.gif", _encode_gif(frames))
        display(Markdown(f"![](../figures/{name}.gif)"))

    def save_table(
        self, table: pd.DataFrame, name: str, digits: int = 3, data: str = "", show: bool = True
    ) -> None:
        """Write `table` to `figures/<name>.csv`, with NaN as an empty cell.

        Args:
            table: The values.
            name: The file's stem.
            digits: The significant digits of floats.
            data: If not empty, replaces `data_name` in the "data" column.
            show: Whether to display the table too.
        """
        data_name = data or self.data_name
        if data_name:
            table = table.assign(data=data_name)
        formatted = table.map(
            lambda value: format_significant(value, digits) if isinstance(value, float) else value
        )
        formatted = formatted.replace("nan", "")
        self._write_file(f"{name}.csv", formatted.to_csv().encode())
        if show:
            display(formatted)

    def report_targets(self, name: str, *targets: Target) -> None:
        """Print whether each of `targets` is met, and write them to `figures/<name>.csv`."""
        table = pd.DataFrame(targets, columns=["measure", "value", "minimum", "maximum"])
        table = table.set_index("measure").astype(float)
        table["met"] = table.value.between(table.minimum.fillna(-inf), table.maximum.fillna(inf))
        self.save_table(table.rename(columns=TARGET_CSV_COLUMNS), name, digits=4, show=False)
        for measure, row in table.iterrows():
            bounds = [("≥", row.minimum), ("≤", row.maximum)]
            rule = " and ".join(f"{sign} {bound:g}" for sign, bound in bounds if pd.notna(bound))
            status = "met" if row.met else "MISSED"
            print(f"{status:7}{measure}: {row.value:.4g} (target {rule})")

    def report_claims(self, *claims: dict[str, Any]) -> None:
        """Display rows from `judge_claim`, and attach them to the output for `read_claims`."""
        rows = [claim | {"profile": self.profile_name} for claim in claims]
        table = pd.DataFrame(rows).set_index("id").filter(DISPLAYED_CLAIM_COLUMNS.split())
        display(table.fillna(""), metadata={CLAIMS_KEY: rows})

    def _write_file(self, file_name: str, content: bytes) -> None:
        write_atomically(self.output_directory / "figures" / file_name, content)


def _encode_gif(frames: list[PIL.Image.Image]) -> bytes:
    """Encode `frames` as a looping GIF, all with the last frame's palette."""
    palette = frames[-1].quantize(GIF_COLOR_COUNT)
    first_frame, *later_frames = (
        frame.quantize(palette=palette, dither=PIL.Image.Dither.NONE) for frame in frames
    )
    gif = io.BytesIO()
    first_frame.save(
        gif, "gif", save_all=True, append_images=later_frames, duration=FRAME_MILLISECONDS, loop=0
    )
    return gif.getvalue()
