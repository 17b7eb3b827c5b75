"""Object stores that throttle, go away, or hide their folders."""

import json
import tempfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import fs

import psiforge as pf
from psiforge._base.storage import retry
from psiforge._base.storage.folders import check_folder, claimed
from psiforge._base.storage.location import PARTIAL, Location
from tests.helpers import ROOT
from tests.stores import serving

CASES, GRID = ROOT / "examples" / "cases.csv", (9, 9)
DRAFT = PARTIAL + Location.of("flux.parquet").tag


@pytest.fixture
def store(monkeypatch, tmp_path, tmp_path_factory):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setattr(retry, "_PAUSE_SECONDS", 0)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with serving(tmp_path_factory.mktemp("store")) as store:
        yield store


def s3_error(status, code):
    return status, f"<Error><Code>{code}</Code><Message>no</Message></Error>"


@pytest.mark.parametrize(
    ("status", "code", "passes"),
    [
        (400, "Throttling", True),
        (400, "RequestLimitExceeded", True),
        (429, "Unheard", True),
        (503, "SlowDown", True),
        (504, "Unheard", True),
        (403, "AccessDenied", False),
        (400, "Unheard", False),
    ],
)
def test_only_errors_of_s3_that_may_pass_are_waited_for(store, monkeypatch, status, code, passes):
    monkeypatch.setattr(retry, "_PATIENCE_SECONDS", 0)
    store.fail("", *s3_error(status, code))
    client = fs.S3FileSystem(
        access_key="key",
        secret_key="secret",
        region="us-east-1",
        endpoint_override=f"http://127.0.0.1:{store.port}",
        retry_strategy=fs.AwsStandardS3RetryStrategy(1),
    )
    with pytest.raises(OSError, match="AWS Error") as error:
        Location(client, "bucket/data", "s3://bucket/data").names()
    assert ("does not answer" in str(error.value)) == passes


def test_store_that_throttles_from_the_start_is_not_a_wrong_address(store):
    store.fail("", 429, json.dumps({"error": {"code": 429, "message": "Too many requests"}}))
    assert Location.of(store.gcs("data")).name == "data"
    store.fail("", 403)
    with pytest.raises(OSError, match="Cannot reach gs://bucket/data"):
        Location.of(store.gcs("data"))


@pytest.mark.parametrize(
    ("request_", "status"),
    [(f"upload.*{DRAFT}", 429), (f"{DRAFT}.*rewriteTo", 504), ("alt=media", 503)],
)
def test_parquet_result_waits_out_an_outage(store, monkeypatch, tmp_path, request_, status):
    store["cases.csv"] = CASES.read_bytes()
    cases, out = (Location.of(store.gcs(name)) for name in ("cases.csv", "out/flux.parquet"))
    said = []
    monkeypatch.setattr(retry, "announce", lambda line: (said.append(line), store.recover()))
    store.fail(request_, status)
    pf.solve_file(cases, out, GRID)
    assert "does not answer" in said[0]
    assert set(store) == {"cases.csv", "out/flux.parquet"}
    rows = pq.read_table(pa.BufferReader(store["out/flux.parquet"]))
    assert rows["status"].to_pylist() == ["ok"] * 4
    assert list(pf.read_cases(out)) == list(pf.read_cases(CASES))
    assert not list(tmp_path.iterdir())


def test_finished_result_is_kept_when_the_store_does_not_take_it(store, tmp_path):
    store["flux.parquet"] = b"earlier"
    store.fail(f"{DRAFT}.*rewriteTo", 403)
    with pytest.raises(OSError, match=r"Cannot write gs://bucket/flux\.parquet") as error:
        pf.solve_file(CASES, store.gcs("flux.parquet"), GRID)
    (draft,) = tmp_path.iterdir()
    assert str(draft) in str(error.value)
    assert pq.read_table(draft)["status"].to_pylist() == ["ok"] * 4
    assert dict(store) == {"flux.parquet": b"earlier"}


def test_prefix_whose_folders_have_no_markers_is_not_empty(store):
    store["runs/2026/notes.txt"] = b"mine"
    with pytest.raises(pf.InputError, match="holds other data, such as 2026"):
        check_folder(Location.of(store.gcs("runs")), {"seed": 1})
    folder = Location.of(store.gcs("new"))
    with pytest.raises(pf.InputError), claimed(folder, {"seed": 1}):  # noqa: PT012
        (folder / "data" / "shard").write_bytes(b"work")
        raise pf.InputError
    assert "new/_plan.json" in store
    (folder / "data").delete()
    assert "new/data/shard" not in store


def test_dataset_in_a_store_is_protected_and_forbidden_parents_are_passed_over(store):
    store["mine/data/_plan.json"] = json.dumps({"kind": "dataset"}).encode()
    store.fail("^(?!.*mine)(?!/upload)", 403)
    with pytest.raises(pf.InputError, match=r"gs://bucket/mine/data\S* is a dataset"):
        pf.solve_file(CASES, store.gcs("mine/data/more/flux.npz"), GRID)
    pf.solve_file(CASES, store.gcs("mine/flux.npz"), GRID)
    assert set(store) == {"mine/data/_plan.json", "mine/flux.npz"}
