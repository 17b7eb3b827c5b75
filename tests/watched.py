import ipaddress
import os
import shlex
import signal
import sys
import time
from contextlib import suppress
from subprocess import PIPE

import psutil


class Watched:
    """A command, with every process and listening address that it has been seen to have."""

    def __init__(self, line, folder, terminal=None):
        self.log = folder / "stderr.txt"
        with self.log.open("w") as log:
            self.process = psutil.Popen(
                [sys.executable, "-m", "psiforge", *shlex.split(line)],
                cwd=folder,
                env=os.environ | {"PSIFORGE_HOME": str(folder / "home")},
                stdout=PIPE,
                stderr=terminal or log,
                process_group=0,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        self.family, self.listeners = set(), set()

    def watch(self, until=lambda: False, pause=1.0, sockets=False):
        while self.process.poll() is None and not until():
            with suppress(psutil.NoSuchProcess):
                self.family |= {self.process, *self.process.children(recursive=True)}
                pids = {member.pid for member in self.family}
                found = psutil.net_connections("tcp") if sockets and sys.platform == "linux" else []
                self.listeners |= {
                    s.laddr.ip for s in found if s.status == "LISTEN" and s.pid in pids
                }
            time.sleep(pause)

    def has(self, name):
        with suppress(psutil.Error):
            return any(name in " ".join(p.cmdline()) for p in self.process.children(recursive=True))

    def survivors(self):
        running = []
        for member in psutil.wait_procs(self.family - {self.process}, timeout=15)[1]:
            with suppress(psutil.NoSuchProcess):
                if member.status() != psutil.STATUS_ZOMBIE:
                    running.append(member)
        return running

    def end_orphans(self):
        """After SIGKILL, Ray's agents take a minute to notice."""
        for orphan in self.family - {self.process}:
            with suppress(psutil.NoSuchProcess):
                orphan.kill()

    def listens_only_on_loopback(self):
        addresses = [ipaddress.ip_address(ip.removeprefix("::ffff:")) for ip in self.listeners]
        return all(each.is_loopback for each in addresses) and (
            addresses or sys.platform != "linux"
        )
