import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import psiforge as pf
from psiforge._base.storage.folders import claimed
from psiforge._base.storage.location import Location
from psiforge._src.factory.dataset.config import DatasetConfig
from psiforge._src.factory.dataset.shard import write_shard
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.equilibrium.limits import PARAMETERS
from psiforge._src.factory.solver.settings import LABEL_TOLERANCE, Settings
from tests.helpers import SMALL_GRID

UNGUARDED = """
from psiforge._base.storage.location import Location
from psiforge._src.factory.dataset.config import DatasetConfig
from psiforge._src.factory.dataset.generate import generate_dataset
from psiforge._src.factory.dataset.space import Space

generate_dataset(DatasetConfig.of(Space.load("iid"), 10, 0), Location.of("data"), without_ray=True)
"""


@pytest.fixture
def copy(dataset, tmp_path):
    return shutil.copytree(dataset.folder.path, tmp_path / "copy")


def generate_again(folder, **changes):
    return pf.generate(
        "iid", **{"count": 5000, "seed": 3, "out": folder, "grid": SMALL_GRID} | changes
    )


def test_plain_pyarrow_reads_rows_that_the_solver_reproduces(dataset):
    rows = pq.read_table(dataset.folder.path).to_pandas()
    assert rows.id.tolist() == list(range(5000))
    assert rows.split.value_counts().to_dict() == {"train": 3000, "validation": 1000, "test": 1000}
    assert set(rows.status) == {"ok"}
    row = rows.iloc[4500]
    eq = pf.solve(pf.Case.parametric(**row[list(PARAMETERS)]), SMALL_GRID, LABEL_TOLERANCE)
    np.testing.assert_allclose(row.psi.reshape(SMALL_GRID), eq.psi, rtol=1e-6)
    assert (row.psi_axis, row.R_axis, row.error_estimate) == pytest.approx(
        (eq.psi_axis, eq.R_axis, eq.error_estimate)
    )
    assert dataset.hash in (dataset.folder / "_README.md").read_bytes().decode()


def test_reader_gives_one_split(dataset):
    rows = pq.read_table(dataset.folder.path, filters=[("split", "=", "validation")])
    cases, fields = zip(*dataset.read("validation"), strict=True)
    np.testing.assert_array_equal(np.concatenate([part.column("R0") for part in cases]), rows["R0"])
    np.testing.assert_array_equal(fields[-1][-1].ravel(), rows["psi"][-1].values)


def test_failed_case_has_a_status_and_no_field(cluster, tmp_path):
    (tmp_path / "hard.toml").write_text(
        'base = "iid"\nn_p = [1, 2]\nn_f = 1\nm_p = 30\nm_f = 30\nbeta0 = 1\nsplits.test = 1'
    )
    made = pf.generate(tmp_path / "hard.toml", 4, out=tmp_path / "hard", grid=SMALL_GRID)
    rows = pq.read_table(tmp_path / "hard").to_pandas()
    assert (rows.status != "ok").tolist() == rows.psi.isna().tolist() == (rows.n_p == 1).tolist()
    assert [(len(cases), len(psi)) for cases, psi in made.read("test")] == [(2, 2)]


def test_interrupted_dataset_gets_only_its_missing_shards(dataset, tmp_path):
    plan = DatasetConfig(Space.load("iid"), 5000, 3, Settings(SMALL_GRID, LABEL_TOLERANCE))
    with claimed(Location.of(tmp_path), plan.to_dict()):
        done = tmp_path / write_shard(plan, Location.of(tmp_path), 1)["file"]
    (tmp_path / ".partial-left-by-a-kill").write_text("PAR1")
    before = done.stat()
    with pytest.raises(pf.InputError, match="not a whole dataset"):
        pf.Dataset.open(tmp_path)
    assert generate_again(tmp_path).hash == dataset.hash
    assert done.stat().st_ino == before.st_ino
    assert Location.of(tmp_path).names() == dataset.folder.names()


@pytest.mark.parametrize("damage", ["truncated", "altered", "missing"])
def test_damaged_shard_is_named_never_trained_on_and_alone_repaired(dataset, copy, damage, capsys):
    shard, other = (copy / f"shard-00000{n}.parquet" for n in (0, 1))
    content, before = shard.read_bytes(), other.stat().st_ino
    shard.write_bytes(content[:-1] if damage == "truncated" else content.replace(b"A", b"B", 1))
    if damage == "missing":
        shard.unlink()
    named = r"shard-000000\.parquet is missing or altered"
    with pytest.raises(pf.InputError, match=named):
        next(pf.Dataset.open(copy).read("train"))
    with pytest.raises(pf.InputError, match=named):
        pf.train("spectral", copy, copy.with_name("model"), workers=1)
    assert not list(copy.parent.glob("model/**/*.safetensors"))
    assert generate_again(copy).hash == dataset.hash
    assert "Repairing 1 of the 2 shards: shard-000000.parquet" in capsys.readouterr().err
    assert (shard.read_bytes(), other.stat().st_ino) == (content, before)


def test_other_settings_are_refused_and_change_nothing(copy):
    before = {path: path.stat().st_mtime_ns for path in copy.iterdir()}
    with pytest.raises(pf.InputError, match="seed = 3, not 4"):
        generate_again(copy, seed=4)
    assert before == {path: path.stat().st_mtime_ns for path in copy.iterdir()}


def test_uri_names_the_same_dataset(dataset):
    assert pf.Dataset.open(Path(dataset.folder.path).as_uri()).hash == dataset.hash


def test_workers_load_the_compiled_solver_from_disk(dataset):
    import ray

    @ray.remote(max_calls=1)
    def compilations():
        from psiforge._src.factory.solver.refinement import solve_all
        from psiforge._src.factory.solver.solve import compile_kernels

        compile_kernels()
        return len(solve_all.stats.cache_hits), len(solve_all.stats.cache_misses)

    assert ray.get(compilations.remote()) == (1, 0)


def test_script_without_a_main_guard_is_told_to_add_one(tmp_path):
    (tmp_path / "script.py").write_text(UNGUARDED)
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=200
    )
    assert 'under `if __name__ == "__main__":`' in done.stderr.splitlines()[-1]
