"""The whole job and the dashboards, on a machine that has only loopback."""

import ipaddress
import signal
import time
from pathlib import Path

import pytest
from matplotlib.image import imread

from psiforge.cli.summaries import SUMMARIES
from tests.cluster.site import result_in
from tests.machines import Machine, require, wait_until

LISTENING = "0A"


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    require("curl")
    machine = Machine(tmp_path_factory.mktemp("alone"))
    yield machine
    machine.shut_down()


@pytest.fixture(scope="module")
def watched_run(machine):
    command, seen = machine.start("psiforge run --json"), set()
    while command.process.poll() is None:
        seen |= listeners(machine)
        time.sleep(0.5)
    assert "nanobind: leaked" not in command.output()
    return result_in(command.output()), seen


@pytest.fixture(scope="module")
def result(watched_run):
    return watched_run[0]


def listeners(machine):
    """The addresses in the kernel's tables, which are in words of four bytes, each reversed."""
    found = set()
    for table in Path(f"/proc/{machine.init.pid}/net").glob("tcp*"):
        for _, local, _, state, *_ in map(str.split, table.read_text().splitlines()):
            if state == LISTENING:
                raw = bytes.fromhex(local.partition(":")[0])
                packed = b"".join(raw[n : n + 4][::-1] for n in range(0, len(raw), 4))
                address = ipaddress.ip_address(packed)
                found.add(getattr(address, "ipv4_mapped", None) or address)
    return found


def unroutable(machine):
    """How often the kernel was asked to send elsewhere, by any system call."""
    names, counts = (line.split() for line in machine.run("grep ^Ip: /proc/net/snmp").splitlines())
    return int(counts[names.index("OutNoRoutes")])


def test_quick_run_meets_its_targets_and_leaves_nothing_running(machine, result):
    assert result["iid"]["rel_l2"]["mean"] <= 3e-4
    assert result["ood"]["rel_l2"]["mean"] <= 1.5e-2
    assert min(result["iid"]["count"], result["ood"]["count"]) >= 2000
    assert result["model"]["workers"] == 2 or result["model"]["device"] == "cuda"
    assert imread(machine.disk / result["picture"].removeprefix("/srv/")).std() > 0.1
    assert (machine.disk / result["report"]["path"].removeprefix("/srv/")).is_file()
    wait_until(lambda: not machine.processes(), seconds=10)
    assert [path.name for path in (machine.disk / "work").iterdir()] == ["psiforge-runs"]


def test_quick_run_suggests_what_works_and_repeats_nothing(machine, result):
    summary = SUMMARIES["run"](result)
    assert "0.242%" in summary
    suggested = next(line.split()[1:] for line in summary.splitlines() if " evaluate " in line)
    assert result_in(machine.run(f"psiforge {' '.join(suggested)} --json")) == result["ood"]
    assert result_in(machine.run("psiforge run --json"))["model"] == result["model"]


def test_run_and_ui_listen_on_loopback_and_connect_nowhere_else(machine, watched_run):
    ui = machine.start("psiforge ui --json").wait_for("tensorboard")
    for name, address in result_in(ui.log.read_text()).items():
        if name != "ray":
            # This one redirects to MLflow's page, which only a browser's cookie then opens.
            follow = "" if name == "runs" else "--location"
            machine.run(f"curl --fail --silent {follow} '{address}'")
            assert "needs a token" in machine.run(f"curl --silent {address.partition('?')[0]}")
    assert watched_run[1] == listeners(machine) == {ipaddress.ip_address("127.0.0.1")}
    (command,) = machine.processes("bin/psiforge ui")
    command.send_signal(signal.SIGINT)
    ui.output()
    wait_until(lambda: not machine.processes(), seconds=10)
    assert unroutable(machine) == 0

    # The same checks see a program that does neither. 10.0.0.2 is this machine's absent resolver.
    leak = "import socket as s, time; s.socket().connect_ex(('10.0.0.2', 53)); "
    machine.start(f'python -c "{leak}server = s.create_server((str(), 0)); time.sleep(60)"')
    assert wait_until(lambda: listeners(machine)) == {ipaddress.ip_address("0.0.0.0")}
    assert unroutable(machine) > 0
