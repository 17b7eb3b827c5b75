"""An S3 server on loopback, with a role that may use only the prefix team/ of its bucket."""

import json
import secrets
import shutil
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import pytest
from pyarrow import fs

from psiforge._base.processes.servers import LOOPBACK, Server, free_port, running
from tests.machines import wait_until

_PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")]


@dataclass
class LimitedStore:
    owner: fs.S3FileSystem  # who may do anything
    key: str
    secret: str
    endpoint: str

    def uri(self, path):
        options = f"endpoint_override={self.endpoint}&scheme=http&region=us-east-1"
        return f"s3://{self.key}:{self.secret}@psiforge/{path}?{options}"

    def objects(self):
        listed = self.owner.get_file_info(fs.FileSelector("psiforge", recursive=True))
        return {
            each.path: self.owner.open_input_file(each.path).read()
            for each in listed
            if each.is_file
        }


@contextmanager
def limited_store(folder):
    if not shutil.which("weed"):
        pytest.skip("no weed on PATH")
    owner, role = ([secrets.token_hex(10), secrets.token_hex(20)] for _ in range(2))
    identities = [
        {"name": name, "credentials": [{"accessKey": key, "secretKey": secret}], "actions": actions}
        for name, (key, secret), actions in (
            ("owner", owner, ["Admin"]),
            ("role", role, [f"{action}:psiforge/team/*" for action in ("Read", "Write", "List")]),
        )
    ]
    folder.mkdir()
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    ports = {name: free_port() for name in (*_PORTS, "s3.port", "s3.port.grpc")}
    options = ports | {
        "dir": folder,
        "ip": LOOPBACK,
        "ip.bind": LOOPBACK,
        "master.telemetry": "false",
        "master.electionTimeout": "1s",
        "master.volumeSizeLimitMB": 100,
        "volume.max": 50,
        "s3.config": folder / "s3.json",
        "s3.port.iceberg": 0,
    }
    command = ["weed", "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]
    endpoint = f"{LOOPBACK}:{ports['s3.port']}"
    with running(Server(command, folder / "weed.log", "Start Seaweed S3")) as (server,):
        owners = fs.S3FileSystem(
            access_key=owner[0],
            secret_key=owner[1],
            region="us-east-1",
            endpoint_override=f"http://{endpoint}",
            allow_bucket_creation=True,
        )
        wait_until(lambda: _has_bucket(owners))
        try:
            yield LimitedStore(owners, *role, endpoint)
        finally:
            server.kill()  # it takes ten seconds to stop when asked


def _has_bucket(store):
    with suppress(OSError):
        store.create_dir("psiforge")
        return True
