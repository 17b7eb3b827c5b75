"""The forward free-boundary solver."""

import pickle
from copy import replace

import numpy as np
import pytest
from scipy import constants
from scipy.io import netcdf_file

import psiforge as pf
from psiforge._src.factory.io.geqdsk.sections import parse, parse_limiter
from psiforge._src.factory.machine.greens import loop_flux
from psiforge._src.factory.solver.free import ladder
from tests.files import normalised, source_error
from tests.free_plasmas import PROFILES, TOPOLOGIES, flux_error, held, scaled
from tests.references import tokamaker_diiid

MU0 = constants.mu_0
REFERENCES = (
    *("dn_broad", "dn_example", "dn_high_beta", "dn_smooth", "lim_example", "lim_round"),
    *("lsn_example", "lsn_high_beta", "usn_broad"),
)


@pytest.fixture(scope="module")
def mastu(shared):
    """The machine with thin loops, as the references took it, and each case with its solution."""
    folder = shared / "free_boundary" / "mastu"
    content = pf.read_machine(folder / "machine.json").to_dict()
    for circuit in content["circuits"].values():
        circuit["dR"] = circuit["dZ"] = 0
    machine, found = pf.Machine.from_dict(content), {}
    for name in REFERENCES:
        known = dict(np.load(folder / f"{name}.npz"))
        currents = dict(zip(known["circuits"], known["currents"], strict=True))
        profiles = pf.TabulatedProfiles(known["pprime"], known["ffprime"])
        scalars = float(known["Ip"]), float(known["F_vacuum"])
        found[name] = pf.FreeBoundaryCase(machine, currents, profiles, *scalars), known
    return found


@pytest.mark.parametrize("name", REFERENCES)
def test_cold_start_finds_the_solution_of_freegsnke(mastu, name):
    case, known = mastu[name]
    eq, depth = pf.solve(case), known["psi_axis"] - known["psi_boundary"]
    R, Z = np.meshgrid(known["R"], known["Z"], indexing="ij")
    inside = eq.flux_map.contains(R, Z)
    assert abs(eq.psi_at(R[inside], Z[inside]) - known["psi"][inside]).max() < 4e-4 * depth
    assert eq.psi_boundary == pytest.approx(known["psi_boundary"], abs=4e-4 * depth)
    assert eq.limited == known["limited"]
    assert np.hypot(*known["axis"] - [eq.R_axis, eq.Z_axis]) < 3e-4
    for point in known["x_points"]:
        assert np.hypot(*(eq.x_points - point).T).min() < 3e-4
    if "sn" in name:
        assert np.sign(eq.x_points[0, 1]) == (1 if name.startswith("usn") else -1)
    assert eq.pressure(0) == pytest.approx(known["pressure_axis"], rel=1e-3)
    signals = eq.signals()
    assert abs(signals.flux_loops - known["flux_loops"]).max() < 5e-4 * depth
    assert abs(signals.probes - known["probes"]).max() < 1e-3 * abs(known["probes"]).max()


def test_currents_of_a_real_shot_hold_its_plasma(shared):
    machine, currents = tokamaker_diiid(shared)
    efit = pf.read_geqdsk(shared / "free_boundary" / "diiid" / "g192185.02440")
    eq = pf.solve(pf.FreeBoundaryCase(machine, currents, efit.case.profiles, efit.case.Ip))
    assert np.hypot(eq.R_axis - efit.R_axis, eq.Z_axis - efit.Z_axis) < 0.02
    assert eq.triangularity == pytest.approx(efit.triangularity, abs=0.05)


@pytest.mark.parametrize("shot", ["diiid/?186610.02400", "nstxu/?204202.00369"])
def test_currents_that_efit_fitted_give_its_plasma_from_cold_and_from_its_file(shared, shot):
    g_file, m_file = (shared / "magnetics" / shot.replace("?", kind) for kind in "gm")
    machine, efit = pf.read_machine(g_file.with_name("mhdin.dat"), g_file), pf.read_geqdsk(g_file)
    fitted = netcdf_file(m_file, mmap=False).variables
    amperes = np.r_[fitted["ccbrsp"][0], fitted["cecurr"][0]].tolist()
    currents = dict(zip(machine.circuits, amperes, strict=True))
    for start in (None, efit):
        case = pf.FreeBoundaryCase(machine, currents, efit.case.profiles, efit.case.Ip, start=start)
        eq = pf.solve(case)
        assert eq.topology == "single null"
        assert np.hypot(eq.R_axis - efit.R_axis, eq.Z_axis - efit.Z_axis) < 4e-3


@pytest.mark.parametrize("profiles", PROFILES)
@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_fixed_boundary_solver_agrees_and_the_estimate_holds(topology, profiles):
    eq, fine = (pf.solve(held(topology, profiles), tolerance=each) for each in (1e-3, 1.5e-4))
    assert eq.topology == topology
    assert flux_error(eq, fine) < 1.5 * eq.error_estimate + 5e-5
    fixed = pf.solve(fine.fixed_case, tolerance=1e-4)
    R, Z = (np.broadcast_to(line, eq.psi.shape)[fine.inside] for line in (eq.R[:, None], eq.Z))
    difference = fine.psi[fine.inside] - fine.psi_boundary - fixed.psi_at(R, Z)
    assert abs(difference).max() < 6e-4 * fixed.psi_axis
    levels = [0, 0.5, 0.9, 0.95]
    np.testing.assert_allclose(eq.q(levels), fixed.q(levels), rtol=3e-3)
    assert eq.shear(0.95) == pytest.approx(fixed.shear(0.95), rel=0.02, abs=0.02)


def test_finest_grids_give_the_same_flux_and_signals():
    case = held("double null", "pedestal")
    usual, fine = pf.solve(case, tolerance=3e-4), pf.solve(case, tolerance=4e-5)
    assert usual.solution.mesh.grid.nx < fine.solution.mesh.grid.nx > 100
    assert flux_error(usual, fine) < 3e-4
    np.testing.assert_allclose(usual.signals().flux_loops, fine.signals().flux_loops, atol=5e-5)
    np.testing.assert_allclose(usual.signals().probes, fine.signals().probes, atol=3e-4)


def test_error_falls_at_the_third_order_or_faster(monkeypatch):
    case, errors = held("single null"), []
    exact = pf.solve(case, tolerance=2e-5)
    levels = ladder.level_of
    monkeypatch.setattr(ladder, "_FIRST_GOAL", 5e-6)
    for rung in (0, 1):
        # A ladder of one grid stops on it.
        monkeypatch.setattr(
            ladder, "level_of", lambda machine, n, k=rung: levels(machine, min(n, k))
        )
        eq = pf.solve(case, tolerance=1e-2)
        errors.append((eq.solution.mesh.grid.nx, flux_error(eq, exact)))
    (coarse, larger), (fine, smaller) = errors
    assert np.log(larger / smaller) / np.log(fine / coarse) > 3


def test_thin_ring_needs_the_vertical_field_of_shafranov():
    R0, a, Ip = 5.0, 0.15, 1e5
    around = np.exp(2j * np.pi * np.arange(64) / 64)
    coils = {
        f"C{n}": {"R": R0 + 6 * a * at.real, "Z": 6 * a * at.imag}
        for n, at in enumerate(around[::8])
    }
    wall = R0 + 0.3 * a + 1.3 * a * around
    machine = pf.Machine(coils, {"R": wall.real, "Z": wall.imag})
    wanted = pf.Case(pf.MillerBoundary(R0, a, 1, 0), pf.PowerProfiles(1, 1, 1, 1, 0.5), Ip)
    eq = pf.solve_inverse(machine, wanted, regularisation=1e-4)
    field = eq.case.current_vector @ machine.coil_field(R0, 0)[1]
    expected = -MU0 * Ip / (4 * np.pi * R0) * (np.log(8 * R0 / a) + eq.beta_p + eq.li3 / 2 - 1.5)
    assert field == pytest.approx(expected, rel=0.01)


def test_mirrored_currents_give_the_mirrored_plasma():
    case, swap = held("single null", "pedestal"), str.maketrans("UL", "LU")
    mirrored = replace(case, currents={n.translate(swap): i for n, i in case.currents.items()})
    lower, upper = pf.solve(case), pf.solve(mirrored)
    assert abs(upper.psi[:, ::-1] - lower.psi).max() < 1e-4 * (lower.psi_axis - lower.psi_boundary)
    np.testing.assert_allclose(upper.x_points, lower.x_points * [1, -1], atol=1e-4)
    assert lower.x_points[0, 1] < -0.9


@pytest.mark.parametrize("factor", [-1, 0.01, -3])
def test_flux_scales_with_all_currents(factor):
    case = pf.FreeBoundaryCase.example()
    eq, other = pf.solve(case), pf.solve(replace(scaled(case, factor), Ip=factor * case.Ip))
    np.testing.assert_allclose(other.psi / factor, eq.psi, atol=1e-5)
    assert other.psi_boundary / factor == pytest.approx(eq.psi_boundary, abs=1e-5)
    assert other.li3 == pytest.approx(eq.li3, rel=1e-3)
    assert other.pressure(0) / factor**2 == pytest.approx(eq.pressure(0), rel=1e-3)


def test_field_outside_is_that_of_the_coils_and_of_the_current():
    eq = pf.solve(held("single null", "edge current"), grid=(201, 401))
    R, Z = np.meshgrid(eq.R, eq.Z, indexing="ij")
    currents = eq.J_phi() * (eq.R[1] - eq.R[0]) * (eq.Z[1] - eq.Z[0])
    assert currents[eq.x_points[0, 1] - 0.01 > Z].sum() == 0  # none in the private flux
    points = np.array([2.33, 1.3, 3.5, 0.3]), np.array([0.3, -1.33, 2.0, 0.1])
    own = loop_flux(*points, R.ravel(), Z.ravel(), currents.ravel() * 1e6 / currents.sum())
    expected = own + eq.case.current_vector @ eq.case.machine.coil_flux(*points)
    np.testing.assert_allclose(eq.psi_at(*points), expected, atol=3e-4)
    for radius in (1.15, 1.6):  # Ampère's law, within the grid and beyond it
        R, Z = eq.boundary.points(per_arc=4)
        R, Z = 1.7 + min(radius, 1.3) * (R - 1.7), min(radius, 1.35) * Z
        middles = (R[1:] + R[:-1]) / 2, (Z[1:] + Z[:-1]) / 2
        circulation = eq.B_R(*middles) @ np.diff(R) + eq.B_Z(*middles) @ np.diff(Z)
        assert -circulation / MU0 == pytest.approx(1e6, rel=2e-3)


def test_start_chooses_between_two_plasmas_of_the_same_currents():
    boundary = pf.MillerBoundary(R0=2.34 - 0.45, a=0.45, kappa=1.1, delta=0.2)
    wanted = pf.Case(boundary, PROFILES["smooth"], 1e6)
    with pytest.warns(UserWarning, match="also hold another plasma"):
        outer = pf.solve_inverse(pf.Machine.example(), wanted)
    assert outer.needs_start
    assert pf.solve(outer.case).R_axis == pytest.approx(outer.R_axis, abs=1e-3)
    bare = replace(outer.case, start=None)
    both = pf.solve_many([bare, outer.case]).R_axis
    assert both[0] + 0.03 < both[1] == pytest.approx(outer.R_axis, abs=1e-3)
    inner = [pf.solve(bare, tolerance=each) for each in (1e-2, 1e-4)]
    assert inner[0].R_axis == pytest.approx(inner[1].R_axis, abs=2e-3)
    assert inner[0].R_axis < outer.R_axis - 0.03
    for start in (outer, pf.solve(wanted)):
        assert pf.solve(bare, start=start).R_axis == pytest.approx(outer.R_axis, abs=1e-3)


def test_random_changes_solve_alike_from_cold_and_warm_and_in_a_batch():
    random, first = np.random.default_rng(5), pf.solve(pf.FreeBoundaryCase.example())
    cases = [
        replace(case, currents={n: i * random.normal(1, 0.01) for n, i in case.currents.items()})
        for case in [held(each, profiles) for each in TOPOLOGIES for profiles in PROFILES] * 2
    ]
    batch = pf.solve_many([*cases, scaled(cases[0], 0)])
    assert batch.status.tolist() == ["ok"] * len(cases) + ["no plasma"]
    assert np.isnan(batch.psi[-1]).all()
    assert np.isnan(batch.signals[-1]).all()
    for n, case in enumerate(cases):
        eq, row = pf.solve(case), batch[n : n + 1]
        assert flux_error(pf.solve(case, start=first), eq) < 1.5e-3
        np.testing.assert_allclose(row.psi[0], eq.psi, atol=2e-4)
        np.testing.assert_allclose(row.signals[0, :30], eq.signals().flux_loops, atol=2e-4)
        assert (row.topology[0], row.limited[0]) == (eq.topology, eq.limited)
        assert row.psi_boundary[0] == pytest.approx(eq.psi_boundary, abs=2e-4)
        assert row.R_axis[0] == pytest.approx(eq.R_axis, abs=2e-4)


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_plasma_is_found_again_in_its_map_alone(topology):
    eq = pf.solve(held(topology))
    again = pf.FreeBoundaryEquilibrium(eq.case, eq.psi, 0.0, "surrogate")
    assert again.topology == topology
    assert again.psi_boundary == pytest.approx(eq.psi_boundary, abs=5e-5)
    assert again.q(0.95) == pytest.approx(eq.q(0.95), rel=2e-3)
    np.testing.assert_allclose(again.signals().probes, eq.signals().probes, atol=1e-4)
    on_grid = eq.flux_map.contains(eq.R[:, None], eq.Z)
    assert (again.inside != on_grid).sum() <= 4


@pytest.mark.parametrize("cocos", [1, 11])
def test_file_holds_the_whole_flux_and_the_limiter(tmp_path, cocos):
    eq = pf.solve(held("single null", "edge current"))
    eq.write_geqdsk(tmp_path / "g", cocos)
    file, read = parse(text := (tmp_path / "g").read_text()), pf.read_geqdsk(tmp_path / "g")
    np.testing.assert_allclose(parse_limiter(text)[:, :-1], eq.case.machine.limiter, atol=1e-8)
    R, Z = file.box.lines(*file.psirz.shape)
    whole = eq.psi_at(R[::8, None], Z[::8])
    expected = (whole - eq.psi_axis) / (eq.psi_boundary - eq.psi_axis)
    np.testing.assert_allclose(normalised(file)[::8, ::8], expected, atol=1e-3)
    assert abs(file.levels[1]) == pytest.approx(abs(eq.psi_boundary) * (2 * np.pi) ** (cocos > 10))
    assert read.notes == []
    assert read.q(0.95) == pytest.approx(eq.q(0.95), rel=2e-3)


def test_file_of_a_smooth_plasma_obeys_the_equation(tmp_path):
    pf.solve(held("limited")).write_geqdsk(tmp_path / "g")
    file = parse((tmp_path / "g").read_text())
    sign = np.sign(file.levels[0] - file.levels[1])
    assert sign * file.pprime[0] > 0
    inside = replace(
        file,
        psirz=file.psirz[:, 24:-24],
        box=file.box._replace(half_height=file.box.half_height * 80 / 128),
    )
    assert source_error(inside) < 0.02


def test_equilibrium_pickles_and_draws_its_machine():
    eq = pickle.loads(pickle.dumps(pf.solve(pf.FreeBoundaryCase.example())))
    assert eq.profiles([0, 1])["psi"] == pytest.approx([eq.psi_axis, eq.psi_boundary], abs=3e-4)
    assert abs(eq.psi_at(*eq.boundary.points()) - eq.psi_boundary).max() < 1e-4
    ax = eq.plot()
    assert any(np.array_equal(line.get_xydata(), eq.x_points) for line in ax.lines)
    assert ax.get_xlim()[1] > 2.7  # the outer coils


@pytest.mark.parametrize(
    ("factor", "share"), [(0, "0 times"), (-1, "-0.7"), (1e-3, "0.0007"), (20, "15")]
)
def test_currents_that_hold_no_plasma_say_why(factor, share):
    with pytest.raises(pf.SolveError, match=f"hold no plasma.*vertical field is {share}"):
        pf.solve(scaled(pf.FreeBoundaryCase.example(), factor))


@pytest.mark.parametrize("pprime", [-3e4, -5e5], ids=["solved", "never balanced"])
def test_pressure_of_the_wrong_sign_is_refused(pprime):
    case = replace(held("limited"), profiles=pf.TabulatedProfiles([pprime, 0], [1, 0]))
    with pytest.raises(pf.NoEquilibriumError, match="sign"):
        pf.solve(case)
    assert pf.solve_many([held("limited"), case]).status.tolist() == ["ok", "negative p"]


def test_batch_gives_the_status_of_a_case_that_fails_alone_on_a_fine_mesh():
    case = replace(held("limited"), profiles=pf.TabulatedProfiles([-3e5, 0], [1, 0]))
    assert pf.solve_many([case], tolerance=1e-4).status.tolist() == ["negative p"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda case: replace(case, currents=case.currents | {"pf1u": 1}), "Did you mean 'PF1U'"),
        (lambda case: replace(case, currents={"CS1": 1}), "No value for CS2U"),
        (lambda case: replace(case, currents=case.currents | {"CS1": np.nan}), "CS1 = nan"),
        (lambda case: replace(case, currents=[1, 2]), "Give a dict"),
        (lambda case: replace(case, Ip=1.0), "1.5 MA is 1.5e6"),
        (lambda case: replace(case, machine="example"), "must be a Machine"),
        (lambda case: pf.solve(case, method="sor"), "fixed boundaries only"),
        (lambda case: pf.solve(case, start=case), "must be an Equilibrium"),
        (lambda case: pf.solve(replace(case, F_vacuum=None)).q(0.5), "F_vacuum"),
        (
            lambda case: pf.solve_many([case, pf.solve(case).fixed_case]),
            "Case 1 is not of the same",
        ),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(pf.InputError, match=message):
        change(pf.FreeBoundaryCase.example())
