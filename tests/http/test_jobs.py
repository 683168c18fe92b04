"""Denoising and inpainting as jobs, on both databases."""

import signal
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.bench.images import encode
from tests.daemon import detail, run_mrfd, wait_until
from tests.http.jobs import ENDLESS, QUICK, TWO_KEYS, finished, look, noisy_png, once, result, running, submit


def test_a_job_gives_what_the_request_gives(start_daemon, store):
    daemon, image = start_daemon(**store), noisy_png(1)
    direct = daemon.post("/v1/denoise", image, **QUICK).checked()
    accepted = daemon.post("/v1/denoise", image, headers={"Prefer": "wait=5, respond-async"}, **QUICK)
    assert accepted.status == 202
    job = daemon.get(accepted.headers["Location"], wait=60).json()
    assert (job["kind"], job["state"], job["progress"], job["error"]) == ("denoise", "succeeded", 1, None)
    assert job["parameters"]["sigma"] == job["metrics"]["sigma"] == 20
    assert job["created_at"] <= job["started_at"] <= job["finished_at"] < job["expires_at"]

    stored = daemon.get(f"/v1/jobs/{job['id']}/result")
    assert stored.body == direct.body
    for name in ("Content-Type", "X-Model", "X-Method", "X-Sigma"):
        assert stored.headers[name] == direct.headers[name]
    assert stored.stage_seconds("solve") > 0
    assert "image" in detail(daemon.get(f"/v1/jobs/{job['id']}/result", output="sample"), 404)

    assert daemon.request("DELETE", f"/v1/jobs/{job['id']}").status == 204
    assert "no job" in detail(daemon.get(f"/v1/jobs/{job['id']}"), 404)


def test_one_sampling_job_stores_its_other_views(daemon):
    mask = np.zeros((24, 24))
    mask[10:12] = 255
    files = [("image", "a.png", noisy_png(2, 24)), ("mask", "m.png", encode(mask))]
    options = {"files": files, "model": "rd", "method": "mmse", "max_samples": 8, "sigma": 20}
    job = daemon.post("/v1/inpaint", **options, **{"async": "true"}).checked().json()["id"]
    assert finished(daemon, job)["kind"] == "inpaint"
    for output in ("image", "uncertainty", "sample"):
        direct = daemon.post("/v1/inpaint", **options, output=output).checked()
        assert daemon.get(f"/v1/jobs/{job}/result", output=output).body == direct.body


def test_what_can_be_refused_at_once_is_and_the_rest_fails_with_its_reason(daemon):
    image, later = noisy_png(3), {"async": "true"}
    assert "sigma" in detail(daemon.post("/v1/denoise", image, sigma=-1, **later), 400)
    assert "nothing" in detail(daemon.post("/v1/denoise", image, model="nothing", **later), 400)
    assert "async" in detail(daemon.post("/v1/denoise", image, **{"async": "maybe"}), 400)
    detail(daemon.post("/v1/denoise", b"no picture", **QUICK, **later), 415)

    job = finished(daemon, submit(daemon, image[:100] + bytes(20) + image[120:], **QUICK), "failed")
    assert job["error"]["status"] == 422
    assert job["error"]["detail"] in detail(daemon.get(f"/v1/jobs/{job['id']}/result"), 409)


def test_progress_rises_and_cancelling_stops_that_job_alone(start_daemon, store):
    daemon = start_daemon(workers=1, **store)
    first = submit(daemon, noisy_png(4, 128), **QUICK, steps=200, solver="cholesky")
    second, waiting = (submit(daemon, noisy_png(4, 256), **ENDLESS) for _ in range(2))
    early = once(daemon, first, lambda job: job["progress"] > 0 and job["eta_seconds"])
    assert "running" in detail(daemon.get(f"/v1/jobs/{first}/result"), 409)
    assert look(daemon, waiting)["state"] == "queued"
    assert daemon.post(f"/v1/jobs/{waiting}/cancel").json()["state"] == "cancelled"

    with ThreadPoolExecutor() as threads:
        poll = threads.submit(finished, daemon, first, "cancelled")
        assert daemon.post(f"/v1/jobs/{first}/cancel").json()["state"] == "cancelled"
        assert early["progress"] <= poll.result()["progress"] < 1
    wait_until(lambda: daemon.metric("mrfd_running_work") == 1)
    running(daemon, second)
    daemon.request("DELETE", f"/v1/jobs/{second}").checked()
    wait_until(lambda: daemon.metric("mrfd_running_work") == daemon.metric("mrfd_memory_reserved_bytes") == 0)


def test_one_keys_long_jobs_hold_up_neither_quick_jobs_nor_another_key(start_daemon):
    daemon = start_daemon(workers=1, api_keys=TWO_KEYS, max_queued_jobs=2, grace_seconds=0)
    daemon.key, image = "ann-key", noisy_png(5, 256)
    for _ in range(2):
        running(daemon, submit(daemon, image, **ENDLESS))
    finished(daemon, submit(daemon, noisy_png(5), **QUICK))
    for _ in range(2):
        submit(daemon, image, **ENDLESS)
    refused = daemon.post("/v1/denoise", image, **ENDLESS, **{"async": "true"})
    assert "max_queued_jobs" in detail(refused, 429) and refused.headers["Retry-After"]
    running(daemon, submit(daemon, image, key="bob-key", **ENDLESS), key="bob-key")


def test_jobs_belong_to_the_name_of_a_key(start_daemon):
    daemon = start_daemon(api_keys=[*TWO_KEYS, {"name": "ann", "key": "rotated-key"}])
    repeat = {"headers": {"Idempotency-Key": "once"}, **QUICK}
    job = submit(daemon, noisy_png(6), key="ann-key", **repeat)
    for method, tail in (("GET", ""), ("GET", "/result"), ("POST", "/cancel"), ("DELETE", "")):
        detail(daemon.request(method, f"/v1/jobs/{job}{tail}", key="bob-key"), 404)
    assert daemon.get("/v1/jobs", key="bob-key").json() == {"jobs": [], "next": None}
    assert submit(daemon, noisy_png(6), key="bob-key", **repeat) != job
    assert submit(daemon, noisy_png(6), key="rotated-key", **repeat) == job
    for other in ({"body": noisy_png(7)}, {"body": noisy_png(6), "strength": 2}):
        reply = daemon.post("/v1/denoise", key="ann-key", **other, **repeat, **{"async": "true"})
        assert job in detail(reply, 422)
    finished(daemon, job, key="rotated-key")


def test_pages_list_each_job_once_while_jobs_come_and_go(start_daemon, store):
    daemon = start_daemon(**store)
    jobs = [submit(daemon, noisy_png(8, 8), **QUICK) for _ in range(7)]
    page = daemon.get("/v1/jobs", limit=3).json()
    seen = [job["id"] for job in page["jobs"]]
    while page["next"]:
        daemon.request("DELETE", f"/v1/jobs/{seen[-1]}").checked()
        submit(daemon, noisy_png(8, 8), **QUICK)
        page = daemon.get("/v1/jobs", limit=3, after=page["next"]).json()
        seen += [job["id"] for job in page["jobs"]]
    assert seen == jobs[::-1]
    assert daemon.get("/v1/jobs", state="failed").json()["jobs"] == []
    assert len(daemon.get("/v1/jobs", kind="denoise").json()["jobs"]) == 7
    assert "after" in detail(daemon.get("/v1/jobs", after="12"), 400)


def test_a_result_expires_and_gives_its_room_back(start_daemon):
    image = noisy_png(9)
    daemon = start_daemon(result_ttl_seconds=1, max_stored_bytes=len(image) + 10)
    job = submit(daemon, image, **QUICK)
    too_large = daemon.post("/v1/denoise", noisy_png(9, 64), **QUICK, **{"async": "true"})
    assert "max_stored_bytes" in detail(too_large, 507)
    wait_until(lambda: daemon.get(f"/v1/jobs/{job}").status == 404)
    submit(daemon, image, **QUICK)


def test_one_key_cannot_fill_the_store_for_the_others(start_daemon, store):
    images = [noisy_png(seed) for seed in range(12)]
    daemon = start_daemon(api_keys=TWO_KEYS, max_stored_bytes=10 * len(images[0]), **store)
    replies = [daemon.post("/v1/datasets/full", files=[("image", f"{n}.png", image)], key="ann-key")
               for n, image in enumerate(images)]
    assert 4 <= sum(reply.status < 300 for reply in replies) <= 5
    assert "your key holds" in detail(replies[-1], 507)
    job = {"async": "true", **QUICK}
    assert "your key holds" in detail(daemon.post("/v1/denoise", images[0], key="ann-key", **job), 507)
    submit(daemon, images[0], key="bob-key", **QUICK)


def test_a_synchronous_request_writes_nothing(start_daemon):
    daemon = start_daemon()

    def files():
        return {path: path.read_bytes() for path in daemon.data_dir.iterdir() if "-shm" not in path.name}

    before = files()
    daemon.post("/v1/denoise", noisy_png(10), **QUICK).checked()
    assert files() == before
    assert all(path.stat().st_mode & 0o077 == 0 for path in [daemon.data_dir, *before])


def test_a_locked_store_stalls_neither_health_nor_requests(start_daemon):
    daemon = start_daemon(workers=1)
    blocker = sqlite3.connect(daemon.data_dir / "store.sqlite", isolation_level=None)
    blocker.execute("BEGIN IMMEDIATE")
    with ThreadPoolExecutor(13) as threads:
        upload = threads.submit(daemon.post, "/v1/datasets/waiting", noisy_png(11))
        jobs = [threads.submit(submit, daemon, noisy_png(11), **QUICK) for _ in range(12)]
        wait_until(
            lambda: daemon.metric("mrfd_running_work") == 1 and daemon.metric("mrfd_open_requests") > 13
        )
        direct = daemon.post("/v1/denoise", noisy_png(11), **QUICK).checked()
        assert daemon.get("/health").status == 200 and not any(task.done() for task in [upload, *jobs])
        blocker.close()
    assert upload.result().status == 201
    assert all(result(daemon, job.result()) == direct.body for job in jobs)


def test_a_full_disk_is_refused_and_damages_nothing(start_daemon, tmp_path):
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=6m", "tmpfs", tmp_path], capture_output=True
    ).returncode:
        pytest.skip("mounting a small disk needs a right that this user lacks")
    try:
        daemon = start_daemon(data_dir=tmp_path)
        image, options, jobs = (
            encode(np.random.default_rng(1).random((256, 256)), "float"),
            {**QUICK, "steps": 1},
            [],
        )
        while (reply := daemon.post("/v1/denoise", image, **options, **{"async": "true"})).status == 202:
            jobs.append(reply.json()["id"])
        assert "disk is full" in detail(reply, 507) and len(jobs) > 3
        direct = daemon.post("/v1/denoise", image, **options).checked().body
        assert all(result(daemon, job) == direct for job in jobs)
        for job in jobs:
            daemon.request("DELETE", f"/v1/jobs/{job}").checked()
        assert result(daemon, submit(daemon, image, **options)) == direct
        daemon.stop()
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_sigterm_puts_a_long_job_back_in_the_queue(start_daemon, store):
    daemon = start_daemon(workers=1, lease_seconds=3600, grace_seconds=0.2, **store)
    job = submit(daemon, noisy_png(12, 256), **ENDLESS)
    running(daemon, job)
    daemon.stop()
    daemon.start()
    wait_until(lambda: daemon.metric("mrfd_running_work") == 1)
    daemon.post(f"/v1/jobs/{job}/cancel").checked()


def test_a_silent_database_does_not_hold_up_a_stop(start_daemon, postgres):
    url = postgres.new_url() + "&application_name=silenced"
    daemon = start_daemon(database=url, grace_seconds=0.2)
    finished(daemon, submit(daemon, noisy_png(13), **QUICK))
    with postgres.paused("silenced"), ThreadPoolExecutor() as threads:
        stuck = threads.submit(daemon.get, "/v1/jobs")
        wait_until(lambda: daemon.metric("mrfd_open_requests") > 1)
        daemon.post("/v1/denoise", noisy_png(13), **QUICK).checked()
        daemon.process.send_signal(signal.SIGTERM)
        assert daemon.process.wait(30) == 0
        stuck.exception()
    daemon.kill()


def test_a_store_that_cannot_be_used_stops_the_start_and_says_why(start_daemon, tmp_path):
    daemon = start_daemon()
    daemon.stop()
    with sqlite3.connect(daemon.data_dir / "store.sqlite") as database:
        database.execute("UPDATE mrfd_schema SET version = 99")
    refused = run_mrfd("serve", "--port=0", "--data-dir", daemon.data_dir)
    assert refused.returncode != 0 and "schema version 99" in refused.stderr
    refused = run_mrfd("serve", "--port=0", "--data-dir", tmp_path, "--database=postgresql://me:secret%zz@")
    assert refused.returncode != 0 and "postgresql://" in refused.stderr and "secret" not in refused.stderr
