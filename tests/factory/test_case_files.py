import json

import numpy as np
import pandas as pd
import pytest

import psiforge as pf
from factory.equilibrium.limits import EXAMPLE
from tests.helpers import ROOT, example

HEADER, ROW = "R0,a,kappa,delta,Ip,n_p,m_p,n_f,m_f", "1.25,0.4,1.7,0.3,1500000,2,2,2,2"
CLEAN = f"{HEADER}\n{ROW}\n"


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
        ("a.xlsx", "", "must end in"),
    ],
)
def test_bad_files_name_the_cause(tmp_path, name, text, message):
    with pytest.raises(pf.InputError, match=message):
        read(tmp_path, name, text)
