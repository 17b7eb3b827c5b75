"""Datasets of a user's own maps, of a user's table, and of several others together."""

import pickle
import shutil
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
from torch.utils.data import DataLoader

import psiforge as pf
from psiforge._src.factory.dataset.combined import open_datasets
from psiforge._src.factory.dataset.fields import regridded
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.problems import PROBLEMS
from psiforge._src.surrogates.evaluation.derived import derived_errors
from psiforge._src.surrogates.evaluation.metrics import relative_l2
from psiforge.cli.main import main
from tests.helpers import SMALL_GRID, distance
from tests.plasmas import single_null

CASES = Space.load("iid").draw(50, 21)
SPLITS = ("train", "validation", "test")
TILT = np.linspace(0.96, 1.04, SMALL_GRID[1])


def noisy(psi, share):
    noise = np.random.default_rng(0).normal(0, share, psi.shape)
    return psi + noise * psi.max((-2, -1), keepdims=True)


@pytest.fixture(scope="module")
def maps():
    return 1.03 * pf.solve_many(CASES, SMALL_GRID).psi


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """Three slices of each of four shots, named as EFIT names them."""
    folder, case = tmp_path_factory.mktemp("archive"), single_null()
    for n in range(12):
        eq = pf.solve(replace(case, Ip=(-1) ** n * case.Ip * (1 + n / 50)))
        (shot := folder / f"{150000 + n // 3}").mkdir(exist_ok=True)
        eq.write_geqdsk(shot / f"g{shot.name}.0{1000 + n}", grid=(65, 65))
    return folder


def rows_of(dataset):
    return pq.read_table(str(dataset)).sort_by("id").to_pydict()


def test_arrays_become_the_labels_of_their_own_cases(maps, tmp_path):
    vacuum = np.where(maps == 0, np.nan, maps)
    dataset = pf.Dataset.from_arrays(CASES, vacuum, tmp_path / "data")
    rows = rows_of(dataset)
    np.testing.assert_allclose(np.reshape(rows["psi"], maps.shape), maps, rtol=1e-6, atol=1e-12)
    np.testing.assert_array_equal(rows["kappa"], CASES.column("kappa"))
    assert rows["psi_axis"] == pytest.approx(1.03 * pf.solve_many(CASES).psi_axis, rel=2e-3)
    assert dataset.summary().splits == {"train": 40, "validation": 5, "test": 5}
    trained = CASES.column("kappa")[np.equal(rows["split"], "train")]
    assert dataset.extent["kappa"] == [trained.min(), trained.max()]
    assert pf.evaluate("wide", dataset).rel_l2.mean == pytest.approx(0.03 / 1.03, rel=0.05)


def test_same_arrays_find_their_dataset_and_others_are_refused_there(maps, tmp_path):
    first = pf.Dataset.from_arrays(CASES, maps, tmp_path)
    (tmp_path / "shard-000000.parquet").write_bytes(b"damaged")
    assert pf.Dataset.from_arrays(CASES, maps, tmp_path).damaged_shards() == []
    with pytest.raises(pf.InputError, match="holds work made with another"):
        pf.Dataset.from_arrays(CASES, 1.001 * maps, tmp_path)
    assert pf.Dataset.open(tmp_path) == first


@pytest.mark.parametrize("seed", range(3))
def test_no_shot_lies_in_two_splits(maps, seed):
    shots = np.random.default_rng(seed).integers(12, size=len(CASES))
    rows = rows_of(pf.Dataset.from_arrays(CASES, maps, shots=shots, seed=seed))
    assert rows["shot"] == [str(shot) for shot in shots]
    assert len(set(zip(rows["shot"], rows["split"], strict=True))) == len(set(shots))
    assert set(rows["split"]) == set(SPLITS)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (np.negative, r"psi\[7\] lacks the sign of Ip"),
        (lambda psi: psi + psi.max(), r"psi\[7\] is 5\d% of its peak next to the boundary"),
        (lambda psi: np.where(psi == psi.max(), np.nan, psi), r"psi\[7\] has a NaN"),
        (lambda psi: np.roll(psi, 12, 0), r"psi\[7\] is 0 in a part of its plasma"),
        (lambda psi: psi * TILT, r"psi\[7\] is up-down asymmetric by 0\.9\d%.*PointBoundary"),
        (lambda psi: noisy(psi * TILT, 0.005), r"psi\[7\] is up-down asymmetric"),
        (lambda psi: noisy(psi, 0.5), r"psi\[7\] jumps by over 10% of its peak"),
    ],
)
def test_map_in_another_convention_is_named_and_leaves_nothing(maps, spoil, message, tmp_path):
    spoilt = maps.copy()
    spoilt[7] = spoil(maps[7])
    with pytest.raises(pf.InputError, match=message):
        pf.Dataset.from_arrays(CASES, spoilt, tmp_path / "data")
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize("spoil", [lambda psi: noisy(psi, 0.03), lambda psi: psi.round(2)])
def test_noisy_and_rounded_maps_are_taken_and_scored_with_their_noise(maps, spoil):
    labels = np.where(maps, spoil(maps / 1.03), 0)
    score = pf.evaluate("wide", pf.Dataset.from_arrays(CASES, labels, splits={"test": 1}))
    assert score.rel_l2.mean == pytest.approx(relative_l2(maps / 1.03, labels).mean(), rel=0.05)


def test_noise_of_the_labels_does_not_pass_for_an_error_in_q(maps):
    problem, labels = PROBLEMS["imported-parametric"], noisy(maps[:10], 0.01).astype(np.float32)
    errors = derived_errors(pf.solve, problem, zip(CASES[:10], labels / 1.03, strict=True))
    assert errors["count"] == 10
    assert errors["q_95"].median < 0.02
    assert errors["li3"].median < 0.02


def test_flux_that_has_no_q_counts_as_an_error(maps):
    def failing(case):
        raise pf.InputError("The flux surfaces are not nested.")

    errors = derived_errors(failing, PROBLEMS["imported-parametric"], [(CASES[0], maps[0])])
    assert (errors["count"], errors["q_95"].max) == (1, 1)


def test_asymmetric_maps_keep_their_axis_in_a_boundary_of_points(maps):
    cases = [replace(c, boundary=pf.PointBoundary(*c.boundary.points())) for c in CASES[:3]]
    dataset = pf.Dataset.from_arrays(cases, psi := (maps[:3] * TILT).astype(np.float32))
    assert min(rows_of(dataset)["Z_axis"]) > 1e-3
    # A model of them must not vouch for such a map if it is asked with a symmetric boundary.
    for asked, is_doubted in ((cases, False), (CASES[:3], True)):
        estimates = np.zeros(3)
        dataset.problem.adapt(asked, *dataset.problem.table.encoding(asked), psi, estimates)
        assert (estimates > 5e-3).tolist() == [is_doubted] * 3


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"psi": np.ones((49, 33, 41))}, r"the shape \(50, nR, nZ\)"),
        ({"psi": np.ones((50, 3, 3))}, "grid size = 3"),
        ({"shots": [1, 2]}, "2 labels for 50 cases"),
        ({"splits": {"train": 0.5}}, "add up to 1"),
        ({"cases": [], "psi": np.ones((0, 9, 9))}, "no cases"),
    ],
)
def test_bad_arguments_are_named(maps, changes, message):
    with pytest.raises(pf.InputError, match=message):
        pf.Dataset.from_arrays(**{"cases": CASES, "psi": maps} | changes)


def test_archive_is_split_by_shot_and_bad_files_are_reported(archive, tmp_path, capsys):
    folder = shutil.copytree(archive, tmp_path / "archive")
    good = folder / "150000" / "g150000.01000"
    (folder / "g150009.01000").write_bytes(good.read_bytes()[:3000])
    shutil.copy(good, folder / "g150008.01000")
    shutil.copy(good, folder / "unnumbered")
    out = tmp_path / "data"
    assert main(["import", str(folder), "--split-by", "shot", "--out", str(out)]) == 0
    printed, dataset = capsys.readouterr(), pf.Dataset.open(out)
    assert "Files skipped: 3" in printed.out
    for reason in ("the file ends in", "the same equilibrium as", "has a shot number"):
        assert sum(reason in each["reason"] for each in dataset.summary().skipped) == 1
        assert reason in printed.err
    rows = rows_of(dataset)
    assert len(set(zip(rows["shot"], rows["split"], strict=True))) == len(set(rows["shot"]))
    for file, psi, Ip in zip(rows["file"], rows["psi"], rows["Ip"], strict=True):
        case = pf.read_geqdsk(file).case
        assert Ip == case.Ip
        assert distance(np.reshape(psi, dataset.grid), pf.solve(case).psi) < 2e-3


def test_archive_with_no_good_file_is_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("shot list")
    with pytest.raises(pf.InputError, match=r"No file could be imported.*notes\.txt"):
        pf.import_dataset([tmp_path / "notes.txt", tmp_path / "typo"], tmp_path / "data")
    assert not (tmp_path / "data").exists()


def test_real_files_are_imported_with_their_own_maps(real_files):
    dataset = pf.import_dataset(real_files.values(), grid=(65, 65))
    assert dataset.summary().skipped == []
    assert pf.evaluate("any-shape", dataset, "train").rel_l2.median < 5e-3


def test_table_is_solved_on_ray_with_its_rows_as_ids(cluster, tmp_path):
    cases = CASES[np.argsort(CASES.column("kappa"))]
    names = "R0,a,kappa,delta,Ip,n_p,m_p,n_f,m_f"
    np.savetxt(tmp_path / "scan.csv", cases.values[:, :9], delimiter=",", header=names, comments="")
    options = ["--cases", str(tmp_path / "scan.csv"), "--grid", "33x41"]
    assert main(["generate", *options, "--out", str(tmp_path / "data")]) == 0
    rows = rows_of(dataset := pf.Dataset.open(tmp_path / "data"))
    assert rows["kappa"] == pytest.approx(cases.column("kappa"))
    assert (
        distance(np.reshape(rows["psi"], (-1, 33, 41)), pf.solve_many(cases, (33, 41)).psi) < 1e-3
    )
    assert 0 < rows["split"][:25].count("test") < 10  # a sorted table is shuffled
    assert dataset.problem.name == "parametric"
    assert main(["generate", "iid", *options]) == 2


@pytest.mark.parametrize("grid", [(101, 161), (40, 30)])
def test_regridded_field_is_the_solvers_on_that_grid(grid):
    given, right = (pf.solve_many(CASES[:10], each, 1e-5).psi for each in ((65, 81), grid))
    assert distance(regridded(CASES[:10], given, grid), right) < 1e-4


def test_combined_data_keep_their_splits_and_take_the_widest_form(maps, archive):
    own, files = pf.Dataset.from_arrays(CASES, maps), pf.import_dataset(archive, grid=(65, 65))
    both = open_datasets([own, str(files), own])
    assert (both.grid, both.problem.name) == (SMALL_GRID, "imported-shapes")
    scores = [pf.evaluate("any-shape", data) for data in (own, files, [own, files])]
    assert scores[2].count == scores[0].count + scores[1].count
    total = sum(score.count * score.rel_l2.mean for score in scores[:2])
    assert scores[2].count * scores[2].rel_l2.mean == pytest.approx(total, rel=0.02)
    with pytest.raises(pf.InputError, match="takes only parametric cases"):
        pf.evaluate("wide", [own, files])


def test_data_loader_gives_each_case_once_with_its_field(maps):
    dataset = pf.Dataset.from_arrays(CASES, maps)
    place = {np.float32(R0): n for n, R0 in enumerate(CASES.column("R0"))}
    train = dataset.split("train")
    copy = pickle.loads(pickle.dumps(train))  # as a worker gets it
    for source, count in ((dataset, 50), (train, 40), (copy, 40)):
        seen = set()
        for inputs, psi in DataLoader(source, batch_size=16, shuffle=True):
            seen.update(places := [place[R0] for R0 in inputs[:, 0].numpy()])
            np.testing.assert_allclose(psi, maps[places], rtol=1e-6)
        assert len(seen) == count
