"""Studies as they are written, and refused."""

import pytest

import psiforge as pf
from psiforge._src.tune.placement import TrialResources
from psiforge._src.tune.rounds import round_lengths
from psiforge._src.tune.study import PRESETS, Study
from psiforge.cli.main import main
from tests.helpers import ROOT

OWN = dict.fromkeys(("cnn", "fno", "transformer", "spectral"), 100_000)


def loaded(tmp_path, text):
    (tmp_path / "mine.toml").write_text(text)
    return Study.load(tmp_path / "mine.toml")


@pytest.mark.parametrize("source", [*PRESETS, ROOT / "examples" / "study.toml"])
def test_every_point_has_the_same_budget(source):
    study = Study.load(source)
    points = [point for curve in study.curves(OWN).values() for point in curve]
    for point in points:
        first_round = round_lengths(study.epochs_at(point), study.rounds)[0]
        assert point.cases * first_round == pytest.approx(study.samples, rel=1e-3)


def test_scaling_presets_span_the_papers_figure():
    data, model = Study.load("data-scaling"), Study.load("model-scaling")
    assert model.architectures == list(OWN)
    assert (data.cases[0], data.cases[-1], data.seeds) == (64, 60_000, 3)
    assert (model.parameters[0], model.parameters[-1], model.most_cases) == (1e4, 1e6, 60_000)


def test_point_on_both_curves_is_one_point():
    curves = Study.load("quick", seeds=2).curves(OWN)
    shared = {point.name for point in set(curves["cases"]) & set(curves["parameters"])}
    assert shared == {f"{a}-6k-cases{s}" for a in ("cnn", "spectral") for s in ("", "-seed1")}


def test_base_is_changed_key_by_key(tmp_path):
    text = '\ufeffbase = "search"\r\nsamples = 6e5\r\n[ranges]\r\nbatch_size = 256\r\n'
    study = loaded(tmp_path, text)
    assert (study.samples, study.ranges["batch_size"]) == (600_000, [256, 256])
    assert study.ranges["parameters"] == Study.load("search").ranges["parameters"]


def test_paths_start_at_the_file(tmp_path):
    (tmp_path / "tall.toml").write_text('base = "iid"\nkappa = [2, 3]')
    data = 'data = {space = "tall.toml", grid = [33, 41]}\nood = {count = 100}'
    study = loaded(tmp_path, f'architectures = "cnn"\n{data}')
    assert study.data.cases.ranges["kappa"].high == 3
    assert study.ood.grid == (33, 41)


@pytest.mark.parametrize(
    ("lines", "count"),
    [
        ("", 1_000),
        ("data = {seed = 5, grid = [33, 41]}", 1_000),
        ("data = {space = 'exl50u'}", None),
        ("data = {space = 'shapes'}", None),
        ("data = {space = 'exl50u'}\nood = {seed = 2}", 1_000),
        ("data = {space = 'shapes'}\nood = {space = 'shapes', count = 500}", 500),
    ],
)
def test_only_the_papers_space_gets_an_ood_set_unasked(lines, count, tmp_path):
    study = loaded(tmp_path, f'base = "quick"\n{lines}')
    assert (study.ood and study.ood.plan["count"]) == count


def test_preset_on_imported_maps_has_no_ood_set():
    data = pf.Dataset.open(ROOT / "tests" / "stored" / "v2" / "dataset")
    assert Study.load("search", data=data).ood is None


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("trails = 3", "Unknown key 'trails'. Did you mean 'trials'"),
        ("ranges = {lr = 0.1}", "Unknown key 'lr'"),
        ("data = {cuont = 5}", "Did you mean 'count'"),
        ("cases = []", r"cases = \[\] is empty"),
        ("ranges = {learning_rate = [0.1, 0.01]}", "is empty. Put the lower end first"),
        ("ranges = {encoding = []}", "is empty"),
        ("ranges = {batch_size = [16, 32, 64]}", r"or a range \[low, high\]"),
        ("ranges = {learning_rate = [0, 1]}", "must be above 0"),
        ("ranges = {optimiser = 'sgd'}", "must be one of: soap, adam"),
        ("ranges = {parameters = [1e4, 1e5]}", 'Only kind = "search"'),
        ("ranges = 3", "ranges = 3 must be a table"),
        ("data = 3", "data = 3 must be a dataset's folder, or a table"),
        ("data = {count = 0}", "data.count = 0 must be a whole number from 1 to"),
        ("kind = 'serach'", "kind = 'serach' must be 'scaling' or 'search'"),
        ("seeds = true", "seeds = True must be a whole number from 1 to 100"),
        ("ood = {space = 'shapes'}", "Give two of a kind"),
        ("kind = 'search'", "A search takes one number of cases"),
        ("cases = [1000, 7000]", "7,000 is more than the 6,000 training cases"),
        ("cases = ['many']", "must be a whole number"),
        ("samples = 100", "from 6,000 to"),
        ("rounds = 0", "rounds = 0 must be a whole number from 1 to 16"),
        ("rounds = 16", "could take 3,145,680 epochs of 1,500 cases"),
        ("fixed_parameters = 100", "can't come within 15% of 100 parameters"),
        ("trials = 5000", "a study takes up to 10,000"),
        ("data = 'absent'", "There is no dataset folder"),
        ("data = {space = 'ood'}", "has no train cases"),
        ("ood = {grid = [33, 41]}", "Give them the same"),
        ("ood = {space = 'wide'}", "data has only beta0 = 0.8"),
        ("architectures = ['unet']", "must be one of"),
        ("architectures = [{name = 'cnn'}]", "must be one of"),
        ("data = {tolerance = 0}", "between 0 and 1"),
        ("gpus = 1.5", "a share of one GPU"),
        ("gpus = 0.5\nworkers = 2", "does not fit workers = 2"),
        ("cases = [1", "mine.toml: Unclosed array"),
    ],
)
def test_bad_study_is_refused_before_anything_starts(line, message, tmp_path, monkeypatch):
    monkeypatch.setenv("PSIFORGE_HOME", str(tmp_path / "home"))
    (tmp_path / "mine.toml").write_text(f'base = "quick"\n{line}')
    with pytest.raises(pf.InputError, match=message):
        pf.tune(tmp_path / "mine.toml")
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize("option", ["--gpus=64", "--workers=64"])
def test_more_than_the_cluster_has_is_refused(option, cluster, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PSIFORGE_HOME", str(tmp_path / "home"))
    assert main(["tune", "quick", option]) == 2
    assert "that Ray has. Ask for fewer." in capsys.readouterr().err
    assert not {"studies", "datasets"} & {each.name for each in tmp_path.glob("home/*")}


@pytest.mark.parametrize(
    ("workers", "gpus", "cluster_has", "expected"),
    [
        (None, None, (2, 0), (1, 0, 2)),
        (2, None, (2, 0), (2, 0, 1)),
        (None, None, (16, 4), (1, 1, 4)),
        (None, 0, (16, 4), (1, 0, 16)),
        (None, 0.4, (16, 3), (1, 0.4, 6)),
        (None, 0.1, (2, 1), (1, 0.1, 2)),
        (None, 4, (2, 8), (4, 4, 2)),
    ],
)
def test_trials_at_once_fit_the_cluster(workers, gpus, cluster_has, expected):
    placement = TrialResources(workers, gpus).placed(*cluster_has)
    assert (placement.workers, placement.gpus, placement.slots(*cluster_has)) == expected


def test_ray_client_address_is_refused_before_any_connection(tmp_path, monkeypatch):
    monkeypatch.setenv("PSIFORGE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("RAY_ADDRESS", "ray://127.0.0.1:10001")
    monkeypatch.setattr("ray.is_initialized", lambda: False)
    monkeypatch.setattr("ray.init", lambda **_: pytest.fail("it connected"))
    with pytest.raises(pf.InputError, match="ray job submit"):
        pf.tune("quick")
    assert not (tmp_path / "home").exists()
