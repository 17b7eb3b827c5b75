"""Files that we write, read back as they are and with the faults that other codes' have."""

import re
from dataclasses import replace

import contourpy
import numpy as np
import pytest
from eqdsk import EQDSKInterface
from freeqdsk import geqdsk

import psiforge as pf
from psiforge._src.factory.equilibrium.limits import EXAMPLE
from psiforge._src.factory.io.geqdsk.sections import parse, to_text
from tests.helpers import distance, example
from tests.plasmas import lopsided

POINTS = np.array([1.4, 1.9, 2.1]), np.array([-0.4, 0.5, 0.1])


@pytest.fixture(scope="module")
def eq():
    return pf.solve(replace(lopsided(), B0=2.0, edge_pressure=500), tolerance=1e-4)


@pytest.fixture(scope="module")
def text(eq, tmp_path_factory):
    eq.write_geqdsk(file := tmp_path_factory.mktemp("clean") / "g1.1", grid=(65, 97))
    return file.read_text()


@pytest.fixture
def read(tmp_path):
    def reading(text, **changes):
        """Each change is a function of that section."""
        if changes:
            file = parse(text)
            text = to_text(replace(file, **{k: f(getattr(file, k)) for k, f in changes.items()}))
        (tmp_path / "shot 1.txt").write_bytes(text.encode())
        return pf.read_geqdsk(tmp_path / "shot 1.txt")

    return reading


def field(eq):
    return np.array([eq.B_R(*POINTS), eq.B_phi(*POINTS), eq.B_Z(*POINTS)])


@pytest.mark.parametrize("cocos", [*range(1, 9), *range(11, 19)])
def test_every_convention_and_sign_keeps_the_field(eq, cocos, tmp_path):
    file = tmp_path / "out.geqdsk"
    for Ip, B0 in [(1, 1), (1, -1), (-1, 1), (-1, -1)]:
        signed = pf.solve(replace(eq.case, Ip=Ip * 1.2e6, B0=B0 * 2.0))
        signed.write_geqdsk(file, cocos, grid=(33, 49))
        back = pf.read_geqdsk(file, None if cocos % 2 else cocos)
        assert (back.notes, back.source) == ([], "file")
        np.testing.assert_allclose(field(back), field(signed), rtol=4e-3)
    EQDSKInterface.from_file(file, from_cocos=cocos)  # which refuses signs that do not fit


def test_profiles_survive_to_the_last_node(eq, text, read):
    back, levels = read(text), np.linspace(0, 1, 65)
    assert distance(back.psi_at(eq.R[:, None], eq.Z), eq.psi) < 5e-4
    assert distance(pf.solve(back.case).psi_at(eq.R[:, None], eq.Z), eq.psi) < 2e-3
    ours, theirs = eq.profiles(levels), back.profiles(levels)
    for name in ("pressure", "F", "pprime", "ffprime"):
        np.testing.assert_allclose(theirs[name], ours[name], rtol=1e-3, atol=1e-9, err_msg=name)


def test_export_is_strict_and_gives_other_codes_what_they_need(eq, text, tmp_path):
    first, *lines = text.splitlines()
    assert (len(first), first.split()[-4:]) == (60, ["COCOS=01", "0", "65", "97"])
    odd = [line for line in lines if not re.fullmatch(r"([ -]\d\.\d{9}E[+-]\d\d){1,5}", line)]
    assert [len(line) for line in odd] == [10]
    pf.solve(replace(eq.case, Ip=-1.2e6)).write_geqdsk(tmp_path / "g", positive=True)
    with (tmp_path / "g").open() as stream:
        file = geqdsk.read(stream)
    assert min(file.cpasma, file.bcentr, file.fpol.min(), file.qpsi.min()) > 0
    assert file.qpsi[-2] < file.qpsi[-1] < 2 * file.qpsi[-2]  # finite, on a separatrix
    assert file.bcentr * file.rcentr == pytest.approx(file.fpol[-1])
    normalised = (file.psi - file.simagx) / (file.sibdry - file.simagx)
    assert min(normalised[[0, -1]].min(), normalised[:, [0, -1]].min()) > 1
    for level in np.linspace(0.01, 0.99, 100):
        (line,) = contourpy.contour_generator(z=normalised).lines(level)
        assert (line[0] == line[-1]).all()


def test_export_has_no_kink_at_the_boundary(tmp_path):
    pf.solve(example(B0=3)).write_geqdsk(tmp_path / "g", grid=(257, 257))
    psi = parse((tmp_path / "g").read_text()).psirz
    bends = np.diff(psi[:, 128], 2)
    assert abs(np.diff(bends)).max() < 0.2 * abs(bends).max()  # a kink would give about 1


TEXTS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bare sizes": lambda text: "65 97" + text[60:],
    "a fourth number": lambda text: text[:60] + "   0" + text[60:],
    "plus signs": lambda text: text[:61] + re.sub(r" (?=\d\.)", "+", text[61:]),
    "fortran": lambda text: (
        text[:61] + text[61:].replace("0.000000000E+00", "0.1-100").replace("E", "D")
    ),
    "no gaps": lambda text: text[:61] + re.sub(r" (\d\.\d+)", r"\g<1>0", text[61:]),
    "namelist": lambda text: text + "&OUT1\n ISHOT = 1, NAME = 'é'\n/\n",
    "short limiter": lambda text: text[:-40],
    "NUL bytes after": lambda text: text + "\0" * 999,
    "NUL bytes for the limiter": lambda text: text[:-160] + "\0" * 160,
    "NUL bytes in the title": lambda text: text[:8] + "\0" * 40 + text[48:],
    "mark and blank line": lambda text: "\ufeff\n" + text,
}


@pytest.mark.parametrize("change", TEXTS.values(), ids=TEXTS)
def test_ways_of_writing_the_numbers_change_nothing(change, text, read):
    np.testing.assert_array_equal(read(change(text)).psi, read(text).psi)


FAULTS = {
    "header swapped": ({"levels": lambda levels: levels[1::-1]}, None),
    "header's sign": ({"levels": lambda levels: [-x for x in levels]}, None),
    "header's axis": ({"axis": lambda _: (0, 0)}, None),
    "no boundary": ({"boundary": lambda points: points[:, :0]}, None),
    "coarse, clockwise": ({"boundary": lambda points: points[:, ::-9]}, None),
    "another's boundary": ({"boundary": lambda points: points + 0.2}, "were ignored"),
    "header's edge": ({"levels": lambda levels: [levels[0], 5.0]}, "points' level was used"),
    "header's nonsense": ({"levels": lambda _: [-1e30, 1e30]}, "points' level was used"),
    "no q": ({"qpsi": lambda q: 0 * q}, None),
    "per Wb": ({"pprime": lambda p: p / (2 * np.pi)}, "p′ is 2π too small"),
    "sign of FF′": ({"ffprim": np.negative}, "FF′ has the wrong sign"),
    "FF′ doubled": ({"ffprim": lambda f: 2 * f}, "taken from F"),
    "Ip in MA": ({"current": lambda Ip: Ip / 1e6}, "states 1.2 A, but its flux map carries 1.[12]"),
    "p in kPa": ({"pres": lambda p: p / 1e3}, "p is not the integral"),
    "bcentr": ({"bcentr": np.negative}, "differ in sign"),
}


@pytest.mark.parametrize(("changes", "note"), FAULTS.values(), ids=FAULTS)
def test_the_map_overrules_the_rest_of_a_file(changes, note, eq, text, read):
    back = read(text, **changes)
    assert distance(pf.solve(back.case).psi_at(eq.R[:, None], eq.Z), eq.psi) < 5e-3
    np.testing.assert_allclose(field(back), field(eq), rtol=2e-3)
    assert re.search(note, " ".join(back.notes)) if note else not back.notes


def test_profiles_that_the_map_denies_are_read_and_never_solved(eq, text, read):
    back = read(text, **dict.fromkeys(("pprime", "ffprim", "pres", "fpol"), np.flip))
    assert back.volume == pytest.approx(eq.volume, rel=2e-3)
    for answer in (pf.solve, pf.load("any-shape").predict):
        with pytest.raises(pf.InputError, match="contradicts itself: its p′ and FF′ miss"):
            answer(back.case)


@pytest.mark.parametrize(
    ("lines", "section"),
    [
        (3, "header"),
        (10, "fpol"),
        (50, "pprime"),
        (900, "psirz"),
        (1325, "qpsi"),
        (1340, "boundary"),
    ],
)
def test_truncated_file_names_the_section(lines, section, text, read):
    with pytest.raises(pf.InputError, match=f"shot 1.txt: the file ends in its [a-z, ]*{section}"):
        read("".join(text.splitlines(True)[:lines]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: "EFIT 3 999999 999999" + text[60:], "asks for 999,999 x 999,999"),
        (lambda text: "EFIT 3 97 64" + text[60:], "stands where it should count"),
        (lambda text: text[:9000] + "*" * 16 + text[9016:], "psirz holds '"),
        (lambda text: "R0,a\n1,2", "not a G-EQDSK file"),
        (lambda text: "1" * 60 + "x" + text[60:], "not a G-EQDSK file"),
        (lambda text: text[:9000] + "\0" * 9000, "ends in its flux map"),
        (lambda text: "\0".join(text), "Save it as UTF-8"),
        (lambda text: "", "not a G-EQDSK file"),
    ],
)
def test_other_files_are_refused(change, message, text, read):
    with pytest.raises(pf.InputError, match=message):
        read(change(text))


def test_a_file_is_known_by_its_content_and_a_table_is_not_taken_for_one(text, tmp_path):
    (tmp_path / "shot.txt").write_text(text)
    row = EXAMPLE | {"beta0": 0.5}
    np.savetxt(tmp_path / "table.txt", [[*row.values()]], "%.6e", header=" ".join(row))
    shot, table = (pf.read_cases(tmp_path / name)[0] for name in ("shot.txt", "table.txt"))
    assert (shot.parameters, table.profiles.beta0) == (None, 0.5)


def test_damaged_files_give_an_equilibrium_or_a_clear_error(text, read):
    random, refused = np.random.default_rng(0), 0
    for _ in range(150):
        lines = text.splitlines(True)
        at = random.choice([random.integers(60), random.integers(len(lines))])
        kind = random.integers(4)
        lines[at] = ["", 2 * lines[at], lines[at].replace("E-0", "E+2"), " 0.0" * 5 + "\n"][kind]
        try:
            assert np.isfinite(read("".join(lines)).psi).all()
        except pf.InputError:
            refused += 1
    assert 40 < refused < 150
