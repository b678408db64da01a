import pytest

from uqdyn.papers.hybrid.config import NetworkConfig
from uqdyn.papers.hybrid.network import SplineForecastNetwork


@pytest.mark.parametrize(
    ("encoder", "history_length", "message"),
    [("gru", 120, "`encoder` must be .* got 'gru'"), ("lstm", 100, "length 60; got 100 rows")],
)
def test_invalid_architecture_raises(encoder, history_length, message):
    with pytest.raises(ValueError, match=message):
        SplineForecastNetwork(
            encoder, NetworkConfig(), variance=False, shape=(history_length, 5, 2)
        )
