"""A study as its owner meets it: in a terminal, in a browser, and again after it was killed."""

import json
import os
import pty
import re
import termios
import threading
from contextlib import suppress
from pathlib import Path

import optuna
import pyarrow.parquet as pq
import pytest
from playwright.sync_api import expect

import psiforge as pf
from psiforge._base.processes.servers import free_port
from psiforge._base.storage.workspace import optuna_uri
from psiforge._src.surrogates.tracking import runs
from psiforge._src.tune.names import claim_name
from tests.watched import Watched

STUDY = """
architectures = "networks:Gated"
cases = [300, 600]
parameters = [4e3, 8e3]
samples = 9600
trials = 2
ranges = {learning_rate = [1e-8, 1e-2]}
"""
SMALL, LARGE = (f"networks.Gated-600-cases-{size}-parameters" for size in ("4k", "8k"))


def test_study_is_watched_killed_and_continued(study_file, dataset, ood, browser, tmp_path):
    file, table = study_file(STUDY), tmp_path / "out" / "trials.parquet"
    (tmp_path / "gate").touch()
    screen, (ours, its) = bytearray(), pty.openpty()
    termios.tcsetwinsize(its, (30, 120))
    threading.Thread(target=read_into, args=(ours, screen), daemon=True).start()
    command = Watched(f"tune '{file}' --out out", tmp_path, its)
    try:
        command.watch(
            until=lambda: b"6 of 8 trials" in screen and screen_shows(screen, "2 running"),
            sockets=True,
        )
        assert command.process.poll() is None, screen.decode()
        assert command.listens_only_on_loopback()
        with pf.ui(free_port()) as pages:
            browse(browser, pages.addresses, tmp_path)
    finally:
        with suppress(Exception):
            command.process.kill()
        command.end_orphans()
    before = pq.read_table(table).to_pylist()
    (tmp_path / "gate").unlink()

    result = pf.tune(file, tmp_path / "out")
    after = pq.read_table(table).to_pylist()
    finished = [row for row in before if row["state"] != "running"]
    assert len(finished) == 6
    assert {(r["name"], r["ended"]) for r in finished} <= {(r["name"], r["ended"]) for r in after}
    assert (len(after), result["states"]["interrupted"]) == (10, 2)
    check_results(result, after, dataset, ood)
    again = pf.tune(file, tmp_path / "out")
    assert again | {"seconds": 0} == result | {"seconds": 0}
    with pytest.raises(pf.InputError, match="trials = 2, not 3"):
        pf.tune(file, tmp_path / "out", trials=3)


def read_into(terminal, screen):
    with suppress(OSError):
        while chunk := os.read(terminal, 65536):
            screen += chunk


def screen_shows(screen, text):
    return text.encode() in screen.rpartition(b"6 of 8 trials")[2]


def browse(browser, addresses, folder):
    expect.set_options(timeout=60_000)
    context, outside = browser.new_context(viewport={"width": 1700, "height": 1000}), []

    def keep_local(route):
        local = route.request.url.startswith("http://127.0.0.1:")
        outside.extend([] if local else [route.request.url])
        route.continue_() if local else route.abort()

    context.route("**/*", keep_local)
    page = context.new_page()
    for point, state in ((SMALL, "Pruned"), (LARGE, "Running")):
        page.goto(addresses["optuna"])
        page.get_by_text(point).click()
        page.goto(page.url + "/trials?numbers=1")
        for text in (state, re.compile(rf"t0\d-{point}")):
            expect(page.get_by_text(text).first).to_be_visible()
    page.screenshot(path=folder / "optuna.png")

    page.goto(addresses["tensorboard"])
    expect(page.get_by_text(re.compile(rf"out/t0\d-{LARGE}")).first).to_be_visible()
    page.get_by_text("hparams", exact=True).first.click()
    expect(page.get_by_text("stopped", exact=True).locator("visible=true").first).to_be_visible()
    page.screenshot(path=folder / "tensorboard.png")

    page.goto(addresses["runs"])
    page.locator(".ag-row button").first.click()
    for text in (re.compile(rf"t0\d-stopped-{SMALL}"), re.compile(rf"t0\d-{LARGE}")):
        expect(page.get_by_text(text).first).to_be_visible()
    page.screenshot(path=folder / "mlflow.png")

    record = folder / "home" / "ray-dashboard.json"
    assert record.stat().st_mode & 0o077 == 0
    page.goto(addresses["ray"] + "/#/actors")
    page.get_by_role("dialog").locator("input").fill(json.loads(record.read_text())["token"])
    page.get_by_role("button", name="Submit").click()
    expect(page.get_by_text("TrialWorker").first).to_be_visible()
    page.screenshot(path=folder / "ray.png")
    context.close()
    assert not outside


def check_results(result, rows, dataset, ood):
    for point in {row["point"] for row in rows}:
        rivals = [row for row in rows if row["point"] == point and row["state"] == "complete"]
        best = min(rivals, key=lambda row: row["validation_error"])
        tested = [row for row in rows if row["point"] == point and row["iid_rel_l2"] is not None]
        assert tested == [best]
    winner = result["winners"][0]
    model = pf.load(winner["model"])
    assert (model.card["recipe"]["subset"], model.card["scores"]["train"]["count"]) == (300, 300)
    for name, data in (("iid", dataset), ("ood", ood)):
        score = model.score(data, "test")
        assert [winner[f"{name}_rel_l{n}"] for n in (1, 2)] == [
            score[f"rel_l{n}"]["mean"] for n in (1, 2)
        ]
    assert pf.deploy(winner["path"])["uri"] == winner["model"]
    assert {law["axis"] for law in result["power_laws"]} == {"cases", "parameters"}

    client = runs.connect()
    found = client.search_runs([runs.experiment(client)])
    children = [run for run in found if run.info.run_id != result["run_id"]]
    assert {run.data.tags["mlflow.parentRunId"] for run in children} == {result["run_id"]}
    assert sorted(run.data.tags["trial"] for run in children) == sorted(r["name"] for r in rows)
    assert "RUNNING" not in {run.info.status for run in found}
    stored = {each.path for each in client.list_artifacts(result["run_id"])}
    assert stored == {"trials.parquet", "report.html", "figure.png"}
    studies = [
        optuna.load_study(study_name=name, storage=optuna_uri())
        for name in optuna.get_all_study_names(optuna_uri())
    ]
    shown = {t.user_attrs["name"]: t.user_attrs["state"] for s in studies for t in s.trials}
    assert shown == {row["name"]: row["state"] for row in rows}

    assert result["name"] == client.get_run(result["run_id"]).info.run_name == "out"
    assert "Study out</title>" in Path(result["report"]).read_text()
    assert all(" out: " in each.study_name for each in studies)
    for names in ([each.study_name for each in studies], [each.info.run_name for each in found]):
        assert len({name[:4] for name in names}) == len(names)
    assert [claim_name("out", other) for other in "aba"] == ["2-out", "3-out", "2-out"]
    run_id = client.get_model_version(*winner["model"].split("/")[1:]).run_id
    for key in runs.LOSSES:
        curve = [point.value for point in client.get_metric_history(run_id, key)]
        assert curve == pytest.approx([entry[key] for entry in model.card.history])
