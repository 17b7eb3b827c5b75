"""Commands in processes of their own, each with its embedded Ray."""

import os
import signal
import time

import pytest

from psiforge._base.processes.signals import stop_postponed
from psiforge.cli.interrupts import interruptible
from psiforge.cli.main import main
from tests.helpers import command_json
from tests.watched import Watched


def assert_stops_cleanly(command):
    command.watch(pause=0.1)
    log = command.log.read_text()
    assert (command.process.returncode, "Traceback" in log) == (130, False), log
    assert log.endswith("Stopped. Run the same command to continue.\n")
    assert not command.survivors()


def test_generate_refuses_a_rival_and_continues_after_a_kill(tmp_path, capsys, monkeypatch):
    line = "generate iid --count 40000 --grid 17x17 --tolerance 1e-3 --out data"
    command = Watched(line, tmp_path)
    command.watch(until=lambda: any(tmp_path.glob("data/*.parquet")), pause=0.05)
    command.process.suspend()
    monkeypatch.chdir(tmp_path)
    assert main(line.split()) == 2
    assert "Another command is writing data" in capsys.readouterr().err
    command.process.kill()
    command.process.wait()
    command.end_orphans()
    finished = {path: path.stat().st_mtime_ns for path in tmp_path.glob("data/*.parquet")}
    result = command_json(*line.split(), cwd=tmp_path)
    assert (result["statuses"], len(finished) < result["shards"]) == ({"ok": 40000}, True)
    assert finished == {path: path.stat().st_mtime_ns for path in finished}


@pytest.mark.parametrize("moment", ["Ray starts", "training"])
def test_ctrl_c_leaves_no_process_and_says_how_to_continue(dataset, tmp_path, moment):
    command = Watched(
        f"train spectral --data '{dataset.folder}' --epochs 5000 --out model", tmp_path
    )
    moments = {
        "Ray starts": lambda: command.has("raylet"),
        "training": (tmp_path / "model" / "_checkpoints" / "state.safetensors").exists,
    }
    command.watch(until=moments[moment], pause=0.1)
    os.killpg(command.process.pid, signal.SIGINT)  # as a terminal does
    assert_stops_cleanly(command)


@pytest.mark.parametrize("moment", ["Ray starts", "solving"])
def test_sigterm_stops_a_command_as_ctrl_c_does(tmp_path, moment):
    command = Watched("generate iid --count 500000 --grid 17x17 --out data", tmp_path)
    moments = {
        "Ray starts": lambda: command.has("gcs_server"),
        "solving": lambda: any(tmp_path.glob("data/*.parquet")),
    }
    command.watch(until=moments[moment], pause=0.1)
    command.process.terminate()
    assert_stops_cleanly(command)


@pytest.mark.parametrize("signals", [1, 3])
def test_first_stop_waits_for_the_block_and_a_second_does_not(signals):
    def start():
        with stop_postponed():
            for step in range(signals):
                signal.raise_signal(signal.SIGTERM)
                done.append(step)

    done = []
    with pytest.raises(KeyboardInterrupt), interruptible():
        start()
    assert done == [0]


def test_ctrl_c_that_lands_in_a_destructor_is_not_lost():
    class Doomed:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    def work():
        Doomed()
        for _ in range(1000):
            time.sleep(0.01)

    with pytest.raises(KeyboardInterrupt), interruptible():
        work()
