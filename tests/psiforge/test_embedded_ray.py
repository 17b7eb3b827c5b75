"""The Ray that a program of the user's starts through psiforge, seen from that program."""

import json
import os
import stat

import pytest

from tests.helpers import python

# It imports Ray first, and is stopped with a raylet that hangs.
PROGRAM = """
import json, os, pathlib, signal
import grpc, psutil, ray, requests
from ray._private.node import Node
from psiforge._base.cluster.connection import ray_cluster

CALLS = [
    "NodeInfoGcsService/GetAllNodeInfo", "NodeManagerService/GetNodeStats",
    "CoreWorkerService/GetCoreWorkerStats", "ObjectManagerService/Pull",
    "ReporterService/GetTraceback",
]

def answers_without_token(port):
    try:
        return [requests.get(f"http://127.0.0.1:{port}/api/jobs/", timeout=60).status_code]
    except requests.ConnectionError:
        with grpc.insecure_channel(f"127.0.0.1:{port}") as channel:
            calls = [channel.unary_unary(f"/ray.rpc.{name}").future(b"") for name in CALLS]
            return sorted({call.code().name for call in calls} - {"UNIMPLEMENTED"})

def with_a_stuck_raylet(node, *arguments, stop=Node.kill_all_processes, **options):
    if raylet.is_running():
        raylet.suspend()
    stop(node, *arguments, **options)

Node.kill_all_processes = with_a_stuck_raylet
seen = {"signals": []}
signal.signal(signal.SIGTERM, lambda *_: seen["signals"].append("mine"))
with ray_cluster(dashboard=True):
    signal.raise_signal(signal.SIGTERM)
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    raylet = next(member for member in family if member.name() == "raylet")
    agents, pids = raylet.children(), {member.pid for member in family}
    listening = [s for s in psutil.net_connections() if s.status == "LISTEN" and s.pid in pids]
    seen["ports"] = [answers_without_token(each.laddr.port) for each in listening]
    home = pathlib.Path(raylet.environ()["HOME"])
    seen["home"] = str(home), home.stat().st_mode
    seen["scratch"] = ray.get_runtime_context().get_temp_dir()
    seen["in commands"] = os.environ["RAY_AUTH_TOKEN"] in " ".join(raylet.cmdline())
signal.raise_signal(signal.SIGTERM)
left = psutil.wait_procs(agents, timeout=3)[1]
seen["agents"] = len(agents), sum(agent.status() != psutil.STATUS_ZOMBIE for agent in left)
print(json.dumps(seen))
"""

# The first thread starts Ray, and has ended before the second does its work.
THREADS = """
import os, threading, time
import psiforge as pf
from psiforge._base.cluster.connection import ray_cluster

def generate(seed):
    counts.append(pf.generate("iid", 50, seed, f"~/{seed}", grid=(17, 17)).summary()["statuses"])

def outlast():
    while not os.environ.get("RAY_AUTH_TOKEN") and first.is_alive():
        time.sleep(0.01)
    print(os.environ["HOME"])  # while Ray starts
    with ray_cluster():
        first.join()
        generate(1)

counts = []
first, second = threading.Thread(target=generate, args=[0]), threading.Thread(target=outlast)
first.start()
second.start()
second.join()
import ray
print(counts, ray.is_initialized())
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("program")


@pytest.fixture(scope="module")
def seen(folder):
    """The user's own settings would open every port, if they reached our Ray."""
    careless = {"RAY_AUTH_MODE": "disabled", "RAY_AUTH_SKIP_METRICS": "1", "RAY_ADDRESS": "local"}
    settings = os.environ | careless | {"PSIFORGE_HOME": str(folder)}
    return json.loads(python("-c", PROGRAM, cwd=folder, env=settings, timeout=240))


def test_every_port_needs_the_token(seen):
    assert {tuple(answers) for answers in seen["ports"]} == {(401,), ("UNAUTHENTICATED",)}
    assert not seen["in commands"]


def test_home_scratch_and_kept_logs_are_closed_to_other_users(seen, folder):
    home, mode = seen["home"]
    assert stat.S_IMODE(mode) == 0o700
    assert os.path.dirname(seen["scratch"]) == home
    assert not os.path.exists(home)
    (logs,) = (folder / "logs").iterdir()
    assert (logs / "raylet.out").stat().st_size
    folders = [logs, *(each for each in logs.rglob("*") if each.is_dir())]
    assert {stat.S_IMODE(each.stat().st_mode) for each in folders} == {0o700}


def test_agents_end_with_a_raylet_that_had_to_be_killed(seen):
    started, left = seen["agents"]
    assert started > 0
    assert left == 0


def test_programs_own_sigterm_handler_outlasts_ray(seen):
    assert seen["signals"] == ["mine", "mine"]


def test_threads_share_one_ray_until_the_last_has_finished(tmp_path):
    settings = os.environ | {"HOME": str(tmp_path)}
    settings.pop("RAY_AUTH_TOKEN", None)  # of the Ray that other tests share
    output = python("-c", THREADS, env=settings, timeout=240)
    assert output.splitlines() == [str(tmp_path), "[{'ok': 50}, {'ok': 50}] False"]
    assert all((tmp_path / seed / "_plan.json").is_file() for seed in "01")
