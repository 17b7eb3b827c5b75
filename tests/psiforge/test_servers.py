"""Commands that are pointed at a user's own Ray cluster and MLflow server."""

import sys

from mlflow import MlflowClient

from benchmarks.servers import ray_head
from factory.servers import Server, free_port, running
from tests.helpers import ROOT, command_json


def test_commands_use_the_cluster_and_the_server_that_the_environment_names(tmp_path):
    port = free_port()
    server = [sys.executable, "-m", "mlflow", "server", "--workers=1", f"--port={port}"]
    server += [
        f"--backend-store-uri=sqlite:///{tmp_path}/server.db",
        f"--artifacts-destination={tmp_path}/served",
    ]
    small = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    mlflow = Server(server, tmp_path / "mlflow.log", "startup complete", small)
    with running(mlflow), ray_head() as cluster:
        uri = f"http://127.0.0.1:{port}"
        env = cluster | {"MLFLOW_TRACKING_URI": uri, "PSIFORGE_HOME": str(tmp_path / "home")}

        def psiforge(line):
            return command_json(*line.split(), env=env, cwd=tmp_path)

        (tmp_path / "space.toml").write_bytes((ROOT / "examples" / "space.toml").read_bytes())
        psiforge("generate space.toml --count 600 --grid 24x32 --out data")
        trained = psiforge("train spectral --data data --out model --epochs 25")
        assert (
            psiforge("evaluate models:/spectral@champion --data data") == trained["scores"]["test"]
        )
        assert MlflowClient(uri).get_run(trained["run_id"]).data.params["dataset_count"] == "600"
    assert trained["scores"]["test"]["rel_l2"]["mean"] < 0.02
    assert not (tmp_path / "home").exists()  # an embedded Ray or SQLite would have made it
