"""Opens the stores that release 0.1.0 made, and compares with what it answered: see release_store/make.py."""

import json
import subprocess
import zipfile
from hashlib import sha256

import pytest

from tests.bench.images import decode, psnr
from tests.daemon import detail
from tests.http.jobs import finished, look, result
from tests.http.release_store.make import DATASET, FOLDER, KEYS, OWNER, change_store, denoise, shortening

NEVER_EXPIRING = f"UPDATE mrfd_jobs SET expires = {2**62} WHERE expires IS NOT NULL;"


@pytest.fixture
def archive(store):
    with zipfile.ZipFile(FOLDER / ("postgres.zip" if store else "sqlite.zip")) as opened:
        yield opened


@pytest.fixture
def record(archive):
    return json.loads(archive.read("record.json"))


@pytest.fixture
def daemon(request, start_daemon, store, archive, record, tmp_path):
    server = request.getfixturevalue("postgres") if store else None
    if server:
        command = [f"{server.programs()}/psql", "--no-psqlrc", "-qv", "ON_ERROR_STOP=1", store["database"]]
        subprocess.run(command, input=archive.read("store.sql"), check=True)
    else:
        archive.extract("store.sqlite", tmp_path)
    change_store(NEVER_EXPIRING + shortening(record["step"] + 20), tmp_path, server, store.get("database"))
    started = start_daemon(data_dir=tmp_path, api_keys=KEYS, **store)
    started.key = OWNER
    return started


def likeness(first, second):
    """In decibels. Processors round differently, so the bytes may differ."""
    return 100 if first == second else psnr(decode(first), decode(second))


def test_jobs_the_dataset_and_models_are_whole(daemon, archive, record):
    done = {name: value for name, value in record["done"].items() if name != "expires_at"}
    assert done.items() <= look(daemon, done["id"]).items()
    assert result(daemon, done["id"]) == archive.read("result.png")
    assert record["dataset"].items() <= daemon.get(f"/v1/datasets/{DATASET}").json().items()
    evaluation = {"model": "prior", "dataset": DATASET, "sigma": 20, "prior_patches": 0}
    finished(daemon, daemon.post("/v1/evaluations", document=evaluation).checked().json()["id"])

    for model in ("cascade", "prior", "uploaded"):
        assert likeness(denoise(daemon, model, archive.read("noisy.png")), archive.read(f"{model}.png")) > 50
    for model in ("cascade", "prior"):
        assert daemon.get(f"/v1/models/{model}").json() == json.loads(archive.read(f"{model}.json"))
    queued = daemon.get("/v1/jobs", kind="denoise").json()["jobs"][0]
    assert queued["id"] != done["id"]
    assert likeness(result(daemon, queued["id"]), archive.read("prior.png")) > 50


def test_a_request_still_matches_the_idempotency_key_that_it_had(daemon, archive, record, request, store):
    """The release's fingerprint was the digest of a job's kind, stored parameters and input."""
    picture, server = archive.read("noisy.png"), request.getfixturevalue("postgres") if store else None
    parameters = {"model": "cascade", "sigma": 20.0, "strength": 1.0, "chroma_strength": 1.0}
    parameters |= {"channels": "joint", "solver": "auto", "output": "image", "metadata": "keep"}
    parameters["preview"] = False
    text = json.dumps(["denoise", parameters, sha256(picture).hexdigest()], sort_keys=True)
    key, fingerprint = (sha256(part.encode()).hexdigest() for part in ("first", text))
    job = record["done"]["id"]
    keying = f"UPDATE mrfd_jobs SET idempotency_key='{key}', fingerprint='{fingerprint}' WHERE id='{job}';"
    change_store(keying, daemon.data_dir, server, store.get("database"))
    path = "/v1/denoise?model=cascade&sigma=20&async=true"
    assert daemon.post(path, picture, headers={"Idempotency-Key": "first"}).checked().json()["id"] == job


def test_a_cascades_training_goes_on_from_its_checkpoint(daemon, archive, record):
    """A training that began afresh would have another curve, as its rate would fall from the first step."""

    def before_the_stop(curve):
        return [point for point in curve if point[0] <= record["step"]]

    metrics = finished(daemon, record["training"])["metrics"]
    assert metrics["step"] == record["step"] + 20
    assert before_the_stop(metrics["loss_curve"]) == before_the_stop(record["loss_curve"])
    assert likeness(denoise(daemon, "resumed", archive.read("noisy.png")), archive.read("resumed.png")) > 40


def test_a_model_belongs_to_the_key_that_trained_it_or_else_to_the_first_that_replaces_it(daemon, archive):
    for model in ("cascade", "prior"):
        assert DATASET.encode() not in daemon.get(f"/v1/models/{model}", key="bob").checked().body
        detail(daemon.request("DELETE", f"/v1/models/{model}", key="bob"), 403)
        daemon.request("DELETE", f"/v1/models/{model}").checked()
    daemon.request("PUT", "/v1/models/uploaded", archive.read("prior.json"), key="bob", replace=1).checked()
    detail(daemon.request("DELETE", "/v1/models/uploaded"), 403)
