"""Keys and daemons that share a store, and a store in trouble."""

import contextlib
import json
import os
import shutil
import signal
import sqlite3
import subprocess

import numpy as np
import pytest

from tests.bench.images import encode
from tests.daemon import detail, wait_until
from tests.http.jobs import QUICK, finished, look, noisy_png, result, submit, upload_scenes

TRAINERS = [{"name": name, "key": name, "can_train": True} for name in ("ann", "bob")]
RECIPE = {"kind": "rd", "sigma": 20, "steps": 2, "batch": 2, "patch": 16}
# A few hundred bytes, whose result takes over 100 KB.
SWELLING = {
    "image": encode(np.outer(np.arange(256) % 16, np.arange(256) % 17)),
    "format": "tiff",
    "depth": "float",
}


def train(daemon, key, **recipe):
    return daemon.post("/v1/trainings", document={**RECIPE, "dataset": f"{key}-secret", **recipe}, key=key)


def test_all_use_a_model_and_only_its_owner_changes_it_or_reads_its_datasets_name(start_daemon, store):
    daemon = start_daemon(api_keys=TRAINERS, **store)
    for key in ("ann", "bob"):
        upload_scenes(daemon, f"{key}-secret", key=key)
    finished(daemon, train(daemon, "ann", name="trained").json()["id"], key="ann")
    own = daemon.get("/v1/models/trained", key="ann")
    daemon.request("PUT", "/v1/models/uploaded", own.body, key="ann").checked()
    train(daemon, "ann", name="promised", steps=10**8).checked()
    for name in ("trained", "uploaded", "promised"):
        replacing = daemon.request("PUT", f"/v1/models/{name}", own.body, key="bob", replace="true")
        assert "another key" in detail(replacing, 403)
        assert "another key" in detail(train(daemon, "bob", name=name, replace=True), 403)
    detail(daemon.request("DELETE", "/v1/models/trained", key="bob"), 403)
    detail(daemon.get("/v1/datasets/ann-secret/file", path="0.png", key="bob"), 404)

    public = own.json()
    assert public["training"]["recipe"].pop("dataset") == "ann-secret"
    assert daemon.get("/v1/models/trained", key="bob").json() == public
    job = train(daemon, "bob", name="derived", **{"from": "trained"}).json()["id"]
    assert b"ann-secret" not in result(daemon, job, key="bob")
    assert "ann-secret" not in json.dumps(look(daemon, job, key="bob"))
    models = daemon.get("/v1/models", key="bob").json()["models"]
    assert [model["name"] for model in models if model["can_change"]] == ["derived"]
    daemon.post("/v1/denoise", noisy_png(1), model="trained", key="bob").checked()
    daemon.request("DELETE", "/v1/models/trained", key="ann").checked()


def test_results_count_against_the_limit_and_lock_no_other_key_out(start_daemon, store):
    daemon = start_daemon(**store)
    size = len(result(daemon, submit(daemon, **SWELLING, **QUICK)))
    daemon.request("DELETE", f"/v1/jobs/{daemon.get('/v1/jobs').json()['jobs'][0]['id']}").checked()
    daemon.stop()
    assert size > 50 * len(SWELLING["image"])

    daemon = start_daemon(api_keys=TRAINERS, max_stored_bytes=7 * size, **store)
    jobs = [submit(daemon, **SWELLING, **QUICK, key="ann") for _ in range(10)]
    errors = [look(daemon, job, wait=100, key="ann")["error"] for job in jobs]
    assert 2 <= errors.count(None) <= 3
    assert all(error["status"] == 507 and "max_stored_bytes" in error["detail"] for error in errors if error)
    finished(daemon, submit(daemon, **SWELLING, **QUICK, key="bob"), key="bob")


@pytest.mark.parametrize("is_need_known", [True, False])
def test_a_small_daemon_leaves_a_large_job_to_a_large_one(start_daemon, postgres, is_need_known):
    url, image = postgres.new_url(), noisy_png(1, 700)
    large = start_daemon(database=url)
    # The job is held back until only the small daemon is there to see it.
    body = "BEGIN NEW.lane = NEW.lane + 5; RETURN NEW; END"
    hold = f"CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS '{body}'"
    postgres.query(
        f"{hold}; CREATE TRIGGER hold BEFORE INSERT ON mrfd_jobs FOR EACH ROW EXECUTE FUNCTION hold()", url
    )
    job = submit(large, image, **QUICK, steps=1)
    large.stop()
    need = "memory_bytes" if is_need_known else 0
    postgres.query(
        f"DROP TRIGGER hold ON mrfd_jobs; UPDATE mrfd_jobs SET lane = lane % 5, memory_bytes = {need}", url
    )

    small = start_daemon(database=url, memory_budget="2MB")
    detail(small.post("/v1/denoise", image, **QUICK, steps=1, **{"async": "true"}), 413)
    is_left = (
        f"SELECT state = 'queued' AND memory_bytes > 0 AND token = {int(not is_need_known)} FROM mrfd_jobs"
    )
    wait_until(lambda: postgres.query(f"{is_left} WHERE id = '{job}'", url) == "t")
    finished(small, submit(small, noisy_png(2, 8), **QUICK))
    assert postgres.query(f"{is_left} WHERE id = '{job}'", url) == "t"
    large.start()
    finished(small, job)


@pytest.fixture(params=["6m", "64m"])
def small_disk(request, tmp_path):
    command = ["mount", "-t", "tmpfs", "-o", f"size={request.param}", "tmpfs", tmp_path]
    if subprocess.run(command, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs a right that this user lacks")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def fill(disk):
    with open(disk / "filler", "ab", buffering=0) as file, contextlib.suppress(OSError):
        while True:
            file.write(bytes(1 << 16))


@pytest.mark.parametrize("restarts", [False, True])
def test_deleting_frees_a_disk_that_another_program_filled(start_daemon, small_disk, restarts):
    daemon, image = start_daemon(data_dir=small_disk), encode(
        np.random.default_rng(1).random((256, 256)), "float"
    )
    jobs = []
    for _ in range(4):
        jobs.append(submit(daemon, image, **QUICK, steps=1))
        size = len(result(daemon, jobs[-1]))
    if restarts:
        daemon.stop()
    fill(small_disk)
    if restarts:
        daemon.start()
    assert "disk is full" in detail(daemon.post("/v1/denoise", image, **QUICK, **{"async": "true"}), 507)
    reserve = small_disk / "store.reserve"
    whole = min(12 << 20, shutil.disk_usage(small_disk).total // 6)
    for pair in (jobs[:2], jobs[2:]):
        for job in pair:
            assert daemon.request("DELETE", f"/v1/jobs/{job}").status == 204
        wait_until(lambda: reserve.stat().st_size == whole and shutil.disk_usage(small_disk).free > size)
        fill(small_disk)
    daemon.stop()


@pytest.mark.parametrize("small_disk", ["64m"], indirect=True)
@pytest.mark.parametrize("seconds", [0, pytest.param(25, marks=pytest.mark.slow)])
def test_a_trained_model_waits_for_room_on_the_disk(start_daemon, small_disk, seconds):
    daemon = start_daemon(data_dir=small_disk)
    upload_scenes(daemon, "ann-secret")
    fill(small_disk)
    filler = small_disk / "filler"
    os.truncate(filler, filler.stat().st_size - (2400 << 10))  # room for the job, and not for its model
    recipe = {"kind": "cascade", "from": "quality", "patch": 32, "steps": 1}
    job = train(daemon, "ann", name="waiting", **recipe).checked().json()["id"]
    wait_until(lambda: daemon.events("result_waiting"))
    assert look(daemon, job, wait=seconds)["state"] == "running"
    filler.unlink()
    finished(daemon, job)
    daemon.stop()


@pytest.mark.parametrize("method", ["vacuum", "dump"])
def test_a_store_that_was_restored_from_a_copy_takes_jobs_and_shrinks(start_daemon, tmp_path, method):
    daemon, copy = start_daemon(), tmp_path / "store.sqlite"
    job = submit(daemon, **SWELLING, **QUICK)
    expected = result(daemon, job)
    with contextlib.closing(sqlite3.connect(daemon.data_dir / "store.sqlite")) as original:
        if method == "vacuum":
            original.execute("VACUUM INTO ?", [str(copy)])
        else:
            with contextlib.closing(sqlite3.connect(copy)) as restored:
                restored.executescript("\n".join(original.iterdump()))
    size = copy.stat().st_size
    daemon = start_daemon(data_dir=tmp_path)
    assert result(daemon, job) == expected
    finished(daemon, submit(daemon, noisy_png(1), **QUICK))
    daemon.request("DELETE", f"/v1/jobs/{job}").checked()
    wait_until(lambda: copy.stat().st_size < size - len(expected) / 2)


def test_a_daemon_leaves_a_server_that_became_read_only(start_daemon, postgres):
    """Its connections stay read-only for good, as after a failover, while new ones can write again."""
    postgres.query("CREATE DATABASE failing")
    url = postgres.url.removesuffix("postgres") + "failing"
    daemon = start_daemon(database=url)
    job = submit(daemon, noisy_png(1), **QUICK)
    finished(daemon, job)
    demote = "BEGIN PERFORM set_config(''default_transaction_read_only'', ''on'', false); RETURN NULL; END"
    postgres.query(f"CREATE FUNCTION demote() RETURNS trigger LANGUAGE plpgsql AS '{demote}'", url)
    postgres.query("CREATE TRIGGER demote AFTER UPDATE OR INSERT ON mrfd_jobs EXECUTE FUNCTION demote()", url)
    postgres.query("ALTER DATABASE failing SET default_transaction_read_only = on")
    wait_until(lambda: daemon.get("/ready").status == 503)
    assert daemon.get("/health").status == 200
    postgres.query("ALTER DATABASE failing RESET default_transaction_read_only")
    postgres.query("DROP TRIGGER demote ON mrfd_jobs", url)
    wait_until(lambda: daemon.get("/ready").status == 200)
    finished(daemon, submit(daemon, noisy_png(1), **QUICK))


def test_a_server_that_answers_no_new_connection_does_not_hold_up_a_stop(start_daemon, postgres):
    url = postgres.new_url() + "&application_name=unanswered&connect_timeout=0"
    daemon = start_daemon(database=url, grace_seconds=0)
    with postgres.paused("unanswered"), contextlib.ExitStack() as stack:
        postgres.process.send_signal(signal.SIGSTOP)
        stack.callback(postgres.process.send_signal, signal.SIGCONT)
        for _ in range(20):
            stack.enter_context(daemon.connect()).sendall(b"GET /v1/jobs HTTP/1.0\r\n\r\n")
        wait_until(lambda: daemon.metric("mrfd_open_requests") > 20)
        daemon.stop()
