"""Reading measurements from k-files, IMAS data and tables."""

import json
import logging
import math
from copy import replace

import numpy as np
import pyarrow
import pytest
from pyarrow import parquet

import psiforge as pf
from tests.discharges import discharge, plasma, real_slices, write_table

MACHINE = pf.Machine.example()
NAN = math.nan


def kfile(path, extra=""):
    """The example's signals, with ten F coils and one ohmic coil, and loops less the first."""
    signals = plasma().signals()
    currents, loops = [*signals.currents.values()], signals.flux_loops
    lists = {"coils": loops - loops[0], "expmp2": signals.probes, "brsp": currents[:10]}
    lines = [f"{key} = {', '.join(map(str, values))}" for key, values in lists.items()]
    path.write_text(
        f"! A title\n $IN1 itime=250 itimeu=500 plasma=1e6 btor=2 rcentr=1.7 siref={loops[0]}\n"
        f"ecurrt={currents[10]} fwtcur=1 fwtsi=30*1 fwtmp2=0,2,38*1 fwtfc=10*1 kppcur=2 kffcur=2\n"
        f"psibit=30*1e-4 bitmpi=40*1e-4 bitfc=10*5 serror=0.01\n"
        + "\n".join([*lines, extra, "$END", ""])
    )
    return path


def test_kfile_gives_values_weights_and_basis(tmp_path):
    signals, extra = plasma().signals(), "fitsiref=T kcgama=1 cgama(2,1)=5 fcurbd=0"
    given = pf.read_measurements(kfile(tmp_path / "input", extra), MACHINE)
    np.testing.assert_allclose(given.values, np.where(np.arange(82) == 42, NAN, signals.values))
    assert (given.time, given.F_vacuum, given.left_out) == (0.2505, 3.4, MACHINE.probes.names[:1])
    expected = [1e4, 50, 0, max(0.01 * abs(signals.probes[1]), 1e-3) / 2]
    np.testing.assert_allclose(given.sigma[[0, 1, 11, 43]], expected)
    settings = given.settings
    assert (settings.reference_loop, settings.unsupported) == (MACHINE.flux_loops.names[0], ())
    assert (settings.basis.pprime_edge, settings.basis.ffprime_edge) == (1, 0)
    assert np.flatnonzero(settings.basis.constraints).tolist() == [3]
    plain = pf.read_measurements(kfile(tmp_path / "plain"), MACHINE)
    assert pf.reconstruct(plain).volume == pytest.approx(plasma().volume, rel=0.02)


def test_kfiles_unsupported_settings_are_named(tmp_path, caplog):
    file = kfile(tmp_path / "k000001.00250", "kprfit=1 kppfnc=6 $END\n $INS fwtgam(3)=1")
    logger = logging.getLogger("psiforge")
    logger.addHandler(caplog.handler)
    try:
        settings = pf.read_measurements(file, MACHINE).settings
    finally:
        logger.removeHandler(caplog.handler)
    assert settings.unsupported[:2] == ("MSE (FWTGAM)", "kinetic constraints (KPRFIT)")
    assert settings.basis == pf.SmoothBasis()
    for word in ("MSE", "KPPFNC", MACHINE.probes.names[0]):
        assert word in caplog.text


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("fwtsi=31*1", "FWTSI has 31 channels, and the machine has 30"),
        ("ecurrt=1,2", "10 F coils and 2 ohmic ones"),
        ("nslref=99", "NSLREF = 99"),
        ("plasma='large'", "PLASMA"),
    ],
)
def test_kfile_of_another_machine_is_refused(tmp_path, extra, message):
    with pytest.raises(pf.InputError, match=message):
        pf.read_measurements(kfile(tmp_path / "k", extra), MACHINE)


def test_efits_own_imas_file_equals_its_kfile(shared):
    file, given = next(iter(real_slices(shared, "diiid").items()))
    stored = pf.read_measurements(file.with_name("186610.h5"), given.machine)
    np.testing.assert_allclose(stored.values, given.values)
    assert stored.settings == given.settings


def test_tables_of_any_dialect_give_the_same_series(tmp_path):
    series = discharge()
    text = write_table(tmp_path / "plain.csv", series).read_text()
    (tmp_path / "german.csv").write_text(
        "Shot 12\n\n" + text.upper().replace(",", ";").replace(".", ",") + ";;\n"
    )
    columns = dict(zip(series.names, series.values.T, strict=True))
    columns |= {
        "t [ms]": 1e3 * series.time,
        "Ip [kA]": columns.pop("Ip") / 1e3,
        "F_vacuum": [3.4] * 4,
    }
    parquet.write_table(pyarrow.table(dict(reversed(columns.items()))), tmp_path / "units.parquet")
    for name in ("plain.csv", "german.csv", "units.parquet"):
        read = pf.read_measurements(tmp_path / name, MACHINE)
        for key in ("values", "time", "F_vacuum"):
            np.testing.assert_allclose(getattr(read, key), getattr(series, key), 1e-15)


def test_decimal_mark_is_found_below_a_first_row_of_whole_numbers(tmp_path):
    (file := tmp_path / "shot.csv").write_text("time;CS1\n0;0\n1,25;1.500\n")
    with pytest.raises(pf.InputError, match=r"in '1\.500' the '\.' may part thousands"):
        pf.read_measurements(file, MACHINE)
    file.write_text("time;CS1\n0;0\n1,25;1,500\n")
    assert pf.read_measurements(file, MACHINE)[1].currents["CS1"] == 1.5


def test_heading_may_give_a_unit_after_a_name_with_brackets(tmp_path):
    content = MACHINE.to_dict()
    content["probes"][1]["name"] = "BP01 (2)"
    (file := tmp_path / "shot.csv").write_text("BP01 [mT],BP01 (2) [mT]\n1,2\n")
    read = pf.read_measurements(file, pf.Machine.from_dict(content))
    assert read.probes[:2].tolist() == [1e-3, 2e-3]


def test_tables_gaps_are_left_out_and_its_errors_are_taken(tmp_path):
    (file := tmp_path / "few.csv").write_text("CS1,Ip,Ip_sigma,note\n,5e5,100,a\n7,#N/A,,b\n")
    series = pf.read_measurements(file, MACHINE)
    np.testing.assert_array_equal(series.values[:, :3], [[5e5, NAN, NAN], [NAN, 7, NAN]])
    assert series[0].standard_deviations[0] == 100


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("R0,a\n1,2\n", "no line names the columns"),
        ("CS1,cs1\n1,2\n", "both give CS1"),
        ("CS1 [V]\n1\n", "must be in one of: A, kA"),
        ("time,CS1\n0.1,off\n", "row 2, column CS1: 'off' is not a number"),
        ('time,CS1\n0.1,"1,500"\n', "may part thousands or decimals"),
        ("time,CS1\n", "holds no measurements"),
    ],
)
def test_bad_table_is_refused(tmp_path, text, message):
    (file := tmp_path / "bad.csv").write_text(text)
    with pytest.raises(pf.InputError, match=message):
        pf.read_measurements(file, MACHINE)


def imas_tree(series, sign):
    """The channels in reverse order, with the coils on a time base of their own."""
    columns = dict(zip(series.names, series.values.T, strict=True))

    def named(names, key, factor=1):
        return [{"name": n, key: {"data": (factor * columns[n]).tolist()}} for n in names[::-1]]

    times, finer = series.time.tolist(), np.linspace(0, series.time[-1], 7)
    coils = [
        {"name": n, "current": {"time": [*finer], "data": [*np.interp(finer, times, columns[n])]}}
        for n in MACHINE.circuits
    ]
    magnetics = {
        "time": times,
        "ip": [{"data": columns["Ip"].tolist(), "data_error_upper": [2e3] * len(times)}],
        "flux_loop": named(MACHINE.flux_loops.names, "flux", sign * 2 * math.pi),
        "b_field_pol_probe": named(MACHINE.probes.names, "field"),
    }
    magnetics["b_field_pol_probe"][0]["field"]["validity"] = -2
    field = {"time": [0.0, 1.0], "data": [3.4, 3.4]}
    return {
        "magnetics": magnetics,
        "pf_active": {"coil": coils},
        "tf": {"b_field_phi_vacuum_r": field},
    }


def filled(node, content):
    for key, value in content.items():
        if isinstance(value, dict):
            filled(node[key], value)
        elif isinstance(value, list) and isinstance(value[0], dict):
            node[key].resize(len(value))
            for item, each in zip(node[key], value, strict=True):
                filled(item, each)
        else:
            node[key] = value
    return node


def test_imas_channels_are_matched_by_name_in_either_direction_of_the_flux(tmp_path):
    imas, series = pytest.importorskip("imas"), discharge()
    (tmp_path / "omas.json").write_text(json.dumps(imas_tree(series, -1)))
    with imas.DBEntry(str(tmp_path / "imas.nc"), "w") as entry:
        for name, content in imas_tree(series, 1).items():
            content["ids_properties"] = {"homogeneous_time": int(name == "magnetics")}
            entry.put(filled(entry.factory.new(name), content))
    expected = np.where(np.arange(82) == 81, NAN, series.values)
    for name in ("omas.json", "imas.nc"):
        read = pf.read_measurements(tmp_path / name, MACHINE)
        np.testing.assert_allclose(read.values, expected, atol=1e-9)
        assert (read[1].time, read[1].F_vacuum, read[1].sigma[0]) == (0.1, 3.4, 2e3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sigma": 0.01}, "cannot serve channels of different units"),
        ({"sigma": {"probes": 0}}, "must be positive"),
        ({"sigma": {"probs": 1}}, "Did you mean 'probes'"),
        ({"Ip": math.inf}, "Ip holds inf"),
        ({"settings": pf.FitSettings(reference_loop="none")}, "Unknown key 'none'"),
    ],
)
def test_bad_measurements_are_refused(change, message):
    with pytest.raises(pf.InputError, match=message):
        replace(plasma().signals(), **change)
