"""What an exported map holds, inside the boundary and outside, and what comes back from it."""

import contourpy
import numpy as np
import pytest

import psiforge as pf
from tests.files import (
    PLASMAS,
    boundary_gap,
    exported,
    least_rise_outside,
    normalised,
    reread,
    source_error,
    spline_error,
    with_pedestal,
)
from tests.helpers import example
from tests.plasmas import single_null


@pytest.fixture(scope="module", params=PLASMAS)
def eq(request):
    return pf.solve(PLASMAS[request.param]())


@pytest.fixture(scope="module")
def file(eq, tmp_path_factory):
    return exported(eq, tmp_path_factory.mktemp("export"))


def test_differences_of_the_map_give_its_source(file):
    assert source_error(file) < 0.1


def test_a_spline_of_the_map_gives_its_source_near_the_edge(eq, tmp_path):
    fine = pf.solve(eq.case, tolerance=1e-4)
    assert spline_error(exported(fine, tmp_path), *fine.flux_surface(0.98), 0.98) < 0.1


def test_flux_falls_away_everywhere_outside(eq, file):
    R, Z = file.box.lines(*file.psirz.shape)
    assert normalised(file)[~eq.flux_map.contains(R[:, None], Z)].min() > 1
    assert least_rise_outside(file) > 0


def test_contouring_finds_one_edge_with_the_plasmas_area(eq, file):
    R, Z = file.box.lines(*file.psirz.shape)
    (line,) = contourpy.contour_generator(R, Z, normalised(file).T).lines(1.0)
    assert abs(np.trapezoid(*line.T)) == pytest.approx(eq.area, rel=2e-3)


@pytest.mark.parametrize("grid", [(33, 49), (100, 65), (129, 129)], ids=str)
def test_round_trip_holds_current_inductance_and_boundary(eq, grid, tmp_path):
    back = reread(exported(eq, tmp_path, grid), tmp_path)
    assert back.notes == []
    assert back.case.Ip == pytest.approx(eq.case.Ip)
    assert back.li3 == pytest.approx(eq.li3, rel=2e-3)
    assert boundary_gap(eq, back) < 2e-3


@pytest.mark.parametrize("points", range(33, 40))
def test_a_pedestal_between_the_nodes_leaves_the_current(points, tmp_path):
    eq = pf.solve(with_pedestal(example(B0=3), width=0.008, height=8))
    assert reread(exported(eq, tmp_path, (points, 33)), tmp_path).case.Ip == eq.case.Ip


def test_the_grid_is_finer_only_where_a_pedestal_needs_it(tmp_path):
    smooth, steep = (pf.solve(case) for case in (example(B0=3), with_pedestal(example(B0=3))))
    assert exported(smooth, tmp_path).psirz.shape == (129, 129)
    assert exported(steep, tmp_path).psirz.shape > (129, 129)


@pytest.mark.parametrize("source", ["surrogate", "file"])
def test_a_rough_map_exports_as_well(source, tmp_path):
    rough = pf.load("any-shape").predict(single_null(), tolerance=None)
    if source == "file":
        rough = reread(exported(rough, tmp_path, (33, 33)), tmp_path)
    file = exported(rough, tmp_path)
    assert least_rise_outside(file) > 0
    assert boundary_gap(rough, reread(file, tmp_path)) < 2e-3
