"""Input past a stated limit is refused before it is read or allocated."""

import tracemalloc

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import psiforge as pf
from psiforge._base.storage.location import Location
from psiforge._src.factory.equilibrium.limits import EXAMPLE
from psiforge._src.factory.io.case_streams import CaseStream
from tests.helpers import example

HEADER, ROW = "R0,a,kappa,delta,Ip,n_p,m_p,n_f,m_f\n", "1.25,0.4,1.7,0.3,1500000,2,2,2,2\n"


def sparse(path, size, start=""):
    with path.open("w") as file:
        file.write(start)
        file.truncate(size)
    return path


def written(path, text):
    path.write_text(text)
    return path


def tall_parquet(path):
    part = pa.table({"R0": pa.nulls(1_000_000)})
    with pq.ParquetWriter(path, part.schema) as writer:
        for _ in range(101):
            writer.write_table(part)
    return path


HUGE = np.broadcast_to(1.0, 10**9)
REFUSALS = {
    "from 9 to 2,049": lambda _: pf.solve(example(), (101, 10**6)),
    "from 1 to 100,000,000": lambda at: pf.generate("iid", 10**12, out=at / "new"),
    "from 1 to 4,000,000": lambda at: pf.generate("iid", 10**8, out=at / "new", grid=(2049, 2049)),
    "take 16,794 GB": lambda _: pf.solve_many(EXAMPLE | {"R0": [1.25] * 10**6}, (2049, 2049)),
    "from 3 to 5,000": lambda _: pf.PointBoundary(HUGE[:5001], HUGE[:5001]),
    "R has 1,000,000,000 values": lambda _: pf.PointBoundary(HUGE, HUGE),
    "pprime has 1,000,000,000 values": lambda _: pf.TabulatedProfiles(HUGE, HUGE),
    "is 1,000 MB": lambda at: pf.read_cases(sparse(at / "a.csv", 5 * 10**9, HEADER)),
    "is 20 MB": lambda at: pf.read_cases(sparse(at / "a.json", 5 * 10**9)),
    r"a\.toml: it has 5,000": lambda at: pf.generate(sparse(at / "a.toml", 5 * 10**9), 1),
    "is 80 MB": lambda at: pf.read_geqdsk(sparse(at / "a.geqdsk", 5 * 10**9)),
    "99,999 x 99,999": lambda at: pf.read_geqdsk(written(at / "g", "EFIT 3 99999 99999\n1.0")),
    "100,000 characters": lambda at: pf.read_cases(written(at / "a.csv", "1," * 10**6)),
    "rows = 101000000": lambda at: pf.read_cases(tall_parquet(at / "a.parquet")),
    "nested too deeply": lambda at: pf.read_cases(written(at / "a.json", "[" * 10**6)),
    "Ip = inf": lambda _: example(Ip=10**400),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusal_names_the_limit_and_takes_little_memory(message, tmp_path):
    tracemalloc.start()
    try:
        with pytest.raises(pf.InputError, match=message):
            REFUSALS[message](tmp_path)
        assert tracemalloc.get_traced_memory()[1] < 500e6
    finally:
        tracemalloc.stop()


def test_long_table_is_checked_whole_and_then_given_in_parts(tmp_path, monkeypatch):
    monkeypatch.setattr("psiforge._src.factory.io.delimited.reading._PART_ROWS", 2)
    monkeypatch.setattr("psiforge._src.factory.io.case_files._PART_ROWS", 4)
    monkeypatch.setattr("psiforge._src.factory.io.case_streams._HELD_CASES", 4)
    rows = [ROW.replace("1.7", f"1.{n}") for n in range(10)]
    file = written(tmp_path / "a.csv", HEADER + "".join(rows))
    stream = CaseStream([Location.of(file)])
    assert (stream.length, [len(part) for part in stream.parts(5)]) == (10, [4, 4, 2])
    assert [case.boundary.kappa for case in pf.read_cases(file)] == [
        float(f"1.{n}") for n in range(10)
    ]
    written(file, HEADER + "".join(rows) + ROW.replace("1500000", "1.5"))
    with pytest.raises(pf.InputError, match=r"row 12: Ip = 1\.5 A .* 1\.5 MA is 1\.5e6"):
        pf.solve_file(file, tmp_path / "out.parquet")
    assert list(tmp_path.iterdir()) == [file]
