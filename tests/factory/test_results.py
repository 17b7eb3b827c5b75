"""Cases, equilibria and batches as Python objects: their signatures, reprs, slices and pickles."""

import inspect
import pickle
from copy import replace

import numpy as np
import pytest

import psiforge as pf
from psiforge._src.factory.equilibrium.limits import COLUMNS, EXAMPLE
from psiforge._src.factory.equilibrium.profiles import ContradictedProfiles
from tests.helpers import example

X, ANGLE = np.linspace(0, 1, 33), np.linspace(0, 2 * np.pi, 65)
OVAL = pf.PointBoundary(1.7 + 0.6 * np.cos(ANGLE), 0.9 * np.sin(ANGLE))
TABULATED = pf.Case(OVAL, pf.TabulatedProfiles(2e5 * (1 - X), 0.5 * (1 - X)), 1e6, 2.0)
TRANSPORT = pf.Case.from_profiles(OVAL, pressure=5e4 * (1 - X) ** 2, j_tor=1 - X, Ip=1e6, B0=2)
COLLAPSED = example(n_p=1, m_p=30, n_f=1, m_f=30)
CASES = [example(kappa=1.3), COLLAPSED, example(kappa=1.6), example(kappa=4), example(Ip=-1e6)]


def through_a_file(folder):
    pf.solve(example(B0=4)).write_geqdsk(folder / "a.geqdsk")
    return pf.read_geqdsk(folder / "a.geqdsk")


@pytest.fixture(
    params=[
        lambda _: pf.solve(example(B0=4)),
        lambda _: pf.solve(example(B0=4), (33, 33), 1e-2, "sor"),
        lambda _: pf.solve(TABULATED),
        lambda _: pf.solve(TRANSPORT),
        lambda _: pf.load().predict(example(B0=4)),
        lambda _: pf.load().predict(example(B0=4), None),
        through_a_file,
    ],
    ids=["multigrid", "sor", "tabulated", "transport", "guarded", "network", "file"],
)
def eq(request, tmp_path):
    return request.param(tmp_path)


def sent_read_only(value):
    """A copy whose arrays are read-only, as Ray delivers them."""
    buffers = []
    message = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return pickle.loads(message, buffers=[bytes(buffer) for buffer in buffers])


def test_parametric_names_its_parameters():
    assert tuple(inspect.signature(pf.Case.parametric).parameters) == COLUMNS
    with pytest.raises(TypeError, match="positional"):
        pf.Case.parametric(*EXAMPLE.values())


def test_repr_gives_the_shape_the_current_and_the_main_figures(eq):
    text = repr(eq)
    assert text.startswith(f"<Equilibrium from the {eq.source}, {len(eq.R)} x {len(eq.Z)} points")
    assert f"elongation={eq.elongation:.3g}" in text
    assert f"Ip={eq.case.Ip / 1e6:.4g} MA" in text
    assert f"q95={eq.q(0.95):.3g}, beta_p={eq.beta_p:.3g}, li3={eq.li3:.3g}" in text
    assert len(repr(eq.case)) < 250
    assert " at 0x" not in repr(eq.case)


def test_repr_leaves_out_what_cannot_be_known():
    eq = pf.solve(example())
    assert "beta_p" in repr(eq)
    assert "q95" not in repr(eq)
    contradicted = replace(eq, case=replace(eq.case, profiles=ContradictedProfiles("no")))
    assert "li3" in repr(contradicted)
    assert "beta_p" not in repr(contradicted)


def test_equilibrium_pickles_before_and_after_use(eq):
    before = pickle.loads(pickle.dumps(eq))
    expected = eq.profiles()
    for copy in (before, sent_read_only(eq)):
        assert (type(copy), repr(copy)) == (type(eq), repr(eq))
        assert copy.psi.flags.writeable  # or numba would compile again
        np.testing.assert_array_equal(copy.psi, eq.psi)
        for name, values in copy.profiles().items():
            np.testing.assert_allclose(values, expected[name], 1e-9, 1e-12, err_msg=name)


def test_profiles_stay_read_only_through_a_pickle():
    assert not pickle.loads(pickle.dumps(TABULATED, protocol=4)).profiles.pprime.flags.writeable


@pytest.mark.parametrize(
    "answer",
    [
        pf.solve_many,
        lambda cases: pf.solve_many([*cases[:-1], TABULATED]),
        lambda cases: pf.load().predict_many(cases),
        lambda cases: pf.load().flux(cases),
    ],
    ids=["table", "list", "predict_many", "flux"],
)
def test_batch_slices_to_a_batch_of_the_same_equilibria(answer):
    batch = answer(CASES)
    assert not batch.ok[1]
    for key in (slice(1, 4), slice(None, None, -2), [4, 0, 0], np.array([-1]), batch.ok, []):
        part, rows = batch[key], np.arange(5)[key]
        assert isinstance(part, pf.Batch)
        assert list(part.cases) == [batch.cases[row] for row in rows]
        for name in ("psi", "R", "Z", "ok", "status", "source", "error_estimate", "R_axis"):
            np.testing.assert_array_equal(getattr(part, name), getattr(batch, name)[key], name)
        for found, row in zip(part[part.ok], rows[part.ok], strict=True):
            assert found.source == batch[row].source
            np.testing.assert_array_equal(found.psi, batch[row].psi)
    with pytest.raises((pf.SolveError, pf.InputError)):
        batch[1:][0]
    for key in (5, -6, [5], batch.ok[1:], (0, 1), [[0]], "psi", 1.0):
        with pytest.raises(IndexError):
            batch[key]


def test_solved_batch_pickles_and_its_slice_leaves_the_rest_behind():
    batch = pf.solve_many([*CASES, TRANSPORT])
    copy = sent_read_only(batch)
    np.testing.assert_array_equal(copy.psi_axis, batch.psi_axis)
    np.testing.assert_array_equal(copy[-1].psi, batch.psi[-1])
    with pytest.raises(pf.SolveError, match="Case 1"):
        copy[1]
    assert len(pickle.dumps(batch[:1])) < 1.5 * batch.psi[0].nbytes
