import numpy as np
import pytest

from uqdyn.rom.basis import compute_pod, reconstruct_aligned_basis, select_anchor_indices


def make_low_rank_snapshots(seed, rank=6):
    rng = np.random.default_rng(seed)
    return (3 + rng.standard_normal((40, rank)) @ rng.standard_normal((rank, 200))).astype(
        np.float32
    )


@pytest.mark.parametrize("seed", range(3))
def test_truncation_error_matches_svd(seed):
    snapshots = make_low_rank_snapshots(seed)
    basis = compute_pod(snapshots, 4)
    tail = np.linalg.svd(snapshots - snapshots.mean(0), compute_uv=False)[4:]
    error = basis.expand(basis.project(snapshots)) - snapshots
    assert np.sum(error**2) == pytest.approx(np.sum(tail**2), rel=1e-4)


@pytest.mark.parametrize("mode_count", [20, None])
def test_parseval_identity(mode_count):
    snapshots = make_low_rank_snapshots(0)
    basis = compute_pod(snapshots, mode_count)
    states = basis.project(snapshots)
    assert basis.size == (6 if mode_count else 200)
    assert np.sum(states**2) / 40 == pytest.approx(mode_count or 200, rel=1e-4)
    distance = np.linalg.norm(snapshots[0] - snapshots[1])
    assert basis.scale * np.linalg.norm(states[0] - states[1]) == pytest.approx(distance, rel=1e-4)


def test_reconstruction_follows_rotated_modes():
    snapshots = make_low_rank_snapshots(0)
    basis = compute_pod(snapshots, 6)
    rotation = np.linalg.qr(np.random.default_rng(1).standard_normal((6, 6)))[0]
    reconstructed = reconstruct_aligned_basis(
        snapshots, basis.project(snapshots) @ rotation, basis.scale
    )
    np.testing.assert_allclose(reconstructed.modes, rotation.T @ basis.modes, atol=1e-5)


def test_reconstruction_from_other_snapshots_raises():
    basis = compute_pod(make_low_rank_snapshots(0), 6)
    with pytest.raises(ValueError, match="differs from the stored `states`"):
        reconstruct_aligned_basis(
            make_low_rank_snapshots(1), basis.project(make_low_rank_snapshots(0)), basis.scale
        )


def test_appended_modes_span_new_run_and_preserve_states():
    old, new = make_low_rank_snapshots(0), make_low_rank_snapshots(1)
    basis = compute_pod(old, 6)
    extended = basis.append_modes(new, 32)
    np.testing.assert_allclose(extended.modes @ extended.modes.T, np.eye(extended.size), atol=1e-5)
    np.testing.assert_allclose(extended.expand(extended.project(new)), new, atol=1e-4)
    np.testing.assert_allclose(extended.project(old)[:, :6], basis.project(old), atol=1e-5)
    assert basis.append_modes(old, 32).size == 6


@pytest.mark.parametrize("length", [11, 160, 161, 1517])
def test_anchors_are_distinct_and_span_run(length):
    times = select_anchor_indices(length)
    assert (np.diff(times) > 0).all()
    assert (times[0], times[-1]) == (0, length - 1)
