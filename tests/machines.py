"""Machines in namespaces, each with its own network, processes and disk, and no way out."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import psutil
import pytest

from psiforge._base.cluster.embedded import NO_METRICS, NO_SPARE_WORKERS
from psiforge._base.processes.privacy import embedded_ray_settings
from tests.helpers import ROOT
from tests.scheduling import WORKER_NICENESS

# The code is shared, as an image is. All else is read-only, but for the disk at /srv and /tmp.
# The machine ends with its standard input, and so with the process that made it.
_BOOT = """
mount --bind "$1" "$1"; mount --bind "$2" /srv; mount -t tmpfs shm /dev/shm
if [[ $1 == /tmp/* ]]; then mkdir -p "/srv$1"; mount --bind "$1" "/srv$1"; fi
mount --rbind /srv/tmp /tmp
mount --bind /srv/resolv.conf /etc/resolv.conf; mount --bind /srv/hosts /etc/hosts
mount -o remount,bind,ro /; hostname "$3"; ip link set lo up; echo up; read
"""
_UNSHARE = ["unshare", "--net", "--mount", "--pid", "--uts", "--fork", "--mount-proc"]


def require(*programs):
    for program in ("unshare", "nsenter", "ip", *programs):
        if not shutil.which(program):
            pytest.skip(f"no {program} on PATH")
    if subprocess.run([*_UNSHARE, "true"], capture_output=True).returncode:
        pytest.skip("namespaces need root")


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return result


class Machine:
    def __init__(self, disk, address="127.0.0.1", **environment):
        self.disk, self.address, self._logs = disk, address, count()
        for folder in ("home", "tmp", "work"):
            (disk / folder).mkdir(parents=True, exist_ok=True)
        (disk / "hosts").write_text(f"127.0.0.1 localhost\n127.0.1.1 {disk.name}\n")  # as on Debian
        (disk / "resolv.conf").write_text("nameserver 10.0.0.2\noptions timeout:1 attempts:1\n")
        self.environment = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": "/srv/home",
            "PYTHONPATH": str(ROOT / "src"),
            "OMP_NUM_THREADS": "1",  # on cores that other tests share, a second would only spin
            "RAY_worker_niceness": WORKER_NICENESS,
            **environment,
        }
        self._parent = psutil.Popen(
            [*_UNSHARE, "bash", "-ec", _BOOT, "-", ROOT, disk, disk.name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._parent.stdout.readline() == b"up\n"
        self.init = self._parent.children()[0]

    def keep_ray_silent(self):
        """For a Ray that the test starts itself, on all of this machine's addresses."""
        settings = embedded_ray_settings(self.disk / "home") | NO_METRICS | NO_SPARE_WORKERS
        own = ("HOME", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "GLOO_SOCKET_IFNAME")
        self.environment |= {key: value for key, value in settings.items() if key not in own}

    def start(self, line, folder="/srv/work", **environment):
        log = self.disk / f"command-{next(self._logs)}.log"
        enter = ["nsenter", f"--target={self.init.pid}", "--net", "--mount", "--pid", "--uts"]
        # If the tests run as a shell's background job, their children would ignore Ctrl-C.
        enter += ["env", "--default-signal=INT", f"--chdir={folder}"]
        with log.open("a") as output:
            process = psutil.Popen(
                [*enter, *shlex.split(line)],
                env=self.environment | environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        return Command(process, log)

    def run(self, line, status=0, **options):
        return self.start(line, **options).output(status)

    def processes(self, word=""):
        """Of this machine alone, with that word in their command."""
        mine, found = os.readlink(f"/proc/{self.init.pid}/ns/pid"), []
        for process in psutil.process_iter():
            with suppress(OSError, psutil.Error):
                is_mine = os.readlink(f"/proc/{process.pid}/ns/pid") == mine
                if is_mine and process != self.init and word in " ".join(process.cmdline()):
                    found += [process] * (process.status() != psutil.STATUS_ZOMBIE)
        return found

    def kill(self, word=""):
        for process in (victims := self.processes(word)):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        return len(victims)

    def shut_down(self):
        self._parent.communicate(timeout=60)


class Command:
    def __init__(self, process, log):
        self.process, self.log = process, log

    def wait_for(self, text):
        wait_until(lambda: text in self.log.read_text() or self.process.poll() is not None)
        assert text in self.log.read_text(), self.log.read_text()
        return self

    def output(self, status=0):
        ended = self.process.wait(600)
        assert ended == status, self.log.read_text()
        return self.log.read_text()


def wire(hub, others):
    """Join machines by a switch in the first."""
    hub.run("ip link add name switch up type bridge")
    hub.run(f"ip address add {hub.address}/24 dev switch")
    for number, machine in enumerate(others):
        ends = f"name port{number} netns {hub.init.pid} type veth peer name eth0"
        subprocess.run(f"ip link add {ends} netns {machine.init.pid}".split(), check=True)
        hub.run(f"ip link set port{number} master switch up")
        machine.run(f"ip address add {machine.address}/24 dev eth0")
        machine.run("ip link set eth0 up")
