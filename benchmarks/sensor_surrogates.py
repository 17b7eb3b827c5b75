"""A machine's network that reconstructs: its accuracy, speed and flag, on made-up and real data.

It generates and trains whatever the folder does not hold yet, with the default settings.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

import psiforge as pf
from benchmarks.free_surrogates import dataset_in, machine_parser, show_speed, timed
from psiforge._base.arrays import Floats
from psiforge._src.deploy.format.definition import restore
from psiforge._src.deploy.sensor_model import SensorModel
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.equilibrium.machine_table import MachineTable
from psiforge._src.factory.equilibrium.plasma_errors import boundary_distance, boundary_distances
from psiforge._src.factory.io.geqdsk.sections import parse
from psiforge._src.factory.machine.channels import channels_of
from psiforge._src.factory.problems.plasma_shapes import chamber_of
from psiforge._src.surrogates.evaluation.derived import with_field
from psiforge._src.surrogates.inputs.noise import with_noise

type Network = Callable[[Floats], Floats]

_CASES, _DEAD = 400, 5
_SCALARS = ("q95", "q_axis", "li3", "beta_p", "stored_energy", "volume")


def linear_fit(model: pf.Model) -> Network:
    """The model without its network's correction."""
    surrogate = restore(model.files)

    def flux(rows: Floats) -> Floats:
        tensors = surrogate.tensors(torch.from_numpy(rows))
        return surrogate.encoding(lambda _, nodes: 0 * nodes[..., 0], tensors).numpy()

    return flux


def with_dead_sensors(machine: pf.Machine, rows: Floats) -> Iterator[tuple[str, Floats]]:
    """Each row loses its own sensors."""
    random, first = np.random.default_rng(1), channels_of(machine).sensors.start
    places = np.concatenate([s.R + 1j * s.Z for s in (machine.flux_loops, machine.probes)])
    shuffled = random.random((len(rows), len(places))).argsort()
    choices = {
        "five dead at random": shuffled[:, :_DEAD],
        "five neighbours dead": abs(places[shuffled[:, :1]] - places).argsort()[:, :_DEAD],
        "a third dead": shuffled[:, : len(places) // 3],
    }
    for name, chosen in choices.items():
        changed = rows.copy()
        np.put_along_axis(changed, first + chosen, np.nan, 1)
        yield name, changed


def faulty_rows(machine: pf.Machine, rows: Floats) -> Iterator[tuple[str, Floats]]:
    """Rows that the flag should refuse, but for the sensors that happen to be nearly right."""
    random, sensors = np.random.default_rng(2), channels_of(machine).sensors
    chosen = np.arange(rows.shape[1]) == random.integers(
        sensors.start, sensors.stop, (len(rows), 1)
    )
    yield "one sensor stuck at 0", np.where(chosen, 0, rows)
    yield "one stuck at another plasma's value", np.where(chosen, np.roll(rows, 1, 0), rows)
    yield "one with the wrong sign", np.where(chosen, -rows, rows)
    content = machine.to_dict()
    for sensor in (*content["flux_loops"], *content["probes"]):
        sensor["Z"] *= 1.15
    R, _, radius, _ = chamber_of(machine)
    spaces = {
        "a machine whose sensors lie 15% higher": Space.of_machine(pf.Machine.from_dict(content)),
        "small plasmas": Space.of_machine(
            machine,
            {"a": [0.4 * radius, 0.5 * radius], "R0": R, "kappa": [1, 1.3], "stiffness": 0}
            | dict.fromkeys(("lower_null", "upper_null", "double_null"), 0),
        ),
    }
    for name, space in spaces.items():
        batch: Any = pf.solve_many(space.draw(len(rows) // 4, 5), tolerance=1e-2)
        exact = np.c_[batch.cases.column("Ip"), batch.cases.currents, batch.signals][batch.ok]
        yield name, with_noise(machine, exact.astype(np.float32), random)


def show_made_up(model: pf.Model, data: pf.Dataset, networks: dict[str, Network]) -> None:
    parts = [(c.values, model.inputs(c), psi) for c, psi in data.read("test")]
    values, exact, labels = (np.concatenate(each)[:_CASES] for each in zip(*parts, strict=True))
    machine, cases = model.machine, data.problem.table(values)
    assert machine
    assert isinstance(cases, MachineTable)
    rows = with_noise(machine, exact, np.random.default_rng(0))
    trials = {
        "no noise": exact,
        "0.5% noise": (exact + rows) / 2,
        "1% noise": rows,
        **dict(with_dead_sensors(machine, rows)),
    }
    for name, given in trials.items():
        errors = [1e3 * boundary_distances(cases, f(given), labels) for f in networks.values()]
        figures = (f"{n} {np.median(e):.2f} mm" for n, e in zip(networks, errors, strict=True))
        print(f"{name}: median boundary of the {', '.join(figures)};", _share(model, given))
    for name, given in faulty_rows(machine, rows):
        print(f"{name}:", _share(model, given), flush=True)


def show_scalars(model: pf.Model, data: pf.Dataset) -> None:
    """The errors of the network's scalars beside those of the fit, from the same noisy signals."""
    assert model.machine
    parts = [(each.values, model.inputs(each)) for each, _ in data.read("test")]
    values, exact = (np.concatenate(each)[:_CASES] for each in zip(*parts, strict=True))
    cases = list(map(with_field, data.problem.table(values)))
    rows = with_noise(model.machine, exact, np.random.default_rng(0)).astype(np.float64)
    series = pf.MeasurementSeries(model.machine, rows, F_vacuum=[x.F_vacuum for x in cases])
    found, errors = model.flux(series, outputs=_SCALARS), []
    for n in np.flatnonzero(found.ok).tolist():
        if (fit := pf.reconstruct(series[n])).ok:
            right, fitted = (eq.scalars() for eq in (pf.solve(cases[n]), fit))
            errors.append([[found[x][n] / right[x], fitted[x] / right[x]] for x in _SCALARS])
    print(f"{found.ok.mean():.1%} have scalars, and {model.flux(series).ok.mean():.1%} a map")
    percentiles = np.percentile(abs(np.array(errors) - 1), [50, 99], axis=0).T
    for who, columns in zip(("network", "fit"), percentiles, strict=True):
        pairs = zip(_SCALARS, columns, strict=True)
        print(f"{who}, median and 99th:", *(f"{x} {a:.2%} {b:.1%};" for x, (a, b) in pairs))


def _share(model: pf.Model, rows: Floats) -> str:
    return f"{model.flux(rows).ok.mean():.1%} of {len(rows)} accepted"


def against_efit(case: pf.FreeBoundaryCase, psi: Floats, file: Path) -> str:
    """The mean distance between our boundary and EFIT's, and the rms error of ψ within it.

    The error is over EFIT's flux from the axis to the edge.
    """
    ours, efit = pf.FreeBoundaryEquilibrium(case, psi, np.nan, "surrogate"), pf.read_geqdsk(file)
    distance = boundary_distance(ours.edge_points, efit.boundary.points())
    R, Z = (each[efit.inside] for each in np.meshgrid(efit.R, efit.Z, indexing="ij"))
    (axis, edge, *_), depth = parse(file.read_text()).levels, np.copysign(efit.psi_axis, case.Ip)
    from_edge = (ours.psi_at(R, Z) - ours.psi_boundary) / depth - efit.psi[
        efit.inside
    ] / efit.psi_axis
    whole = from_edge + ours.psi_boundary / depth - edge / (axis - edge)
    return (
        f"{1e3 * distance:.2f} mm, ψ {np.sqrt(np.mean(whole**2)):.2%} "
        f"({np.sqrt(np.mean(from_edge**2)):.2%} if counted from each map's edge)"
    )


def show_real(model: SensorModel, folder: Path, networks: dict[str, Network]) -> None:
    for file in sorted(folder.glob("k*")):
        given = pf.read_measurements(file, model.machine)
        assert isinstance(given, pf.Measurements)
        efit, rows = file.with_name(f"g{file.name[1:]}"), model.inputs(given)
        alone, guarded = model.predict(given, None), model.predict(given)
        print(
            f"{file.name}:",
            *(f"{n} {against_efit(alone.case, f(rows)[0], efit)};" for n, f in networks.items()),
            f"misfit {alone.error_estimate:.1%}, so predict takes the {guarded.source}'s answer",
        )


def main() -> None:
    parser = machine_parser(__doc__)
    parser.add_argument("--real", type=Path, help="a folder of k-files, each with its g-file")
    options = parser.parse_args()
    data, folder = dataset_in(options), options.folder / "reconstruction"
    if not (folder / "card.json").is_file():
        with timed("training"):
            pf.train("spectral", data, folder, task="reconstruction")
    model = pf.load(folder)
    assert isinstance(model, SensorModel)
    networks = {"network": lambda rows: model.runtime(rows)[0], "linear fit": linear_fit(model)}
    show_speed(model)
    show_made_up(model, data, networks)
    show_scalars(model, data)
    if options.real:
        show_real(model, options.real, networks)


if __name__ == "__main__":
    main()
