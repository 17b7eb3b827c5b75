"""The registry as others meet it: in a browser, and through MLflow's own server."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from urllib.parse import parse_qs, urlsplit

import numpy as np
import psutil
import pytest
from mlflow import MlflowClient
from playwright.sync_api import expect
from requests import Session
from werkzeug import Client, Response

import psiforge as pf
from psiforge._base.processes.servers import Server, free_port, running
from psiforge._base.storage.workspace import tracking_uri
from psiforge._src.deploy.registry.pages import describe_dataset
from psiforge._src.factory.equilibrium.limits import EXAMPLE
from psiforge._src.surrogates.reports.formatting import percent
from psiforge.dashboards.token_check import TokenCheck

# For each dashboard, requests that read, and that would delete if they were let through.
REQUESTS = {
    "mlflow": [
        ("GET", "/health"),
        ("GET", "/api/2.0/mlflow/registered-models/search"),
        ("GET", "/model-versions/get-artifact?name=spectral&version=1&path=card.json"),
        ("DELETE", "/api/2.0/mlflow/registered-models/delete"),
    ],
    "optuna": [("GET", "/api/studies"), ("GET", "/static/bundle.js"), ("DELETE", "/api/studies/1")],
    "tensorboard": [("GET", "/data/runs"), ("GET", "/data/environment")],
}


@pytest.fixture(scope="module")
def http():
    with Session() as session:
        session.trust_env = False  # no proxy
        yield session


@pytest.fixture(scope="module")
def served(trained):
    """The addresses that the command prints, and its processes."""
    command = [sys.executable, "-m", "psiforge", "ui", "--json", f"--port={free_port()}"]
    with psutil.Popen(command, stdout=subprocess.PIPE) as ui:
        try:
            addresses = json.loads(ui.stdout.readline())
            family = [ui, *ui.children(recursive=True)]
            yield addresses, family
        finally:
            ui.send_signal(signal.SIGTERM)
        assert ui.wait(30) == 0
    assert not psutil.wait_procs(family, timeout=5)[1]


def token_in(address):
    return parse_qs(urlsplit(address).query)["token"][0]


def test_version_page_shows_what_a_model_is_and_where_it_came_from(
    served, trained, dataset, browser
):
    pf.deploy(trained["uri"], "torchscript")
    browse(browser, served[0], trained, dataset)


@pytest.mark.parametrize("name", REQUESTS)
def test_every_page_and_api_needs_the_token(served, http, name):
    address = served[0][name]
    origin, bearer = f"http://{urlsplit(address).netloc}", f"Bearer {token_in(address)}"
    assert http.get(address).status_code == 200
    for method, path in [("GET", "/"), *REQUESTS[name]]:
        refused = http.request(method, origin + path, json={"name": "spectral"})
        assert (refused.status_code, "psiforge ui" in refused.text) == (401, True)
        if method == "GET":
            assert http.get(origin + path, headers={"Authorization": bearer}).status_code == 200


def test_no_other_port_is_open_and_the_token_is_in_no_command_or_file(served, http, workspace):
    addresses, family = served
    listening = [c for p in family for c in p.net_connections("all") if c.status == "LISTEN"]
    ports = {("127.0.0.1", urlsplit(addresses[name]).port) for name in REQUESTS}
    assert {tuple(each.laddr) for each in listening} == ports
    assert not [each for p in family for each in p.net_connections("unix") if each.laddr]
    for name in REQUESTS:
        http.get(addresses[name])
    token = token_in(addresses["mlflow"])
    assert not any(token in " ".join(each.cmdline()) for each in family)
    files = [file for file in workspace.rglob("*") if file.is_file()]
    assert not [file for file in files if token.encode() in file.read_bytes()]


def test_browser_keeps_the_token_in_a_cookie_that_serves_only_our_own_pages():
    browser = Client(TokenCheck(Response("inside"), "right", "name"))
    for wrong in ("", "righ", "right2", "ü"):
        assert browser.get("/", query_string={"token": wrong}).status_code == 401
        assert browser.get("/", headers={"Authorization": f"Bearer {wrong}"}).status_code == 401
        browser.set_cookie("name", wrong)
        assert browser.get("/").status_code == 401
    welcome = browser.get("/page?a=1&token=right", headers={"Accept": "text/html"})
    assert welcome.location == "http://localhost/page?a=1"
    assert browser.get_cookie("name").http_only
    assert browser.post("/", headers={"Origin": "http://localhost"}).text == "inside"
    assert browser.post("/", headers={"Origin": "http://localhost:81"}).status_code == 401


def browse(browser, addresses, trained, dataset):
    context, requested = browser.new_context(viewport={"width": 1400, "height": 2200}), []
    page = context.new_page()
    expect.set_options(timeout=30_000)
    origin = addresses["mlflow"].partition("?")[0]

    def keep_local(route):
        requested.append(route.request.url)
        route.continue_() if route.request.url.startswith(origin) else route.abort()

    context.route("**/*", keep_local)
    page.goto(addresses["mlflow"])
    page.get_by_role("dialog").get_by_role("button", name="Close").click()  # MLflow's own welcome
    number, error = trained.uri.rpartition("/")[2], percent(trained.scores["test"].rel_l2.mean, 2)
    name = page.get_by_role("link", name="spectral", exact=True)
    expect(page.get_by_role("row").filter(has=name)).to_contain_text("% on iid")
    name.click()
    version = page.get_by_role("link", name=f"Version {number}", exact=True)
    for text in (f"{error} on iid", "cases: 3,000"):
        expect(page.get_by_role("row").filter(has=version)).to_contain_text(text)
    version.click()
    for text in (
        f"{trained['parameter_count']:,} parameters",
        f"{trained['scores']['test']['rel_l2']['mean']:.4%}",
        f'pf.load("{trained.uri}")',
        "trained on 3,000 cases",
        "MAE in Wb/rad, validation",
        "torchscript.latency_us",
        "champion",
        "Inputs (1)",
        "Outputs (2)",
    ):
        expect(page.get_by_text(text).first).to_be_visible()
    for picture in (page.locator("img[src*=flux]"), page.locator("img[src*=loss]")):
        expect(picture).to_be_visible()
        expect(picture).not_to_have_js_property("naturalWidth", 0)
    script = page.get_by_role("link", name="model.pt").evaluate("link => link.href")
    assert context.request.get(script).body().startswith(b"PK")
    links = {"this dataset": dataset.hash, "this run": trained.run_id, "loss curves": "train_loss"}
    for link, text in links.items():
        target = page.get_by_role("link", name=link).evaluate("link => link.href")
        other = context.new_page()
        other.goto(target)
        expect(other.get_by_text(text).first).to_be_visible()
        other.close()
    # The printed address leads to the runs, and so does the experiment's own.
    for address in (addresses["runs"], f"{origin}#/experiments/1"):
        other = context.new_page()
        other.goto(address)
        expect(other.get_by_text(f"v{number} spectral", exact=True).first).to_be_visible()
        other.close()
    assert all(url.startswith(origin) for url in requested)
    assert "token" not in page.url


def test_folder_name_stays_text(model):
    page = describe_dataset(model.card, ["/data/![x](//host/a) <b>\n# title"])
    assert not any(markup in page for markup in ("![", "<b>", "\n# title"))


def test_users_server_is_named_without_its_secrets(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://ada:secret@127.0.0.1:1/?token=secret")
    with pf.ui() as pages:
        assert len(pages.servers) == 2
    for name, page in (("mlflow", "models"), ("runs", "experiments")):
        assert pages.addresses[name] == f"http://127.0.0.1:1/#/{page}?workflowType=machine_learning"


def test_empty_workspace_is_named_and_served(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("PSIFORGE_HOME", str(tmp_path / "a%20b?c#d" / "new"))
    with pf.ui(port := free_port()) as pages:
        monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", pages.token)
        assert MlflowClient(f"http://127.0.0.1:{port}").search_registered_models() == []
        with pytest.raises(pf.InputError, match="already in use"), pf.ui(port):
            pass
    assert "new has no models yet" in capsys.readouterr().err
    assert not pages.servers[0].is_running()
    assert [path.name for path in tmp_path.iterdir()] == ["a%20b?c#d"]
    assert {path.name for path in tmp_path.glob("*/new/*.db")} == {"mlflow.db", "optuna.db"}


def test_mlflow_serves_a_version_on_a_private_socket_and_no_port(trained, model, tmp_path):
    if not shutil.which("curl"):
        pytest.skip("no curl on PATH")
    rows = [list(EXAMPLE.values()), list((EXAMPLE | {"kappa": 3}).values())]
    command = [sys.executable, "-m", "mlflow", "models", "serve", "--env-manager=local"]
    command += ["--model-uri=models:/spectral@champion"]
    path = f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as private:
        socket = f"{private}/model"
        environment = {"MLFLOW_TRACKING_URI": tracking_uri(), "PATH": path, "UVICORN_UDS": socket}
        server = Server(command, tmp_path / "serve.log", "Uvicorn running", environment)
        with running(server) as (process,):
            assert not [c for p in process.children(recursive=True) for c in p.net_connections()]
            request = ["curl", "--noproxy", "*", "--unix-socket", socket, "localhost/invocations"]
            request += ["-H", "Content-Type: application/json"]
            request += ["-d", json.dumps({"inputs": {"parameters": rows}})]
            answer = json.loads(subprocess.check_output(request))["predictions"]
    assert answer["in_range"] == [True, False]
    np.testing.assert_allclose(answer["psi"][0], model.flux(EXAMPLE).psi[0], atol=1e-6)
