"""The hyperparameters of the hybrid Transformer, its baselines and its ablations."""

from dataclasses import dataclass, field

from uqdyn.core.serialization import declare_stored_keys


@declare_stored_keys(
    patch_length="patch",
    width="width",
    feed_forward_width="feed_forward",
    layer_count="layers",
    head_count="heads",
    dropout="dropout",
    lstm_width="lstm_width",
    spline_count="splines",
)
@dataclass(frozen=True)
class NetworkConfig:
    """The sizes of the network.

    The default layer count, head count and dropout are the paper's (section 3.4). The other
    defaults are small enough to train on a CPU.

    Attributes:
        patch_length: The number of rows per token.
        width: The dimension of a token.
        feed_forward_width: The hidden dimension of each feed-forward block.
        layer_count: The number of Transformer layers.
        head_count: The number of attention heads.
        dropout: The dropout probability.
        lstm_width: The hidden dimension of the LSTM baseline.
        spline_count: The number of B-splines per channel in the head.
    """

    patch_length: int = 60
    width: int = 64
    feed_forward_width: int = 128
    layer_count: int = 6
    head_count: int = 8
    dropout: float = 0.1
    lstm_width: int = 128
    spline_count: int = 24


# One token per row. The paper gives no widths; these reproduce the parameter counts of its Table 7.
PAPER_NETWORK_CONFIG = NetworkConfig(
    patch_length=1, width=256, feed_forward_width=588, lstm_width=324, spline_count=92
)


@declare_stored_keys(ema_decay="averaging", bounds="clip")
@dataclass(frozen=True)
class AdaptiveWeightConfig:
    """The hyperparameters of the adaptive physics weight λ. The paper gives no values.

    Attributes:
        ema_decay: The decay of the moving averages of the gradient norms (equations 15 and 16).
        bounds: (λ_min, λ_max) in equation 17.
    """

    ema_decay: float = 0.9
    bounds: tuple[float, float] = (1e-3, 1.0)


@declare_stored_keys(
    encoder="encoder",
    physics_weight="physics_weight",
    likelihood_weight="likelihood_weight",
    network="sizes",
    step_count="steps",
    batch_size="batch",
    learning_rate="learning_rate",
    weight_decay="weight_decay",
)
@dataclass(frozen=True)
class HybridConfig:
    """One model of the paper, with the loss MSE + λ · physics + γ · NLL (equation 20).

    The defaults give the plain Transformer baseline. A fixed λ gives the PINN baseline, and an
    adaptive λ with a positive γ gives the hybrid model.

    Attributes:
        encoder: "transformer" or "lstm".
        physics_weight: A fixed λ, or the configuration of an adaptive one. 0 omits the term.
        likelihood_weight: γ. 0 omits the term and the variance output.
        network: The sizes of the network.
        step_count: The number of optimizer steps.
        batch_size: The number of windows per step.
        learning_rate: AdamW's peak learning rate. The default is from section 3.4.
        weight_decay: AdamW's weight decay. The default is from section 3.4.
    """

    encoder: str = "transformer"
    physics_weight: float | AdaptiveWeightConfig = 0.0
    likelihood_weight: float = 0.0
    network: NetworkConfig = field(default_factory=NetworkConfig)
    step_count: int = 1500
    batch_size: int = 64
    learning_rate: float = 1e-3
    weight_decay: float = 0.01
