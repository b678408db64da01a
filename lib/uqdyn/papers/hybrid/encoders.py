"""The temporal encoders, which map a history to one feature vector (sections 3.4 and 3.9).

Both take patches of shape (window, token, input), where a patch is a block of consecutive rows,
flattened. Both return features of shape (window, `width`). The attribute names of their submodules
are the keys of stored weights.
"""

import torch
from torch import Tensor, nn

from uqdyn.core.attention import Attention, build_sinusoidal_positions

LSTM_LAYER_COUNT = 2  # section 3.9
INT16_PER_INT64 = 4


class Dropout(nn.Dropout):
    """Dropout that draws 16 random bits per value, so that `p` has a resolution of 2⁻¹⁶.

    `nn.Dropout` draws one random number per value, which takes a third of a training step on a CPU.
    """

    def forward(self, values: Tensor) -> Tensor:
        if not self.training:
            return values
        words = values.new_empty(values.numel() // INT16_PER_INT64 + 1, dtype=torch.int64)
        words.random_(torch.iinfo(torch.int64).min, None)
        draws = words.view(torch.int16)[: values.numel()].view(values.shape)
        # The draws are uniform on [−2¹⁵, 2¹⁵), so a fraction `p` is below this threshold.
        keep_mask = draws >= round((self.p - 0.5) * 2**16)
        return values * keep_mask.to(values.dtype).div_(1 - self.p)


class EncoderLayer(nn.Module):
    """Pre-norm multi-head self-attention (equations 8-10) and a feed-forward block.

    Each is a residual branch with dropout on its output.
    """

    def __init__(
        self, *, width: int, head_count: int, feed_forward_width: int, dropout: float
    ) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.attention = Attention(width, head_count)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, feed_forward_width),
            nn.ReLU(),
            nn.Linear(feed_forward_width, width),
        )
        self.dropout = Dropout(dropout)

    def forward(self, tokens: Tensor, query_slice: slice) -> Tensor:
        """Return the outputs for `tokens[:, query_slice]`, which attend to all of `tokens`.

        Args:
            tokens: Shape (window, token, width).
            query_slice: The tokens whose outputs are computed.
        """
        normalized = self.norm(tokens)
        project_keys_values, apply_attention = self.attention.bind()
        attended = apply_attention(normalized[:, query_slice], project_keys_values(normalized))
        tokens = tokens[:, query_slice] + self.dropout(attended)
        return tokens + self.dropout(self.feed_forward(tokens))


class TransformerEncoder(nn.Module):
    """A linear embedding, sinusoidal positions and encoder layers (Vaswani et al., 2017).

    The features are the output of the last token.
    """

    positions: Tensor

    def __init__(
        self,
        *,
        token_count: int,
        input_size: int,
        width: int,
        layer_count: int,
        head_count: int,
        feed_forward_width: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.width = width
        self.embed = nn.Linear(input_size, width)
        positions = build_sinusoidal_positions(token_count, width)
        self.register_buffer("positions", positions, persistent=False)
        self.layers = nn.ModuleList(
            EncoderLayer(
                width=width,
                head_count=head_count,
                feed_forward_width=feed_forward_width,
                dropout=dropout,
            )
            for _ in range(layer_count)
        )

    def forward(self, patches: Tensor) -> Tensor:
        tokens = self.embed(patches) + self.positions
        for layer in self.layers:
            # Only the last token's output is used, so the last layer computes no other.
            query_slice = slice(-1, None) if layer is self.layers[-1] else slice(0, None)
            tokens = layer(tokens, query_slice)
        return tokens[:, -1]


class LSTMEncoder(nn.Module):
    """A linear embedding and a two-layer LSTM. The features are the last hidden state."""

    def __init__(
        self, *, input_size: int, embedding_width: int, width: int, dropout: float
    ) -> None:
        super().__init__()
        self.width = width
        self.embed = nn.Linear(input_size, embedding_width)
        self.lstm = nn.LSTM(
            embedding_width, width, LSTM_LAYER_COUNT, batch_first=True, dropout=dropout
        )

    def forward(self, patches: Tensor) -> Tensor:
        hidden_states, _ = self.lstm(self.embed(patches))
        return hidden_states[:, -1]
