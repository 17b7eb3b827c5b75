"""A Ray head and two workers with no shared disk, beside a host for S3, MLflow and the user."""

import json
import secrets

from tests.helpers import ROOT
from tests.machines import Machine, wait_until, wire

HEAD, SERVICES, WORKERS = "10.0.0.1", "10.0.0.2", ("10.0.0.11", "10.0.0.12")
BUCKET = "s3://psiforge"

# The S3 server stands apart from the store behind it, which after a kill may spin on every core.
_STORE = (
    f"weed server -dir=/srv/store -ip={SERVICES} -filer -master.telemetry=false "
    "-master.electionTimeout=1s -master.volumeSizeLimitMB=1000 -volume.max=50"
)
_S3 = f"weed s3 -filer={SERVICES}:8888 -ip.bind={SERVICES} -config=/srv/s3.json -port.iceberg=0"
_MLFLOW = (
    f"mlflow server --host={SERVICES} --port=5000 --workers=1 "
    "--backend-store-uri=sqlite:////srv/mlflow.db --artifacts-destination=/srv/artifacts"
)
_BUCKET = (
    'python -c "from pyarrow import fs; fs.S3FileSystem(allow_bucket_creation=True, '
    f"endpoint_override='http://{SERVICES}:8333').create_dir('psiforge')\""
)


class Site:
    def __init__(self, folder):
        self.key, self.secret, self.token = (secrets.token_hex(n) for n in (10, 20, 32))
        shared = {
            "AWS_ACCESS_KEY_ID": self.key,
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": self.token,
        }
        names = {"user": SERVICES, "head": HEAD, "first": WORKERS[0], "second": WORKERS[1]}
        self.machines = [Machine(folder / name, at, **shared) for name, at in names.items()]
        self.user, self.head, *self.workers = self.machines

    def start(self):
        wire(self.user, self.machines[1:])
        for machine in self.machines:
            machine.keep_ray_silent()
        self.user.environment |= {
            "RAY_API_SERVER_ADDRESS": f"http://{HEAD}:8265",
            "PYTHONUNBUFFERED": "1",
            "AWS_ENDPOINT_URL": f"http://{SERVICES}:8333",
            "MLFLOW_TRACKING_URI": f"http://{SERVICES}:5000",
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        }
        credentials = [{"accessKey": self.key, "secretKey": self.secret}]
        identity = {"name": "user", "credentials": credentials, "actions": ["Admin"]}
        (self.user.disk / "s3.json").write_text(json.dumps({"identities": [identity]}))
        (self.user.disk / "store").mkdir()
        self.user.start(_STORE)
        services = self.start_services()
        head = self._ray(self.head, "--head --num-cpus=0 --dashboard-host=0.0.0.0")
        head.wait_for("Ray runtime started")
        services.wait_for("startup complete")
        for worker in self.workers:  # in turn, since a raylet aborts if its agent takes 15 s
            self.join(worker).wait_for("Ray runtime started")
        wait_until(lambda: self.user.start(_BUCKET).process.wait() == 0)

    def start_services(self):
        self.user.start(_S3)
        return self.user.start(_MLFLOW)

    def kill_services(self):
        assert self.user.kill("weed s3")
        assert self.user.kill("mlflow")

    def join(self, worker):
        return self._ray(worker, f"--address={HEAD}:6379 --num-cpus=1")

    def _ray(self, machine, options):
        lean = "--object-store-memory=200000000 --include-log-monitor=false"
        return machine.start(
            f"ray start --block --node-ip-address={machine.address} {lean} {options}"
        )

    def submit(self, line, **environment):
        """As docs/cluster.md gives it."""
        job = "ray job submit --runtime-env examples/runtime-env.yaml"
        return self.user.start(f"{job} -- psiforge {line}", ROOT, **environment)

    def result(self, line):
        return result_in(self.submit(f"{line} --json").output())

    def files(self, folder):
        """When each file of a folder in the bucket was written, as the store's own listing says."""
        listing = (
            f"curl -s -H 'Accept: application/json' {SERVICES}:8888/buckets/psiforge/{folder}/"
        )
        entries = json.loads(self.user.run(f"{listing}?limit=1000") or "{}").get("Entries") or []
        return {each["FullPath"].rpartition("/")[2]: each["Mtime"] for each in entries}

    def shut_down(self):
        for machine in self.machines:
            machine.shut_down()


def result_in(log):
    return json.loads(next(line for line in log.splitlines() if line.startswith('{"')))
