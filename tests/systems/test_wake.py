from functools import cache

import numpy as np
import pytest
from scipy import sparse

import uqdyn
from uqdyn.experiments.updrom.wake_jobs import estimate_critical_reynolds, measure_circle_forces
from uqdyn.systems.wake import flow, immersed_boundary, kernels, operators, steady
from uqdyn.systems.wake.grid import build_wake_grid, compute_midpoints, compute_node_widths
from uqdyn.systems.wake.solver import WakeSolver
from uqdyn.systems.wake.taylor_vortex import compute_taylor_vortex_error


@cache
def compute_circle_forces(reynolds):
    job = measure_circle_forces(reynolds=reynolds, duration=120)
    return job.compute(**job.arguments)


@pytest.fixture(scope="module")
def perturbed_solver():
    solver = steady.solve_steady_wake(reynolds=100, aspect_ratio=1.2, dtype=np.float64)
    flow.add_perturbation(solver, 0.3)
    solver.advance(1, 10.0)
    return solver


@pytest.mark.parametrize("reynolds", [60, 100, 140])
def test_strouhal_number_follows_williamson(reynolds):
    expected = -3.3265 / reynolds + 0.1816 + 1.6e-4 * reynolds
    assert compute_circle_forces(reynolds)["strouhal"] == pytest.approx(expected, rel=0.04)


def test_forces_at_re_100_match_literature():
    result = compute_circle_forces(100)
    assert result["drag"] == pytest.approx(1.325, rel=0.04)
    assert result["lift"] == pytest.approx(0.32, rel=0.10)


@pytest.mark.parametrize(("reynolds", "drag", "length"), [(20, 2.045, 0.94), (40, 1.522, 2.35)])
def test_steady_flow_matches_dennis_and_chang(reynolds, drag, length):
    solver = steady.solve_steady_wake(reynolds=reynolds, aspect_ratio=1)
    assert steady.compute_recirculation_length(solver, 1) == pytest.approx(length, rel=0.10)
    assert solver.advance(1, 0.1)[0, 0] == pytest.approx(drag, rel=0.06)


def test_circle_critical_reynolds_is_within_3_of_47():
    below, above = (
        flow.estimate_leading_eigenvalue(reynolds=re, aspect_ratio=1) for re in (44, 50)
    )
    assert below.real < 0 < above.real
    assert above.imag / (2 * np.pi) == pytest.approx(0.117, rel=0.04)


def test_taylor_vortex_error_converges_at_second_order():
    assert np.log2(
        compute_taylor_vortex_error(1) / compute_taylor_vortex_error(2)
    ) == pytest.approx(2, abs=0.15)


def test_divergence_is_round_off(perturbed_solver):
    u, v = perturbed_solver.compute_face_velocity()
    dx, dy = np.diff(perturbed_solver.grid.x)[:, None], np.diff(perturbed_solver.grid.y)
    assert np.abs(np.diff(u, axis=0) / dx + np.diff(v, axis=1) / dy).max() < 1e-12


def test_fast_diagonalisation_inverts_five_point_laplacian(perturbed_solver):
    def build_second_difference(nodes):
        difference = sparse.csr_array(np.diff(np.eye(len(nodes)), axis=0))
        return (difference.T / np.diff(nodes)) @ difference / compute_node_widths(nodes)[:, None]

    psi, grid = perturbed_solver.streamfunction, perturbed_solver.grid
    vorticity = build_second_difference(grid.x) @ psi + psi @ build_second_difference(grid.y).T
    np.testing.assert_allclose(vorticity[1:-1, 1:-1], perturbed_solver.state[1:-1, 1:-1], atol=1e-8)


def test_no_slip_holds_at_upper_and_lower_markers(perturbed_solver):
    grid, (u, v) = perturbed_solver.grid, perturbed_solver.compute_face_velocity()
    upper = immersed_boundary.build_ellipse_markers(1.2, grid.spacing)
    markers = np.r_[upper, upper * [1, -1]]
    for field, x, y in (
        (u, grid.x, compute_midpoints(grid.y)),
        (v, compute_midpoints(grid.x), grid.y),
    ):
        weights_x = immersed_boundary.evaluate_roma_kernel((x - markers[:, :1]) / grid.spacing)
        weights_y = immersed_boundary.evaluate_roma_kernel((y - markers[:, 1:]) / grid.spacing)
        assert np.abs(np.einsum("mi,ij,mj->m", weights_x, field, weights_y)).max() < 1e-3


def test_arakawa_jacobian_conserves_energy_and_enstrophy():
    grid, rng = build_wake_grid(), np.random.default_rng(0)
    omega, psi, rate = np.zeros((3, *grid.node_area.shape))
    omega[5:40, 5:-5], psi[5:40, 5:-5] = rng.standard_normal((2, 35, 91))
    stencil = operators.build_stencil(grid)
    kernels.compute_tendency(omega, psi, stencil._replace(upwind=0 * stencil.upwind), 0.0, rate)
    change = grid.node_area * rate
    assert abs(np.sum(change * omega)) < 1e-10 * np.abs(change).sum()
    assert abs(np.sum(change * (psi + grid.y))) < 1e-10 * np.abs(change).sum()


def test_forces_at_max_time_step_match_smaller_step():
    forces = []
    for safety_factor in (1, 4):
        solver = steady.solve_steady_wake(reynolds=140, aspect_ratio=1)
        flow.add_perturbation(solver, 0.2)
        forces.append(solver.advance(400, 0.1, safety_factor=safety_factor))
    np.testing.assert_allclose(*forces, atol=3e-3)


def test_unstable_steady_solution_is_stationary_without_perturbation():
    run = uqdyn.simulate_wake(reynolds=120, duration=10, perturbation=0)
    assert abs(run.u[-1] - run.u[0]).max() < 2e-4
    assert abs(run.lift).max() < 1e-3


def test_default_run_has_paper_shape_and_is_deterministic():
    run = uqdyn.simulate_wake(reynolds=90)
    assert run.u.dims == ("time", "x", "y")
    assert run.v.shape == (3033, 131, 100)
    assert (run.reynolds, run.aspect_ratio) == (90, 1.35)
    steady.compute_steady_state.cache_clear()
    assert uqdyn.simulate_wake(reynolds=90, duration=30).equals(run.isel(time=slice(301)))


@pytest.mark.parametrize("aspect_ratio", [0.75, 1.5])
@pytest.mark.parametrize(("reynolds", "duration"), [(20, 25), (37.3, 50), (74.5, 100), (180, 100)])
def test_time_stepping_is_stable_at_parameter_limits(reynolds, duration, aspect_ratio):
    # Each run takes at least 1000 steps. At Re 37.3 and 74.5 they are at the diffusive limit.
    run = uqdyn.simulate_wake(reynolds=reynolds, aspect_ratio=aspect_ratio, duration=duration)
    assert 1 < np.sqrt((run.u.values**2 + run.v.values**2).max()) < 1.7
    assert abs(run.drag[10:].diff("time", 2)).max() < 0.02


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"reynolds": 1000}, "reynolds=1000 is outside 20 to 180"),
        ({"reynolds": float("nan")}, "reynolds=nan"),
        ({"aspect_ratio": 3}, "aspect_ratio=3 is outside 0.75 to 1.5"),
        ({"duration": -1}, "duration"),
        ({"snapshot_interval": 0}, "snapshot_interval"),
        ({"duration": 50_000}, "limit is 40,000"),
    ],
)
def test_out_of_range_arguments_raise(arguments, message):
    with pytest.raises(ValueError, match=message):
        uqdyn.simulate_wake(**{"reynolds": 90} | arguments)


def test_unstable_time_step_raises_floating_point_error():
    grid = build_wake_grid()
    solver = WakeSolver(
        grid, immersed_boundary.build_ellipse_markers(1, grid.spacing), reynolds=100
    )
    with pytest.raises(FloatingPointError, match="diverged at reynolds=100"):
        solver.advance(100, 1.0, safety_factor=0.2)


def test_critical_reynolds_finds_zero_of_growth_rate():
    reynolds = np.array([40, 50, 60])
    assert estimate_critical_reynolds(reynolds, np.log(reynolds / 53)) == pytest.approx(
        53, abs=0.05
    )
    with pytest.raises(ValueError, match="sign"):
        estimate_critical_reynolds([40, 50, 60], [1, 2, 3])
