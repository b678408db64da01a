"""The papers' schematics, redrawn from their captions and labelled with a model's actual sizes."""

from itertools import pairwise
from typing import TYPE_CHECKING

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse
from matplotlib.text import Text

from uqdyn.experiments.plots import BLUE, GREEN, GREY, ORANGE, PURPLE
from uqdyn.papers.updrom.config import Architecture

if TYPE_CHECKING:
    from uqdyn.papers.hybrid.config import NetworkConfig
    from uqdyn.papers.hybrid.windows import Windows

DATA_COLOR = GREY
NETWORK_COLOR = BLUE
LATENT_COLOR = GREEN
DYNAMICS_COLOR = ORANGE
PARAMETER_COLOR = PURPLE


def draw_updrom_architecture(sizes: Architecture, *, parameters: bool) -> Figure:
    """Draw UP-dROM's Figure 1 or, if `parameters` is True, its parametrised Figure 4."""
    figure, axes = _create_canvas(height=3.4)
    input_layer = f"{sizes.mode_count} POD modes" if sizes.mode_count else "full field"
    widths = [str(width) for width in sizes.hidden_sizes]
    encoder_layers = f"{input_layer}\n{'-'.join(widths)}"
    decoder_layers = f"{'-'.join(widths[::-1])}\n{input_layer}"
    attention = "self-attention\ncross-attention" if parameters else "self-attention"
    transformer_label = (
        f"Transformer × {sizes.block_count}\n\n{attention}\nfeed-forward\n\n"
        f"width {sizes.width}, {sizes.head_count} heads"
    )
    _, encoder, window, transformer, future, decoder, _ = _draw_box_row(
        axes,
        0.5,
        (0.045, f"snapshots\n$\\phi_{{n-q:n}}$\n$q$ = {sizes.lookback}", DATA_COLOR),
        (0.185, f"encoder $\\mathcal{{E}}$\n\n{encoder_layers}", NETWORK_COLOR),
        (0.335, f"$\\mu, \\sigma$\n$z_{{n-q:n}}$\n{sizes.latent_size} numbers", LATENT_COLOR),
        (0.5, transformer_label, DYNAMICS_COLOR),
        (0.655, "$\\hat z_{n+1}$", LATENT_COLOR),
        (0.795, f"decoder $\\mathcal{{D}}$\n\n{decoder_layers}", NETWORK_COLOR),
        (0.945, "forecast\n$\\hat\\phi_{n+1:n+h}$", DATA_COLOR),
    )
    _draw_arrow(axes, future, window, "bar,fraction=-0.28")
    axes.text(0.495, 0.12, "rollout: fed back in the latent space, $h$ times", ha="center")
    if parameters:
        source = _draw_box(axes, 0.5, 0.93, "parameters $\\xi$", PARAMETER_COLOR)
        _draw_arrow(axes, source, transformer)
        for target in (encoder, decoder):
            _draw_arrow(axes, source, target, "angle,angleA=0,angleB=90")
    return figure


def draw_second_pass() -> Figure:
    """Draw UP-dROM's Figure 8: the forecast, and the second pass that gives its uncertainty."""
    from uqdyn.papers.updrom.second_pass import SECOND_PASS_MEMBER_COUNT  # imports torch

    figure, axes = _create_canvas(height=3.0)
    axes.text(0, 0.95, "First pass: the forecast", weight="bold")
    axes.text(0, 0.02, "Second pass, at each step on its own: the uncertainty", weight="bold")
    forecast = _draw_box_row(
        axes,
        0.76,
        (0.05, "history\n$\\phi_{n-q:n}$", DATA_COLOR),
        (0.22, "encoder $\\mathcal{E}$", NETWORK_COLOR),
        (0.4, "mean $\\mu$ only", LATENT_COLOR),
        (0.58, "Transformer\nrollout", DYNAMICS_COLOR),
        (0.76, "decoder $\\mathcal{D}$", NETWORK_COLOR),
        (0.94, "forecast\n$\\hat\\phi_t$", DATA_COLOR),
    )[-1]
    encoder = _draw_box_row(
        axes,
        0.28,
        (0.94, "encoder $\\mathcal{E}$", NETWORK_COLOR),
        (0.76, "$\\mu_t, \\sigma_t$", LATENT_COLOR),
        (
            0.58,
            f"$z_i = \\mu_t + \\sigma_t \\epsilon_i$\n$i$ = 1…{SECOND_PASS_MEMBER_COUNT}",
            LATENT_COLOR,
        ),
        (0.4, "decoder $\\mathcal{D}$", NETWORK_COLOR),
        (0.24, "ensemble\n$\\phi_{i,t}$", DATA_COLOR),
        (0.06, "standard\ndeviation $\\nu_{d,t}$", DATA_COLOR),
    )[0]
    _draw_arrow(axes, forecast, encoder)
    return figure


def draw_hybrid_pipeline(sizes: "NetworkConfig", windows: "Windows") -> Figure:
    """Draw the hybrid paper's Figure 1: the network and the terms of its loss."""
    figure, axes = _create_canvas(height=3.8)
    shape = f"{windows.history_length} × {windows.series.shape[1]}"
    layers = f"{sizes.layer_count} layers, {sizes.head_count} heads\nwidth {sizes.width}"
    series, *_, head, forecast = _draw_box_row(
        axes,
        0.84,
        (0.07, "series,\nz-scored on the\ntraining split", DATA_COLOR),
        (
            0.27,
            f"window {shape}\n{windows.history_length // sizes.patch_length} tokens",
            DATA_COLOR,
        ),
        (0.49, f"Transformer encoder\n{layers}", DYNAMICS_COLOR),
        (0.7, f"head\n{sizes.spline_count} splines in $\\tau$", NETWORK_COLOR),
        (0.91, f"$\\hat x(\\tau), \\sigma^2(\\tau)$\n$\\tau$ = 1…{windows.horizon}", LATENT_COLOR),
    )
    operator, residual = _draw_box_row(
        axes,
        0.45,
        (0.07, "operator $f$,\nby sparse\nregression", PARAMETER_COLOR),
        (0.4, "physics residual\n$d\\hat x/d\\tau - f(\\hat x)$", PARAMETER_COLOR),
    )
    weight, loss, _ = _draw_box_row(
        axes,
        0.1,
        (0.4, "$\\lambda$ from the ratio\nof gradient norms", PARAMETER_COLOR),
        (0.7, "MSE + $\\lambda$ physics\n+ $\\gamma$ NLL", DYNAMICS_COLOR),
        (0.91, "AdamW, cosine\nschedule, clipping", DYNAMICS_COLOR),
    )
    errors = _draw_box(axes, 0.91, 0.45, "MSE and NLL\nagainst the future", DATA_COLOR)
    for pair in (series, operator), (head, residual), (residual, weight), (forecast, errors):
        _draw_arrow(axes, *pair)
    _draw_arrow(axes, errors, loss)
    return figure


def draw_aspect_ratio(axes: Axes, ratio: float) -> None:
    """Draw UP-dROM's Figure 6a: the elliptical body of aspect `ratio` L / D in its inflow."""
    axes.add_patch(Ellipse((0, 0), ratio, 1, facecolor="0.8", edgecolor="0.2"))
    dimension_style = {"arrowstyle": "<->", "color": "0.2"}
    inflow_style = {"arrowstyle": "->", "color": BLUE}
    axes.annotate("", (-ratio / 2, -0.65), (ratio / 2, -0.65), arrowprops=dimension_style)
    axes.annotate("", (ratio / 2 + 0.15, -0.5), (ratio / 2 + 0.15, 0.5), arrowprops=dimension_style)
    for y in (-0.4, 0, 0.4):
        axes.annotate("", (-1, y), (-1.5, y), arrowprops=inflow_style)
    for x, y, label in (0, -0.82, "$L$"), (ratio / 2 + 0.3, 0, "$D$"), (-1.25, 0.55, "$U$"):
        axes.text(x, y, label, ha="center", va="center")
    axes.set(xlim=(-1.6, 1.3), ylim=(-1, 0.8), aspect=1, title="(a) aspect ratio $\\beta = L/D$")
    axes.axis("off")


def _create_canvas(height: float) -> tuple[Figure, Axes]:
    figure, axes = plt.subplots(figsize=(9.5, height))
    axes.axis("off")
    return figure, axes


def _draw_box_row(axes: Axes, y: float, *boxes: tuple[float, str, tuple]) -> list[Text]:
    """Draw `boxes`, each (x, label, color), at height `y`, with an arrow from each to the next."""
    texts = [_draw_box(axes, x, y, label, color) for x, label, color in boxes]
    for source, target in pairwise(texts):
        _draw_arrow(axes, source, target)
    return texts


def _draw_box(axes: Axes, x: float, y: float, label: str, color: tuple) -> Text:
    box_style = {"boxstyle": "round,pad=0.5", "facecolor": to_rgba(color, 0.2), "edgecolor": color}
    return axes.text(x, y, label, ha="center", va="center", bbox=box_style, fontsize=9)


def _draw_arrow(axes: Axes, source: Text, target: Text, connection_style: str = "arc3") -> None:
    style = {"arrowstyle": "-|>", "color": "0.2", "connectionstyle": connection_style}
    end_patches = {"patchA": source.get_bbox_patch(), "patchB": target.get_bbox_patch()}
    axes.annotate("", target.get_position(), source.get_position(), arrowprops=style | end_patches)
