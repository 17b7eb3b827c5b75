import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import psiforge as pf
from psiforge._src.factory.equilibrium.limits import EXAMPLE
from tests.helpers import ROOT, example

HEADER, ROW = "R0,a,kappa,delta,Ip,n_p,m_p,n_f,m_f", "1.25,0.4,1.7,0.3,1500000,2,2,2,2"
CLEAN, TWICE = f"{HEADER}\n{ROW}\n", "2.5,0.8,3.4,0.6,3000000,4,4,4,4"


def noted(*notes):
    return f"{HEADER},note\n" + "".join(f"{ROW},{note}\n" for note in notes)


def labelled(*labels):
    return f"name,{HEADER}\n" + "".join(f"{label},{ROW}\n" for label in labels)


def read(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return pf.read_cases(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", CLEAN),
        ("a.CSV", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("a.csv", CLEAN.replace(",", ";").replace(".", ",")),
        ("a.tsv", CLEAN.replace(",", "\t")),
        ("a.txt", "# " + CLEAN.replace(",", "   ").removeprefix("# ")),
        ("a.csv", CLEAN.upper().replace(",", " , ")),
        ("a.csv", f"Scan 7, January\n\n{HEADER}\n\n,,,,,,,,\n# first try\n{ROW}\n\n"),
        ("a.csv", f"name,{HEADER},B0\nshot é,{ROW},\n".encode("cp1252")),
        ("a.csv", CLEAN.replace("Ip", "Ip [A]").replace("1500000", "1.5E+06")),
        ("a.csv", f"shot,{HEADER}\n# 1,{ROW}\n"),
        ("a.csv", CLEAN.replace("1500000", "1.5D6").replace("0.4", "4.d-1")),
        ("a.csv", CLEAN.replace("1500000", '"1,500,000.00"')),
        ("a.csv", CLEAN.replace(",", ";").replace("1500000", "1.500.000").replace("1.25", "1,250")),
        ("a.csv", CLEAN.replace("R0,a,kappa,delta,Ip", "R₀ / m,a_m,κ,$\\delta$,I_p in A")),
        ("a.csv", CLEAN.replace("kappa,delta", "κ,δ").upper()),
        ("a.csv", CLEAN.replace("R0", '"R0\n[m]"')),
        ("a.txt", "% " + CLEAN.replace(",", " ").replace("Ip", "Ip [A]")),
        ("a.csv", f"{HEADER},A,Ip_MA,a/R0\n{ROW},3.125,1.5,0.32"),
        ("a.csv", f'"Scan 7\n# a,R0{HEADER[4:]}\n# {ROW}\n{CLEAN}'),
        ("a.csv", f'{HEADER}\n# first,"best\n{ROW}\n#{ROW}\n! done\n"# so, far"\n'),
        ("a.json", json.dumps(EXAMPLE).replace("kappa", "κ")),
        ("a.toml", (ROOT / "examples" / "case.toml").read_text()),
        ("a.toml", "[[cases]]\n" + (ROOT / "examples" / "case.toml").read_text()),
        ("a.json", json.dumps(EXAMPLE)),
        ("a.json", json.dumps([EXAMPLE])),
        ("a.json", json.dumps(EXAMPLE | {"R0": [1.25]})),
    ],
)
def test_files_as_people_save_them_give_the_same_case(tmp_path, name, text):
    assert list(read(tmp_path, name, text)) == [example()]


def test_parquet_keeps_order_and_optional_columns(tmp_path):
    pd.DataFrame(EXAMPLE | {"beta0": [0.5, 0.1], "B0": [2.0, np.nan], "note": "x"}).to_parquet(
        tmp_path / "a.parquet"
    )
    assert list(pf.read_cases(tmp_path / "a.parquet")) == [
        example(beta0=0.5, B0=2.0),
        example(beta0=0.1),
    ]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", CLEAN + "\n" + ROW.replace("0.4", "1.3"), r"a\.csv: row 4: a = 1\.3 m"),
        ("a.csv", CLEAN.replace("1.7", ""), "row 2, column kappa: the cell is empty"),
        ("a.csv", CLEAN.replace("1.7", "nan"), "row 2: kappa = nan"),
        ("a.csv", CLEAN.replace("1.7", "inf"), "row 2: kappa = inf"),
        ("a.csv", CLEAN.replace("1500000", '"750,000"'), "row 2: Ip = 750 A"),
        ("a.csv", CLEAN.replace(".", ","), "decimal commas"),
        ("a.csv", CLEAN.replace("Ip", "Ip (MA)"), "is in MA"),
        ("a.csv", CLEAN.replace("m_f", "x"), "No column for m_f"),
        ("a.csv", f"{HEADER},beta\n{ROW},0.5", "Name it 'beta0'"),
        ("a.csv", f"{HEADER},r0\n{ROW},2", "both give R0"),
        ("a.csv", ROW, "Add a header"),
        ("a.csv", HEADER, "no cases"),
        ("a.csv", CLEAN.encode("utf-16"), "UTF-8"),
        ("a.json", json.dumps([EXAMPLE, EXAMPLE | {"q95": 3}]), "case 2: Unknown key 'q95'"),
        ("a.json", "[[1, 2]]", "must name its parameters"),
        ("a.json", "{", "line 1"),
        ("a.toml", "R0 = ", "a.toml: "),
        ("a.parquet", "not Parquet", "a.parquet: "),
        ("a.yaml", "", "must end in"),
        ("a.xlsx", b"PK\3\4\0", "Save it as CSV"),
        ("a.ods", b"PK\3\4\0", "Save it as CSV"),
        ("a.csv", b"PK\3\4\0", "a spreadsheet as CSV"),
        ("a.csv", noted('"as planned', *["x"] * 500), "row 2 has a cell that begins with a quote"),
        ("a.csv", noted('"as planned', *["x"] * 5000), "row 2 has a cell that begins with a quote"),
        ("a.csv", noted("x", '"big', '"small'), "row 3 has a cell that begins with a quote"),
        ("a.csv", noted("x", '"', '"', "y"), "row 3 has a quote that is closed only in row 4"),
        ("a.csv", noted('"gap', "x", 'of 3"'), "row 2 has a quote that is closed only in row 4"),
        ("a.csv", labelled("x", '"', '"', "y"), "row 3 has a quote that is closed only in row 4"),
        ("a.tsv", noted("x", '"', '"').replace(",", "\t"), "closed only in row 4"),
        ("a.csv", f'{HEADER},"note\n{ROW},x\n{ROW},3"\n{ROW},y', "unclosed quote of the header"),
        ("a.csv", f"{ROW}\n{CLEAN}", "row 1 looks like a case, but stands above the header"),
        ("a.csv", f"{CLEAN}{HEADER},beta0\n{ROW},0.5", "row 3 has 10 cells"),
        ("a.csv", labelled("x", "#y"), "row 3 begins with '#y', which may be a label or a comment"),
        ("a.csv", labelled("% x", "y"), "row 2 begins with '% x'"),
        ("a.csv", labelled("#1") + "#2,1.25,0.4", "row 3, column kappa: the cell is empty"),
        ("a.csv", labelled("# x"), "no cases"),
        ("a.csv", CLEAN + ROW.replace("1.25", "#N/A"), "row 3, column R0: '#N/A' is not"),
        ("a.csv", CLEAN + "#N/A," * 9, "row 3, column R0: '#N/A' is not"),
        ("a.csv", f"{CLEAN}{ROW}\n{TWICE}", "row 4 is the total of the rows above"),
        ("a.csv", noted("x", "y") + f"{TWICE},Suma", "row 4 is the total of the rows above"),
        ("a.csv", labelled("x", "y", "Average"), "row 4 is labelled 'Average'"),
        ("a.csv", labelled("x", "y", "Total"), "row 4 is labelled 'Total'"),
        ("a.csv", "R0,A" + CLEAN[4:].replace("1.25,0.4", "6.2,3.1"), "may be the aspect ratio"),
        ("a.csv", CLEAN.replace("delta", "Δ"), "No column for delta"),
        ("a.csv", CLEAN.replace("Ip", "Ip_MA"), "is in MA"),
        ("a.csv", f"{HEADER},B0/kG\n{ROW},20", "is in kG. Convert it to T"),
        ("a.csv", f"{HEADER},β\n{ROW},0.5", "Name it 'beta0'"),
        ("a.csv", f"{HEADER},β0\n{ROW},0.5".encode("cp1253"), "Name it 'beta0'"),
        ("a.csv", f"{HEADER},β0,beta0\n{ROW},0.5,0.6", "both give beta0"),
        ("a.json", json.dumps(EXAMPLE)[:-1] + ', "a": 0.3}', "key 'a' is given 2 times"),
        ("a.json", '{"cases": [], "cases": []}', "key 'cases' is given 2 times"),
        ("a.json", json.dumps(EXAMPLE | {"κ": 2}), "'kappa' and 'κ' both give kappa"),
        ("a.json", json.dumps([EXAMPLE, EXAMPLE | {"a": 1.3}]), "case 2: a = 1.3 m"),
        ("a.json", json.dumps([EXAMPLE, EXAMPLE | {"a": True}]), "case 2: a = True"),
        ("a.json", json.dumps([EXAMPLE, EXAMPLE | {"n_p": 10**400}]), "too large"),
    ],
    ids=lambda value: str(value)[-30:],
)
@pytest.mark.filterwarnings("error")
def test_bad_files_name_the_cause(tmp_path, name, text, message):
    with pytest.raises(pf.InputError, match=message):
        read(tmp_path, name, text)


@pytest.mark.parametrize(
    ("text", "count", "note"),
    [
        (noted('"two\n# lines, 1, 2"', '3" gap', '"a ""b"", c"'), 3, "not used: 'note'."),
        (labelled("x", "# y", '# z,"', "w"), 2, "Left out as comments: row 3."),
        (labelled("# 1", "2", '"# 3"'), 1, "Left out as comments: rows 2, 4."),
        (labelled("#1234", "# #1235", "#1236"), 2, "Left out as comments: row 3."),
        (labelled("x", "y") + f"TOTAL:,{TWICE}", 2, "a total or an average: row 4."),
        (labelled("x", "y") + f"A total,{TWICE}\nz,{ROW}\nB total,{ROW}", 3, "rows 4, 6."),
        (CLEAN + "Sum,,,,1500000,,,,\nMean", 1, "a total or an average: rows 3, 4."),
        (labelled(*"x" * 512) + "Total,640,204.8,870.4,153.6,7.68E8" + ",1024" * 4, 512, "514."),
        (labelled("mean", "x"), 2, "not used: 'name'."),
        (f"{HEADER},,\n{ROW},,0.5", 1, "not used: '(no heading, column 11)'."),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_only_cases_are_read_and_the_rest_is_named(tmp_path, capsys, text, count, note):
    assert list(read(tmp_path, "a.csv", text)) == [example()] * count
    assert note in capsys.readouterr().err


def test_long_table_keeps_every_row_and_its_number(tmp_path):
    kappa = np.linspace(1, 2, 17_000)
    text = pd.DataFrame(EXAMPLE | {"kappa": kappa}).to_csv(index=False)
    np.testing.assert_array_equal(read(tmp_path, "a.csv", text).column("kappa"), kappa)
    with pytest.raises(pf.InputError, match=r"row 17003: a = 1\.3"):
        read(tmp_path, "a.csv", text + "# last\n" + ROW.replace("0.4", "1.3"))


def as_file(suffix):
    def saved(frame, folder):
        getattr(frame, f"to_{suffix}")(folder / f"a.{suffix}", index=False)
        return pf.read_cases(folder / f"a.{suffix}")

    return saved


FORMS = {
    "csv": as_file("csv"),
    "parquet": as_file("parquet"),
    "frame": lambda frame, _: frame,
    "indexed frame": lambda frame, _: frame.set_index(frame.columns[-1]),
    "row of a frame": lambda frame, _: frame.iloc[0, ::-1],
    "arrow": lambda frame, _: pa.Table.from_pandas(frame),
    "records": lambda frame, _: frame.to_records(index=False),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_kind_of_table_reads_its_headings_alike(form, tmp_path, capsys, recwarn):
    def answered(row):
        return pf.solve_many(FORMS[form](pd.DataFrame([row]), tmp_path), (9, 9)).cases

    for beta, field in [("β0", "B0_T"), ("β₀", "B0/T"), ("ß_0", "B₀ (tesla)")]:
        assert list(answered(EXAMPLE | {field: 2, beta: 0.5})) == [example(beta0=0.5, B0=2)]
    assert not capsys.readouterr().err
    assert not recwarn
    assert list(answered(EXAMPLE | {"A": 3.125, "Bt": 2})) == [example()]
    told = capsys.readouterr().err or str(recwarn[0].message)
    assert "were not used" in told
    assert "'A'" in told
    assert "'Bt'" in told
    assert all(warning.filename == __file__ for warning in recwarn)
    with pytest.raises(pf.InputError, match="aspect ratio"):
        answered({"A" if name == "a" else name: EXAMPLE[name] for name in EXAMPLE} | {"A": 1.2})


def test_dict_takes_greek_keys():
    assert list(pf.solve_many(EXAMPLE | {"β0": [0.5]}, (9, 9)).cases) == [example(beta0=0.5)]


def test_damaged_parquet_is_named_wherever_the_damage_lies(tmp_path):
    frame = pd.DataFrame(EXAMPLE | {"kappa": np.linspace(1, 2, 50)})
    whole, refused = frame.to_parquet(write_page_checksum=True), 0
    for at in range(4, len(whole), 97):
        try:
            cases = read(tmp_path, "a.parquet", whole[:at] + b"\xff" * 8 + whole[at + 8 :])
        except pf.InputError as error:
            refused += 1
            assert "a.parquet: " in str(error)  # noqa: PT017
        else:
            np.testing.assert_array_equal(cases.columns(EXAMPLE), frame)
    assert refused > 10
    with pytest.raises(pf.InputError, match=r"a\.parquet: it is damaged"):
        read(tmp_path, "a.parquet", whole[:-9])


def test_repeated_key_in_a_stored_file_is_refused(tmp_path):
    (tmp_path / "_manifest.json").write_text('{"kind": "dataset", "seed": 1, "seed": 2}')
    with pytest.raises(pf.InputError, match=r"_manifest\.json .* 'seed' is given 2 times"):
        pf.Dataset.open(tmp_path)
