"""The registry as others meet it: in a browser, and through MLflow's own server."""

import json
import os
import signal
import subprocess
import sys
import urllib.request

import numpy as np
import psutil
import pytest
from mlflow import MlflowClient
from playwright.sync_api import expect

import psiforge as pf
from deploy.registry_pages import describe_dataset
from factory.equilibrium.limits import EXAMPLE
from factory.servers import Server, free_port, running
from factory.workspace import tracking_uri


def test_version_page_shows_what_a_model_is_and_where_it_came_from(trained, dataset, browser):
    pf.deploy(trained["uri"], "torchscript")
    command = [sys.executable, "-m", "psiforge", "ui", "--json", f"--port={free_port()}"]
    with psutil.Popen(command, stdout=subprocess.PIPE) as ui:
        try:
            address = json.loads(ui.stdout.readline())["mlflow"]
            family = ui.children(recursive=True)
            sockets = [c for p in family for c in p.net_connections() if c.status == "LISTEN"]
            assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
            browse(browser, address, trained, dataset)
        finally:
            ui.send_signal(signal.SIGTERM)
        assert ui.wait(30) == 0
    assert not psutil.wait_procs(family, timeout=5)[1]


def browse(browser, address, trained, dataset):
    page, requested = browser.new_page(viewport={"width": 1400, "height": 2200}), []
    expect.set_options(timeout=30_000)
    origin = address.partition("#")[0]

    def keep_local(route):
        requested.append(route.request.url)
        route.continue_() if route.request.url.startswith(origin) else route.abort()

    page.route("**/*", keep_local)
    page.goto(address)
    page.get_by_role("dialog").get_by_role("button", name="Close").click()  # MLflow's own welcome
    page.get_by_role("link", name="spectral", exact=True).click()
    page.get_by_role(
        "link", name=f"Version {trained['uri'].rpartition('/')[2]}", exact=True
    ).click()
    for text in (
        f"{trained['parameter_count']:,} parameters",
        f"{trained['scores']['test']['rel_l2']['mean']:.4%}",
        "torchscript.latency_us",
        "champion",
        "Inputs (1)",
        "Outputs (2)",
    ):
        expect(page.get_by_text(text).first).to_be_visible()
    picture = page.locator("img[src*=flux]")
    expect(picture).to_be_visible()
    expect(picture).not_to_have_js_property("naturalWidth", 0)
    for link, text in (("this dataset", dataset.hash), ("this run", trained["run_id"])):
        target = page.get_by_role("link", name=link).evaluate("link => link.href")
        other = page.context.browser.new_page()
        other.route("**/*", keep_local)
        other.goto(target)
        expect(other.get_by_text(text).first).to_be_visible()
    assert all(url.startswith(origin) for url in requested)


def test_folder_name_stays_text(model):
    page = describe_dataset(model.card, "/data/![x](//host/a) <b>\n# title")
    assert not any(markup in page for markup in ("![", "<b>", "\n# title"))


def test_users_server_is_named_without_its_password(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://ada:secret@127.0.0.1:1")
    with pf.ui() as pages:
        assert (pages.addresses["mlflow"], len(pages.servers)) == ("http://127.0.0.1:1/#/models", 2)


def test_empty_workspace_is_named_and_served(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("PSIFORGE_HOME", str(tmp_path / "new"))
    with pf.ui(port := free_port()) as pages:
        assert MlflowClient(f"http://127.0.0.1:{port}").search_registered_models() == []
        with pytest.raises(pf.InputError, match="already in use"), pf.ui(port):
            pass
    assert "new has no models yet" in capsys.readouterr().err
    assert not pages.servers[0].is_running()


def test_mlflow_serves_a_version(trained, model, tmp_path):
    port, rows = free_port(), [list(EXAMPLE.values()), list((EXAMPLE | {"kappa": 3}).values())]
    command = [sys.executable, "-m", "mlflow", "models", "serve", "--env-manager=local"]
    command += ["--model-uri=models:/spectral@champion", f"--port={port}"]
    path = f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}"
    environment = {"MLFLOW_TRACKING_URI": tracking_uri(), "PATH": path}
    with running(Server(command, tmp_path / "serve.log", "Uvicorn running", environment)):
        request = urllib.request.Request(
            f"http://127.0.0.1:{port}/invocations",
            json.dumps({"inputs": {"parameters": rows}}).encode(),
            {"Content-Type": "application/json"},
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            answer = json.load(reply)["predictions"]
    assert answer["in_range"] == [True, False]
    np.testing.assert_allclose(answer["psi"][0], model.flux(EXAMPLE).psi[0], atol=1e-6)
