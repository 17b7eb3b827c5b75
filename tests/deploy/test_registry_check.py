"""What would stop a registration is found before the training, and told without any secret."""

import shlex
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest
from mlflow.experiments import commands

import psiforge as pf
from psiforge._base.processes.servers import Server, free_port, running
from psiforge._base.storage.uri_secrets import public_part, without_secrets_of
from psiforge._src.deploy.registry.permissions import check_registration
from psiforge._src.surrogates.tracking import runs
from psiforge.cli.main import main
from tests.helpers import ROOT

DATA = ROOT / "tests" / "stored" / "v1" / "dataset"
SECRET = "hush-hush-hush"


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")


@pytest.fixture
def deleted(monkeypatch, request):
    """An experiment, named by the variable, that has been deleted."""
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", name := f"Ada's {request.node.name}")
    client = runs.connect()
    client.delete_experiment(runs.experiment(client))
    return name


@pytest.mark.parametrize("command", ["train", "run", "tune"])
def test_deleted_experiment_is_found_before_any_work(command, deleted, tmp_path):
    out = tmp_path / "out"
    calls = {
        "train": lambda: pf.train("spectral", DATA, out),
        "run": lambda: pf.run(out=out),
        "tune": lambda: pf.tune("quick", out),
    }
    with pytest.raises(pf.InputError, match=r"has deleted .* Set MLFLOW_EXPERIMENT_NAME"):
        calls[command]()
    assert not out.exists()


def test_each_remedy_for_a_deleted_experiment_works(deleted, monkeypatch):
    with pytest.raises(pf.InputError) as error:
        check_registration([])
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_EXPERIMENT_NAME", "a new name")
        run_id, client = runs.log_report("report", {}, {}, {}, None), runs.connect()
    assert client.get_experiment(client.get_run(run_id).info.experiment_id).name == "a new name"

    setting, _, _, *arguments = shlex.split(str(error.value).partition("restore it with:")[2])
    monkeypatch.setenv(*setting.split("=", 1))
    commands(arguments, standalone_mode=False)
    check_registration([])


def test_another_users_experiment_and_model_are_named_with_the_remedy(tmp_path, monkeypatch):
    """On MLflow's own server with accounts, where each user may read what the others make."""
    port = free_port()
    code = f"""
from mlflow.server import auth
app = auth.create_app()
for user in ("ada", "bob"):
    auth.store.create_user(user, {SECRET!r})
app.run("127.0.0.1", {port})
"""
    (tmp_path / "auth.ini").write_text(
        f"[mlflow]\ndefault_permission = READ\ndatabase_uri = sqlite:///{tmp_path}/users.db\n"
        f"admin_username = admin\nadmin_password = {SECRET}\nauth_cache_ttl_seconds = 600\n"
    )
    runs.connect()
    shutil.copy(runs.tracking_database(), tmp_path / "server.db")  # quicker than making one
    settings = {
        "MLFLOW_AUTH_CONFIG_PATH": str(tmp_path / "auth.ini"),
        "MLFLOW_FLASK_SERVER_SECRET_KEY": SECRET,
        "_MLFLOW_SERVER_FILE_STORE": f"sqlite:///{tmp_path}/server.db",
        "_MLFLOW_SERVER_ARTIFACT_ROOT": "mlflow-artifacts:/",
        "_MLFLOW_SERVER_ARTIFACT_DESTINATION": str(tmp_path / "artifacts"),
        "_MLFLOW_SERVER_SERVE_ARTIFACTS": "true",
    }

    def act_as(user, experiment, password=SECRET):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://{user}:{password}@127.0.0.1:{port}")
        monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", experiment)

    with running(Server([sys.executable, "-c", code], tmp_path / "log", "Running on", settings)):
        act_as("ada", "hers")
        check_registration(["cnn"])
        runs.connect().create_registered_model("ada.Net")
        check_registration(["ada.Net"])

        act_as("bob", "hers")
        foreign = r"at http://127.* write to the experiment 'hers'\. Set MLFLOW_EXPERIMENT_NAME"
        with pytest.raises(pf.InputError, match=foreign):
            check_registration([])
        with pytest.raises(pf.InputError, match=f"{foreign}.* Nothing in report is lost"):
            runs.log_report("report", {}, {}, {}, "report")

        act_as("bob", "his")
        with pytest.raises(pf.InputError, match=r"registered model ada\.Net\. Ask its owner"):
            check_registration(["ada.Net"])
        check_registration(["bob.Net"])
        runs.log_report("report", {}, {}, {"page.html": b"page"}, None)

        act_as("bob", "his", "wrong-password")
        with pytest.raises(OSError, match="MLFLOW_TRACKING_PASSWORD") as error:
            check_registration([])
    assert "wrong-password" not in str(error.value)
    stored = [tmp_path / "server.db", *tmp_path.glob("artifacts/**/page.html")]
    assert [SECRET.encode() in file.read_bytes() for file in stored] == [False, False]


@pytest.fixture
def absent_s3(monkeypatch):
    """boto3 looks for S3 at a closed port on loopback, with these keys, and asks nowhere else."""
    settings = {
        "MLFLOW_S3_ENDPOINT_URL": f"http://127.0.0.1:{free_port()}",
        "AWS_ACCESS_KEY_ID": "key",
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_MAX_ATTEMPTS": "1",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)


@pytest.mark.parametrize(
    ("location", "cause"),
    [
        ("s3://bucket/runs", "belong in s3://bucket/runs.* Could not connect"),
        ("sftp://127.0.0.1:1/runs", "needs a package .*paramiko"),
        (f"{__file__}/runs", "belong in .* Not a directory"),
    ],
)
def test_store_of_artifacts_that_cannot_be_used_is_found(absent_s3, monkeypatch, location, cause):
    monkeypatch.setitem(sys.modules, "paramiko", None)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", location)
    runs.connect().create_experiment(location, location)
    with pytest.raises((OSError, pf.InputError), match=cause):
        check_registration([])


@pytest.mark.parametrize(
    "uri",
    [
        "http://127.0.0.1:{port}/?token=SECRET#/models",
        "http://127.0.0.1:{port}?access_token=SECRET@SECRET",
        "http://me:SECRET@127.0.0.1:{port}",
        "http://me:SECRET SECRET@127.0.0.1:{port}",
        "http://me:SECRET/SECRET@SECRET@127.0.0.1:{port}",
        "http://me:SECRET#SECRET@127.0.0.1:{port}",
        "http://SECRET@127.0.0.1:{port}",
        "postgresql://me:SECRET@127.0.0.1:{port}/runs",
        "postgresql://me:SECRET@SECRET:SECRET@127.0.0.1/runs",
        "postgresql+odd://127.0.0.1:{port}/runs?password=SECRET",
        "odd://127.0.0.1:{port}/runs?token=SECRET",
    ],
)
def test_secret_in_the_tracking_uri_is_never_shown(uri, monkeypatch, tmp_path, capsys, caplog):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    monkeypatch.setattr("mlflow.store.db.utils.MAX_RETRY_COUNT", 2)
    monkeypatch.setenv(
        "MLFLOW_TRACKING_URI", uri.format(port=free_port()).replace("SECRET", SECRET)
    )
    assert main(["evaluate", "models:/spectral@champion", "--data", str(DATA)]) in (1, 2)
    shown = capsys.readouterr().err
    assert "MLflow" in shown
    assert SECRET not in shown + caplog.text


def test_database_that_takes_no_writes_is_one_line(tmp_path, monkeypatch, capsys):
    runs.experiment(runs.connect())
    shutil.copy(runs.tracking_database(), tmp_path / "full.db")
    with closing(sqlite3.connect(tmp_path / "full.db")) as database:
        database.executescript(
            "DELETE FROM experiment_tags; "
            "CREATE TRIGGER fail BEFORE INSERT ON experiment_tags BEGIN SELECT * FROM absent; END"
        )
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/full.db")
    assert main(["train", "spectral", "--data", str(DATA), "--out", str(tmp_path / "out")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"psiforge: MLflow at sqlite:///{tmp_path}/full.db failed")


def test_secret_is_hidden_in_any_spelling_and_the_rest_is_kept():
    uri = "postgresql://ada:a%2Fb%20c@host:5432/runs?sslmode=require&sslpassword=d+e"
    assert public_part(uri) == "postgresql://host:5432/runs"
    text = without_secrets_of(uri, "a/b c, a%2Fb+c and d+e fail; require")
    assert text == "***, *** and *** fail; require"
    assert public_part("sqlite:////home/a@b/mlflow.db") == "sqlite:////home/a@b/mlflow.db"
