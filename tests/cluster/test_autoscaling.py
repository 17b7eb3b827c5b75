"""Clusters that start with no workers: Ray's fake autoscaler, on a machine with only loopback."""

import json
import secrets
from contextlib import contextmanager

import pytest

from tests.cluster.site import result_in
from tests.machines import Machine, require

# Ray's own helper for this runs `ray stop`, so these are the settings that it would make.
HEAD_ID = "f" * 51 + "00000"
SMALL_STORE = {"object_store_memory": 100_000_000}
SECOND_AUTOSCALER = {
    "RAY_enable_autoscaler_v2": "1",
    "RAY_CLOUD_INSTANCE_ID": HEAD_ID,
    "RAY_OVERRIDE_NODE_ID_FOR_TESTING": HEAD_ID,
}

COMMANDS = """
import json, pathlib, time
import psiforge as pf
import ray
from psiforge._base.cluster.connection import ray_cluster

def with_no_workers(command, *arguments, **options):
    while ray.cluster_resources().get("CPU"):
        time.sleep(0.1)
    return command(*arguments, **options)

pathlib.Path("study.toml").write_text('architectures = "spectral"\\nparameters = 3000')
with ray_cluster():
    data = with_no_workers(pf.generate, "iid", 300, out="data", grid=(17, 17))
    trained = with_no_workers(pf.train, "spectral", data, epochs=1, parameters=3000)
    small = {"samples": 360, "trials": 1, "gpus": 0}
    study = with_no_workers(pf.tune, "study.toml", data=data, ood=data, **small)
print(json.dumps({"data": data.summary(), "trained": trained, "study": study}))
"""

THROUGH_CLIENT = """
import json
import psiforge as pf
from psiforge._base.cluster.autoscaling import grow_to
from psiforge._base.cluster.connection import ray_cluster

with ray_cluster():
    sizes = [grow_to("GPU", 1), grow_to("CPU", 2), grow_to("CPU", 8)]
    try:
        pf.tune("quick")
    except pf.InputError as error:
        print(json.dumps({"sizes": sizes, "tune": str(error)}))
"""


@contextmanager
def autoscaling(folder, worker, idle_seconds, **settings):
    """A machine with a head that has no CPU, and that may add two such workers."""
    require()
    machine = Machine(folder, RAY_AUTH_TOKEN=secrets.token_hex(32))
    machine.keep_ray_silent()
    machine.environment |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "GLOO_SOCKET_IFNAME": "lo"}
    types = {
        "ray.head.default": {"resources": {}, "node_config": {}, "max_workers": 0},
        "worker": {"resources": worker | SMALL_STORE, "node_config": {}, "max_workers": 2},
    }
    provider = {
        "type": "external",  # its own type needs a file that Ray's wheel leaves out
        "module": "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider",
        "head_node_id": HEAD_ID,
        "launch_multiple": True,
        "use_node_id_as_ip": True,
        "disable_node_updaters": True,
        "disable_launch_config_check": True,
    }
    config = {
        "cluster_name": "fake",
        "provider": provider,
        "available_node_types": types,
        "head_node_type": "ray.head.default",
        "max_workers": 2,
        "upscaling_speed": 1.0,
        "idle_timeout_minutes": idle_seconds / 60,
        "auth": {},
        "docker": {},
        "file_mounts": {},
        "cluster_synced_files": [],
    }
    steps = ("initialization", "setup", "head_setup", "worker_setup")
    config |= {f"{step}_commands": [] for step in (*steps, "head_start_ray", "worker_start_ray")}
    (folder / "cluster.json").write_text(json.dumps(config))
    try:
        machine.start(
            "ray start --head --block --num-cpus=0 --num-gpus=0 --include-dashboard=false "
            "--object-store-memory=100000000 --autoscaling-config=/srv/cluster.json",
            RAY_FAKE_CLUSTER="1",
            AUTOSCALER_UPDATE_INTERVAL_S="1",
            CUDA_VISIBLE_DEVICES="99",  # a GPU that Ray counts, and torch does not find
            **settings,
        ).wait_for("Ray runtime started")
        yield machine
    finally:
        machine.shut_down()


def run(machine, program, address):
    (machine.disk / "work" / "program.py").write_text(program)
    return machine.run("python program.py", RAY_ADDRESS=address)


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    """Of three commands, each of which found no worker. The workers' GPUs do not work."""
    folder, worker = tmp_path_factory.mktemp("second"), {"CPU": 1, "GPU": 1}
    with autoscaling(folder, worker, idle_seconds=3, **SECOND_AUTOSCALER) as machine:
        return run(machine, COMMANDS, "127.0.0.1:6379")


def test_each_command_gets_its_workers_from_the_autoscaler(log):
    result = result_in(log)
    assert result["data"]["statuses"] == {"ok": 300}
    assert result["trained"]["workers"] == 2
    assert result["study"]["states"] == {"complete": 1}
    assert len(result["study"]["winners"]) == 1


def test_gpu_that_torch_cannot_use_costs_one_line(log):
    assert result_in(log)["trained"]["device"] == "cpu"
    assert log.count("Only CPUs can train, since torch cannot use the GPU of 127.0.0.1: ") == 1
    assert "Traceback" not in log


def test_client_finds_the_first_autoscalers_ceiling_and_is_refused_a_study(tmp_path):
    # Ray forks a server for each client from gRPC's threads, and on a busy machine that can fail.
    steady = {"GRPC_ENABLE_FORK_SUPPORT": "0", "RAY_CLIENT_SERVER_CHECK_CHANNEL_TIMEOUT_S": "120"}
    with autoscaling(tmp_path / "first", {"CPU": 1}, idle_seconds=600, **steady) as machine:
        result = result_in(run(machine, THROUGH_CLIENT, "ray://127.0.0.1:10001"))
    gpus, within_reach, beyond_reach = result["sizes"]
    assert (gpus, within_reach) == (0, 2)
    assert 2 <= beyond_reach < 8  # for a moment, this autoscaler may go past its own limit
    assert "ray job submit" in result["tune"]
