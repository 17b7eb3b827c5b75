"""Scalars, places and fields from a model, against the solver's."""

import json
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch

import psiforge as pf
from psiforge._base.storage.location import Location
from psiforge._src.deploy.compiler.graph import placeholder
from psiforge._src.deploy.compiler.native import NativeProgram
from psiforge._src.deploy.outputs.integrals import OfField
from psiforge._src.deploy.outputs.quantities import Quantities
from psiforge._src.deploy.outputs.selection import SCALARS, Selection
from psiforge._src.deploy.outputs.wall import GAPS, along
from psiforge._src.deploy.targets import TARGETS
from psiforge._src.deploy.targets.torchscript_export import load_script
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.io.point_files import read_points
from psiforge._src.factory.problems import stored_problem
from psiforge._src.factory.solver.free.shaping import distances_from
from psiforge._src.surrogates.evaluation.derived import with_field
from psiforge._src.surrogates.inputs.spec import MachineSpec
from tests.helpers import PEAKED, distance, example

WITH_MAP = ("psi", "axis", "boundary", *SCALARS)


@pytest.fixture(scope="module")
def wide():
    return pf.load()


def scalars_of(eq):
    return np.array([eq.q(0.95), eq.q(0), *(getattr(eq, name) for name in list(SCALARS)[2:])])


def errors_of(found, equilibria):
    return abs(np.transpose([found[name] for name in SCALARS]) / [*map(scalars_of, equilibria)] - 1)


@pytest.mark.parametrize("outputs", [tuple(SCALARS), WITH_MAP], ids=["alone", "with the map"])
def test_scalars_are_the_solvers_for_any_size_and_signs(outputs, wide):
    cases = [with_field(case) for case in Space.load("iid").draw(12, 4711)]
    cases[::2] = [replace(case, Ip=-case.Ip) for case in cases[::2]]
    cases[::3] = [replace(case, B0=-case.B0) for case in cases[::3]]
    found = wide.flux(cases, outputs=outputs)
    assert found.ok.mean() > 0.9
    errors = errors_of(found, map(pf.solve, cases))[found.ok]
    assert np.median(errors, axis=0).max() < 3e-3
    assert errors.max() < 2e-2
    assert ("psi" in found) == ("psi" in outputs)


def test_real_shape_keeps_its_height_and_its_edge_pressure(real_files):
    case = pf.read_geqdsk(real_files["diiid_145419_efit"]).case
    case = replace(case, edge_pressure=5e3)
    found, eq = pf.load("any-shape").flux(case, outputs=WITH_MAP[1:]), pf.solve(case)
    assert errors_of(found, [eq]).max() < 2e-2
    assert np.linalg.norm(found.axis[0] - [eq.R_axis, eq.Z_axis]) < 0.01
    assert abs(found.boundary[0, :, 1].min() - case.boundary.points()[1].min()) < 1e-3


@pytest.mark.parametrize("name", ["wide", "any-shape"])
def test_shipped_card_has_each_error(name):
    errors = pf.load(name).card.output_errors
    assert all(0 < errors[each]["median"] <= errors[each]["p99"] for each in (*SCALARS, "axis"))
    assert max(errors[each]["median"] for each in SCALARS) < 3e-3
    assert max(errors[each]["p99"] for each in SCALARS) < 2e-2


def test_bad_case_is_nan_and_a_missing_field_is_named(wide):
    rows = np.array([[*each, 0.8, 4] for each in (PEAKED, PEAKED, PEAKED)])
    rows[:2, 5:9], rows[1, -1] = 2, np.nan
    found = wide.flux(rows, outputs=WITH_MAP)
    assert found.ok.tolist() == [True, False, False]
    assert all(np.isnan(found[name][1:]).all() for name in WITH_MAP)
    rows[2, 2] = 3.5
    assert wide.flux(rows, outputs=tuple(SCALARS)).ok.tolist() == [True, False, False]
    assert wide.flux(rows[:0], outputs=tuple(SCALARS)).q95.shape == (0,)
    for lacking in (example(), rows[:, :9]):
        with pytest.raises(pf.InputError, match=r"q95 needs the toroidal field.*B0"):
            wide.flux(lacking, outputs=tuple(SCALARS))


def test_field_at_points_is_right_up_to_the_boundary_and_has_its_derivatives(wide):
    eq = pf.solve(case := example())
    inside = np.concatenate([np.c_[eq.flux_surface(x, points=9)] for x in (0.3, 0.9, 0.995)])
    points = np.r_[inside, [[0.9, 0.65], [3, 0]]]
    found = wide.flux(case, points=points, jacobian=True)
    for name in ("psi_at", "B_R", "B_Z"):
        right = getattr(eq, name)(*points.T)
        np.testing.assert_allclose(found[name][0], right, atol=1e-2 * np.nanmax(abs(right)))
    rows = torch.tensor(wide.inputs(case)[0], dtype=torch.float64)
    right = torch.autograd.functional.jacobian(lambda x: wide.torch()(x, *inside.T), rows).numpy()
    for ours, theirs in zip(found.psi_at_jacobian[0, :, :-2], right.T, strict=True):
        assert distance(ours, theirs) < 2e-2


def test_jacobian_of_scalars_is_the_solvers(wide):
    case, step = example(B0=4), 0.02
    found = wide.flux(case, outputs=tuple(SCALARS), jacobian=True)
    for name, column in (("kappa", 2), ("Ip", 4), ("B0", 10)):
        value = case.parameters[name]
        up, down = (example(**{"B0": 4, name: value * x}) for x in (1 + step, 1 - step))
        right = np.log(scalars_of(pf.solve(up)) / scalars_of(pf.solve(down))) / (2 * step)
        ours = [found[f"{x}_jacobian"][0, column] * value / found[x][0] for x in SCALARS]
        np.testing.assert_allclose(ours, right, atol=0.03)


@pytest.mark.parametrize("target", ["onnx", "torchscript"])
def test_artifact_gives_what_flux_does(target, wide, tmp_path):
    points, names = [[1.3, 0.1]], ("axis", "q95")
    files = TARGETS[target].build(wide.files, selection=Selection.of(names, points, False))
    rows = np.float32([[1.25, 0.4, kappa, 0.3, 1.5e6, 2, 2, 2, 2, 0.8, 4] for kappa in (1, 2, 4)])
    if target == "onnx":
        session = onnxruntime.InferenceSession(files.content["model.onnx"])
        *results, flags = session.run(None, {"parameters": rows})
        said = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
        assert [*zip(said["inputs"], said["input_units"], strict=True)][-2:] == [
            ("beta0", "1"),
            ("B0", "T"),
        ]
        assert (said["points"], said["grid"]["points"]) == (points, [101, 161])
    else:
        *results, flags = load_script(files.content["model.pt"])(torch.tensor(rows))
    assert flags.tolist() == [True, True, False]
    right = wide.flux(rows, outputs=names, points=points)
    for name, values in zip(files.artifacts[target].outputs, results, strict=True):
        np.testing.assert_allclose(values[:2], right[name][:2], 1e-4, 1e-5)
    files.write(Location.of(tmp_path))
    again = pf.load(tmp_path)
    assert again.predict(example()).source == "surrogate"
    assert again.files.without_exports().content["model.onnx"] == wide.files.graph


@pytest.fixture(scope="module")
def in_whole_flux():
    """A function from a free-boundary equilibrium to the outputs that its own map gives."""
    machine = pf.Machine.example()
    problem = stored_problem("free-boundary", machine.to_dict())
    inputs = [name for name in problem.table.names if name not in ("F_vacuum", "edge_pressure")]
    spec = MachineSpec(problem, inputs, {}, {}, list(machine.grid))
    row, width = placeholder("x", len(inputs) + 1 + np.prod(machine.grid)), len(inputs)
    given = spec, row[:width], row[width + 1 :].reshape(*machine.grid), {"F_vacuum": row[width]}
    points = np.array([[1.7, 0.2], [2.2, -0.9]])
    known, measured = Quantities(*given, points), Quantities(*given, None)
    measured.plasma = known.plasma
    measured.integrals = OfField(known.plasma)
    names = *SCALARS, "axis", "x_points", "boundary", "gaps", "psi_boundary", "B_R", "edge_found"
    outputs = {name: getattr(known, name) for name in names}
    outputs |= {f"{name}_of_field": getattr(measured, name) for name in SCALARS}
    program = NativeProgram(row, outputs)

    def outputs_of(eq):
        own = problem.table.encoding([eq.case])[0].columns([*inputs, "F_vacuum"])
        found = {name: np.empty((1, *shape), np.float32) for name, shape in program.shapes.items()}
        program.fill(np.float32(np.c_[own, eq.psi.reshape(1, -1)]), *found.values())
        return found

    return outputs_of, points


@pytest.mark.parametrize(("sign", "limited"), [(1, False), (-1, False), (-1, True)])
def test_plasma_is_found_in_a_machines_flux(sign, limited, in_whole_flux):
    case, (outputs_of, points) = pf.FreeBoundaryCase.example(), in_whole_flux
    if limited:
        solved = pf.solve_many(Space.of_machine(case.machine).draw(16, 0))
        case = solved.cases[int(solved.limited.argmax())]
    currents = {name: sign * value for name, value in case.currents.items()}
    eq = pf.solve(replace(case, currents=currents, Ip=sign * case.Ip, F_vacuum=3.4))
    assert eq.limited == limited
    found = outputs_of(eq)
    assert found["edge_found"]
    assert errors_of(found, [eq]).max() < 5e-3
    assert errors_of({name: found[f"{name}_of_field"] for name in SCALARS}, [eq]).max() < 0.05
    outline = np.column_stack(eq.boundary.points(per_arc=4))
    assert distances_from(outline, found["boundary"][0].astype(float)).mean() < 5e-4
    gaps = distances_from(outline, along(case.machine.limiter.T, GAPS))
    assert np.median(abs(found["gaps"][0] - gaps)) < 5e-4
    np.testing.assert_allclose(found["gaps"][0], gaps, atol=0.01 if limited else 3e-3)
    np.testing.assert_allclose(found["axis"][0], [eq.R_axis, eq.Z_axis], atol=2e-4)
    np.testing.assert_allclose(
        found["x_points"][0, : len(eq.x_points[:1])], eq.x_points[:1], atol=1e-3
    )
    np.testing.assert_allclose(found["B_R"][0], eq.B_R(*points.T), atol=2e-3)
    assert abs(found["psi_boundary"] - eq.psi_boundary) < 1e-3 * abs(eq.psi_axis - eq.psi_boundary)


@pytest.mark.parametrize(
    "wires",
    [
        [(1.55, -1.5, 0.8), (1.55, 1.5, 0.7), (1.02, -0.2, 0.12)],
        [(1.55, -1.5, 0.7), (2.05, 0.95, 0.4), (1.05, 1.0, 0.55)],
    ],
    ids=["a saddle nearer than the X-point", "two coils' islands on the limiter"],
)
def test_edge_is_found_among_other_saddles_and_islands(wires, in_whole_flux):
    """The flux is that of straight wires, of which the thick one stands for the plasma."""
    case = replace(pf.FreeBoundaryCase.example(), F_vacuum=3.4)
    R, Z = np.meshgrid(*case.machine.box.lines(*case.machine.grid), indexing="ij")
    psi = -np.log((R - 1.7) ** 2 + (Z / 1.5) ** 2 + 0.1)
    psi -= sum(share * np.log((R - r) ** 2 + (Z - z) ** 2 + 1e-3) for r, z, share in wires)
    eq = pf.FreeBoundaryEquilibrium(case, np.float32(0.2 * psi), np.nan, "file")
    found = in_whole_flux[0](eq)
    assert found["edge_found"]
    outline = np.column_stack(eq.edge_points)
    assert distances_from(outline, found["boundary"][0].astype(float)).max() < 2e-3


@pytest.mark.parametrize(
    "text",
    [
        "R,Z\n1.5,-0.25\n2,0\n",
        "1.5 -0.25\n\n2   0\n",
        "Probes of 2026\nname;z [mm];r (cm)\nA;-250;150,0\n;;\nB;0;200\n",
        "\ufeff# R [m]  Z [m]\r\n1.5 -0.25\r\n# spare\r\n2 0",
    ],
)
def test_points_are_read_as_users_save_them(text, tmp_path):
    (file := tmp_path / "points.csv").write_text(text)
    np.testing.assert_allclose(read_points(Location.of(file)), [[1.5, -0.25], [2, 0]])


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("R,Z\n", "1 to 10,000 rows"),
        ("a,b,c\n1,2,3\n", "no line names the columns"),
        ("R,Z\n1,5,0,2\n", "row 2 has 4 cells"),
        ("R,Z\n1.5,\n", "row 2, column Z"),
        ("R,Z\n-1,0\n", "Point 1 has R = -1"),
        ("name,R,Z\nA,1,0\nTotal,1,0\n", "row 3, 'Total', looks like a total"),
        ("R,Z\n1,nan\n", "Point 1"),
    ],
)
def test_bad_points_are_named(text, complaint, tmp_path):
    (file := tmp_path / "points.csv").write_text(text)
    with pytest.raises(pf.InputError, match=complaint):
        pf.load().flux(example(), points=file)


def test_flux_gives_what_onnx_runtime_does_in_any_buffer(wide):
    rows, right = wide.files.example_rows(5), pf.load(runtime="onnx")
    out = np.empty((161, 101, 5), np.float32).T
    assert wide.flux(rows, out).psi is out
    assert 0 < distance(out, right.flux(rows).psi) < 1e-5
