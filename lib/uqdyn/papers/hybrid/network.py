"""The forecast network (section 3.3, equation 3): a temporal encoder and a spline head."""

import torch
from torch import Tensor, nn

from uqdyn.papers.hybrid.config import HybridConfig, NetworkConfig
from uqdyn.papers.hybrid.encoders import LSTMEncoder, TransformerEncoder
from uqdyn.papers.hybrid.spline_head import SplineHead
from uqdyn.papers.hybrid.windows import Windows


class SplineForecastNetwork(nn.Module):
    """Maps histories to the spline coefficients of their forecasts.

    Args:
        encoder: "transformer" or "lstm".
        sizes: The sizes of the encoder and the head.
        variance: Whether the head also predicts the log variance.
        shape: The history length, the horizon and the channel count.

    Raises:
        ValueError: If `encoder` is unknown, or its patch length doesn't divide the history length.
    """

    def __init__(
        self, encoder: str, sizes: NetworkConfig, *, variance: bool, shape: tuple[int, int, int]
    ) -> None:
        super().__init__()
        history_length, horizon, channel_count = shape
        if history_length % sizes.patch_length:
            raise ValueError(
                f"The history length must be a multiple of the patch length {sizes.patch_length}; "
                f"got {history_length} rows."
            )
        self.token_count = history_length // sizes.patch_length
        self.input_size = sizes.patch_length * channel_count
        self.encoder = _build_encoder(encoder, sizes, self.token_count, self.input_size)
        self.head = SplineHead(
            feature_count=self.encoder.width,
            spline_count=sizes.spline_count,
            channel_count=channel_count,
            horizon=horizon,
            variance=variance,
        )

    def forward(self, histories: Tensor) -> Tensor:
        """Map z-scored (window, time, channel) to coefficients (moment, window, spline, channel).

        On a GPU the encoder runs in mixed precision (section 4.5).
        """
        patches = histories.reshape(len(histories), self.token_count, self.input_size)
        with torch.autocast("cuda", torch.bfloat16, enabled=histories.is_cuda):
            features = self.encoder(patches)
        return self.head(features.float())


def build_network(config: HybridConfig, windows: Windows) -> SplineForecastNetwork:
    """Return the untrained network of `config`, for the shape of `windows`."""
    shape = (windows.history_length, windows.horizon, windows.series.shape[1])
    return SplineForecastNetwork(
        config.encoder, config.network, variance=config.likelihood_weight > 0, shape=shape
    )


def _build_encoder(
    encoder: str, sizes: NetworkConfig, token_count: int, input_size: int
) -> TransformerEncoder | LSTMEncoder:
    if encoder == "transformer":
        return TransformerEncoder(
            token_count=token_count,
            input_size=input_size,
            width=sizes.width,
            layer_count=sizes.layer_count,
            head_count=sizes.head_count,
            feed_forward_width=sizes.feed_forward_width,
            dropout=sizes.dropout,
        )
    if encoder == "lstm":
        return LSTMEncoder(
            input_size=input_size,
            embedding_width=sizes.width,
            width=sizes.lstm_width,
            dropout=sizes.dropout,
        )
    raise ValueError(f"`encoder` must be 'transformer' or 'lstm'; got {encoder!r}.")
