"""Commands in processes of their own, each with its embedded Ray."""

import json
import os
import signal
from pathlib import Path

import pytest
from matplotlib.image import imread

from psiforge.summaries import SUMMARIES
from tests.helpers import command_json, python
from tests.watched import Watched


def test_quick_run_meets_its_targets_privately_and_leaves_nothing_running(tmp_path):
    command = Watched("run --json", tmp_path)
    command.watch()
    assert command.process.returncode == 0, command.log.read_text()
    result = json.load(command.process.stdout)
    assert result["iid"]["rel_l2"]["mean"] <= 3e-4
    assert result["ood"]["rel_l2"]["mean"] <= 1.5e-2
    assert min(result["iid"]["count"], result["ood"]["count"]) >= 2000
    assert result["model"]["workers"] == 2 or result["model"]["device"] == "cuda"
    assert imread(result["picture"]).std() > 0.1
    assert Path(result["report"]["path"]).is_file()
    assert not command.survivors()
    assert command.listens_only_on_loopback()
    assert {path.name for path in tmp_path.iterdir()} == {"home", "stderr.txt"}

    summary = SUMMARIES["run"](result)
    assert "0.242%" in summary
    suggested = next(line.split()[1:] for line in summary.splitlines() if " evaluate " in line)
    home = os.environ | {"PSIFORGE_HOME": str(tmp_path / "home")}
    assert command_json(*suggested, env=home) == result["ood"]
    assert command_json("run", env=home)["model"] == result["model"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_stopped_generate_continues_with_the_same_command(tmp_path, stop):
    line = "generate iid --count 60000 --grid 17x17 --out data"
    command = Watched(line, tmp_path)
    command.watch(until=lambda: len(list(tmp_path.glob("data/*.parquet"))) >= 2, pause=0.1)
    command.process.send_signal(stop)
    command.watch()
    if stop == signal.SIGKILL:
        command.end_orphans()
    else:
        assert command.process.returncode == 130, command.log.read_text()
        assert not command.survivors()
        assert command.log.read_text().endswith("Run the same command to continue.\n")
    finished = {path: path.stat().st_mtime_ns for path in tmp_path.glob("data/*.parquet")}
    result = command_json(*line.split(), cwd=tmp_path)
    assert (result["statuses"], len(finished) < result["shards"]) == ({"ok": 60000}, True)
    assert finished == {path: path.stat().st_mtime_ns for path in finished}


def test_agents_end_with_a_raylet_that_had_to_be_killed(tmp_path):
    code = """
import psutil
from ray._private.node import Node
from factory.cluster import ray_cluster

def with_a_stuck_raylet(node, *arguments, stop=Node.kill_all_processes, **options):
    if raylet.is_running():
        raylet.suspend()
    stop(node, *arguments, **options)

Node.kill_all_processes = with_a_stuck_raylet
with ray_cluster():
    family = psutil.Process().children(recursive=True)
    raylet = next(member for member in family if member.name() == "raylet")
    agents = raylet.children()
left = psutil.wait_procs(agents, timeout=3)[1]
running = [agent for agent in left if agent.status() != psutil.STATUS_ZOMBIE]
print(len(agents) > 0, len(running))
"""
    assert python("-c", code, cwd=tmp_path, timeout=120).split() == ["True", "0"]


def test_ctrl_c_in_training_is_not_reported_as_success(dataset, tmp_path):
    command = Watched(
        f"train spectral --data '{dataset.folder}' --epochs 5000 --out model", tmp_path
    )
    command.watch(until=lambda: "validation error" in command.log.read_text())
    command.process.send_signal(signal.SIGINT)
    command.watch()
    assert command.process.returncode == 130, command.log.read_text()
    assert "Traceback" not in command.log.read_text()
    assert not command.survivors()
