"""The figure style, and the plots that several notebooks draw."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse
from scipy.interpolate import PchipInterpolator

BLUE, ORANGE, GREEN, RED, PURPLE, BROWN, _, GREY, _, SKY = sns.color_palette("colorblind")
TRUTH_COLOR = RED
UPDROM_COLOR = BLUE
RECIPE_COLORS = {"published": UPDROM_COLOR, "staged": ORANGE}
BASELINE_COLOR = GREY
PAPER_COLOR = "black"
FORECASTER_COLORS = {
    "hybrid": BLUE,
    "LSTM": ORANGE,
    "Transformer": GREEN,
    "PINN": PURPLE,
    "ensemble": SKY,
    "ridge": GREY,
    "persistence": BROWN,
    "ours": GREEN,
    "NHITS": ORANGE,
    "PatchTST": PURPLE,
    "the limit": "black",
}
FIELD_MODEL_COLORS = {
    "ours": GREEN,
    "UP-dROM": BLUE,
    "ParametricDMD": PURPLE,
    "opinf": BROWN,
    "time mean": GREY,
}
TIME_LABEL = "time $tU/D$"
ENERGY_LABEL = "kinetic energy $k/U^2$"
REYNOLDS_LABEL = "Reynolds number"

Box = tuple[float, float, float, float]  # left, bottom, width, height, in fractions of the axes

# The (Re, aspect ratio) of the insets of a parameter map, from top to bottom.
LEFT_INSET_POINTS = (35, 1.5), (50, 1.3125), (50, 0.75)
RIGHT_INSET_POINTS = (110, 1.5), (95, 1.125), (95, 0.9375)
BIFURCATION_REYNOLDS_RANGE = (40, 145)


def apply_style() -> None:
    """Set the Matplotlib theme of all figures, and make pandas display cells in full."""
    sns.set_theme("paper", "ticks", "colorblind", font="DejaVu Sans", font_scale=1.05)
    plt.rcParams.update(
        {
            "axes.formatter.useoffset": False,
            "axes.spines.right": False,
            "axes.spines.top": False,
            "date.converter": "concise",
            "figure.constrained_layout.use": True,
            "figure.figsize": (9, 3.2),
            "legend.frameon": False,
            "savefig.dpi": 110,
        }
    )
    pd.set_option("display.max_colwidth", None)


def plot_flow_field(axes: Axes, field: xr.DataArray, title: str, **mesh_options: Any) -> QuadMesh:
    """Plot an (x, y) `field` around the body. `mesh_options` are passed to `pcolormesh`."""
    mesh = axes.pcolormesh(field.x, field.y, field.T, shading="gouraud", **mesh_options)
    axes.add_patch(Ellipse((0, 0), float(field.aspect_ratio), 1, facecolor="0.6", edgecolor="0.2"))
    axes.set(xlim=(-3, 16), ylim=(-3.5, 3.5), aspect=1, xlabel="$x/D$", ylabel="$y/D$", title=title)
    return mesh


def plot_streamwise_velocity(axes: Axes, snapshot: xr.Dataset, title: str) -> QuadMesh:
    """Plot `snapshot.u` on a fixed color scale."""
    return plot_flow_field(axes, snapshot.u, title, cmap="mako", vmin=-0.2, vmax=1.4)


def plot_energies(axes: Axes, time: Any, forecast: Any, truth: Any) -> None:
    """Plot the kinetic energy of UP-dROM's `forecast` over that of the simulated `truth`."""
    axes.plot(time, truth, color=TRUTH_COLOR, linewidth=2.2, label="simulation")
    axes.plot(time, forecast, color=UPDROM_COLOR, linewidth=1.1, label="UP-dROM")


def plot_seed_median(axes: Axes, values: pd.Series, **style: Any) -> None:
    """Plot the median of `values` by index level "reynolds", with a band over the seeds' range."""
    groups = values.groupby("reynolds")
    (line,) = axes.plot(groups.median(), marker="o", **style)
    axes.fill_between(
        line.get_xdata(), groups.min(), groups.max(), color=line.get_color(), alpha=0.2, linewidth=0
    )


def plot_model_curves(axes: Axes, curves: pd.DataFrame, **style: Any) -> None:
    """Plot each forecaster's mean curve, with a band over its seeds' range.

    `curves` has a row per "model" and seed, and its column labels are the x values.
    """
    for name, seed_curves in curves.groupby("model", sort=False):
        axes.plot(seed_curves.mean(), color=FORECASTER_COLORS[name], label=name, **style)
        band = {"color": FORECASTER_COLORS[name], "alpha": 0.2, "linewidth": 0}
        axes.fill_between(
            curves.columns.astype(float), seed_curves.min(), seed_curves.max(), **band
        )


def plot_seed_points(axes: Axes, x: pd.Series, y: pd.Series) -> None:
    """Plot `y` against `x`, both indexed by "model" and seed, in the forecasters' colors."""
    for name in x.index.unique("model"):
        axes.scatter(
            x[name], y[name], 30, [FORECASTER_COLORS[name]], label=name, alpha=0.8, linewidth=0
        )


def mark_training_points(axes: Axes, reynolds: Any) -> None:
    """Mark the training values `reynolds` with stars on the x axis."""
    x_axis_transform = axes.get_xaxis_transform()
    axes.plot(
        reynolds,
        [0] * len(reynolds),
        "k*",
        ms=8,
        transform=x_axis_transform,
        clip_on=False,
        label="training",
    )


def add_inset(axes: Axes, box: Box, point: Any, title: str) -> Axes:
    """Return new inset axes at `box`, with a leader line to `point` in data coordinates."""
    inset = axes.inset_axes(box)
    inset.tick_params(labelsize=7, length=2, pad=1)
    inset.set_title(title, fontsize=8, pad=2)
    centre = np.add(box[:2], np.multiply(box[2:], 0.5))
    leader_style = {"arrowstyle": "-", "color": GREY, "linestyle": ":"}
    axes.annotate("", point, tuple(centre), textcoords="axes fraction", arrowprops=leader_style)
    return inset


def add_energy_inset(
    axes: Axes, box: Box, point: Any, title: str, sweep: dict, wake: tuple
) -> Axes:
    """Add an inset of the forecast and true kinetic energy, as `add_inset` does.

    `sweep` is the result of a parameter sweep, and `wake` the (Re, aspect ratio) of a row of it.
    """
    row_index = [(row["reynolds"], row["aspect_ratio"]) for row in sweep["rows"]].index(wake)
    inset = add_inset(axes, box, point, title)
    plot_energies(inset, sweep["time"], *sweep["energies"][row_index])
    return inset


def plot_parameter_map(
    values: pd.Series,
    label: str,
    *,
    training: Any,
    onset: pd.Series,
    sweep: dict,
    **mesh_options: Any,
) -> Figure:
    """Plot a map over (Re, aspect ratio), with insets of one model's kinetic energy.

    Args:
        values: The mapped values, indexed by aspect ratio and "reynolds".
        label: The color bar's label.
        training: The (Re, aspect ratio) of each training run.
        onset: The critical Reynolds number, indexed by aspect ratio.
        sweep: The result of the parameter sweep that supplies the insets.
        mesh_options: Passed to `pcolormesh`.
    """
    figure = plt.figure(figsize=(10, 5.6), layout="none")
    axes = figure.add_axes((0.3, 0.24, 0.45, 0.66))
    grid = values.unstack("reynolds")
    mesh = axes.pcolormesh(grid.columns, grid.index, grid, cmap="rocket_r", **mesh_options)
    figure.colorbar(mesh, figure.add_axes((0.3, 0.1, 0.45, 0.03)), location="bottom", label=label)
    axes.plot(onset, onset.index, color=SKY, linewidth=2.5, label="bifurcation")
    axes.plot(*np.transpose(training), "*", ms=12, mfc="white", mec="k", label="training", zorder=4)
    axes.set(xlabel=REYNOLDS_LABEL, ylabel="aspect ratio", xticks=grid.columns, yticks=grid.index)
    axes.yaxis.set_major_formatter("{x:.2f}")
    axes.yaxis.set_zorder(4)  # above the insets' leader lines
    plt.setp([*axes.get_yticklabels(), axes.yaxis.label], bbox={"color": "white", "pad": 1})
    for x, wakes in (-0.55, LEFT_INSET_POINTS), (1.13, RIGHT_INSET_POINTS):
        for y, wake in zip((0.72, 0.24, -0.24), wakes, strict=True):
            title = "$k(t)$ at Re {}, aspect {:.2f}".format(*wake)
            inset = add_energy_inset(axes, (x, y, 0.37, 0.33), wake, title, sweep, wake)
    handles = axes.get_legend_handles_labels()[0] + inset.get_legend_handles_labels()[0]
    axes.legend(handles=handles, ncols=4, loc="lower center", bbox_to_anchor=(0.5, 1.03))
    return figure


def plot_bifurcation(axes: Axes, lift: pd.Series, onset: float, color: Any = TRUTH_COLOR) -> None:
    """Plot the bifurcation diagram: the steady branch and the limit cycle.

    `lift` is the lift coefficient's amplitude, indexed by Re, and `onset` is the critical Re.
    """
    shedding = lift[lift.index > onset]
    # At a Hopf bifurcation the squared amplitude is smooth, and the amplitude is not.
    squared_amplitude = PchipInterpolator([onset, *shedding.index], [0, *shedding**2])
    reynolds = np.linspace(onset, shedding.index[-1], 400)
    min_reynolds, max_reynolds = BIFURCATION_REYNOLDS_RANGE
    axes.plot([min_reynolds, onset], [0, 0], color="0.2", label="steady, stable")
    axes.plot([onset, max_reynolds], [0, 0], "--", color="0.2", label="steady, unstable")
    for sign, label in (1, "limit cycle"), (-1, None):
        axes.plot(reynolds, sign * np.sqrt(squared_amplitude(reynolds)), color=color, label=label)
        axes.plot(sign * lift, "o", color=color)
    max_amplitude = lift.max()
    axes.set(
        xlabel=REYNOLDS_LABEL,
        ylabel="extremes of the lift coefficient",
        ylim=(-1.1 * max_amplitude, 2.0 * max_amplitude),
    )
