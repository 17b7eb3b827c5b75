"""The whole job and the dashboards, on a machine with only loopback, and every socket traced."""

import re
import signal
import sys

import pytest
from matplotlib.image import imread

from psiforge.summaries import SUMMARIES
from tests.cluster.site import result_in
from tests.machines import Machine, require, wait_until

TRACED = "strace -f -qq -yy --seccomp-bpf -e signal=none -e trace=listen,connect -A -o /srv/trace"
LOOPBACK = re.compile(r"(::ffff:)?127\.[\d.]+|::1")


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    require("strace")
    machine = Machine(tmp_path_factory.mktemp("alone"))
    yield machine
    machine.shut_down()


@pytest.fixture(scope="module")
def result(machine):
    return result_in(machine.run(f"{TRACED} psiforge run --json"))  # which waits for every process


def traced(machine):
    """The addresses that were listened on, and those that were connected to."""
    trace = (machine.disk / "trace").read_text()
    listening = re.findall(r"listen\(\d+<TCP(?:v6)?:\[\[?(.*?)\]?(?::\d+)?\]>", trace)
    return set(listening), set(re.findall(r'connect\(.*AF_INET.*?"([^"]+)"', trace))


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
    assert not machine.processes()
    assert [path.name for path in (machine.disk / "work").iterdir()] == ["psiforge-runs"]


def test_quick_run_suggests_what_works_and_repeats_nothing(machine, result):
    summary = SUMMARIES["run"](result)
    assert "0.242%" in summary
    suggested = next(line.split()[1:] for line in summary.splitlines() if " evaluate " in line)
    assert result_in(machine.run(f"psiforge {' '.join(suggested)} --json")) == result["ood"]
    assert result_in(machine.run("psiforge run --json"))["model"] == result["model"]


def test_run_and_ui_listen_on_loopback_and_connect_nowhere_else(machine, result):
    ui = machine.start(f"{TRACED} psiforge ui --json").wait_for("tensorboard")
    for name, address in result_in(ui.log.read_text()).items():
        if name != "ray":
            machine.run(f"curl --fail --silent --location {address}")
    (command,) = (p for p in machine.processes("bin/psiforge ui") if p.name() != "strace")
    command.send_signal(signal.SIGINT)
    ui.output()
    wait_until(lambda: not machine.processes(), seconds=10)
    listening, connected = traced(machine)
    assert listening
    assert connected
    assert [each for each in listening | connected if not LOOPBACK.fullmatch(each)] == []
    assert unroutable(machine) == 0

    # The same checks see a program that does neither. 10.0.0.2 is this machine's absent resolver.
    leak = "import socket as s; s.create_server(('', 0)); s.socket().connect_ex(('10.0.0.2', 53))"
    machine.run(f'{TRACED} {sys.executable} -c "{leak}"')
    assert traced(machine) == (listening | {"0.0.0.0"}, connected | {"10.0.0.2"})
    assert unroutable(machine) > 0
