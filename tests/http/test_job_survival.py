"""Acknowledged jobs outlive kills, pauses and restarts of the database."""

import http.client
import math
import random
import signal
import statistics
import threading
import time

import pytest

from tests.daemon import wait_until
from tests.http.jobs import QUICK, look, noisy_png, result, submit


def slow_enough(daemon, image):
    """Parameters with which a job outlasts some dozens of plain requests, on any build and machine."""
    wanted = 50 * statistics.median(daemon.get("/metrics").seconds for _ in range(9))
    taken = daemon.post("/v1/denoise", image, **QUICK, steps=5).checked().stage_seconds("solve")
    return {**QUICK, "steps": min(200, math.ceil(5 * wanted / taken))}


def submit_until_acknowledged(daemon, image, key, options):
    """A client that loses its reply sends the request again, under the same key."""

    def attempt():
        try:
            headers = {"Idempotency-Key": key, "Prefer": "respond-async"}
            reply = daemon.post("/v1/denoise", image, headers=headers, **options)
            return reply.status != 503 and reply.checked().json()["id"]
        except (ConnectionError, http.client.HTTPException):
            return None

    return wait_until(attempt)


@pytest.mark.parametrize("kills", [3, pytest.param(20, marks=pytest.mark.slow)])
def test_no_job_is_lost_or_changed_by_kills(start_daemon, kills):
    daemon = start_daemon(lease_seconds=3600)
    images = [noisy_png(seed, 96) for seed in range(10)]
    options = slow_enough(daemon, images[0])
    calm = [daemon.post("/v1/denoise", image, **options).checked() for image in images]
    batch_seconds = sum(reply.seconds for reply in calm)
    chance, jobs, unfinished = random.Random(kills), [], 0

    def submit_batch():
        for image in images:
            jobs.append(submit_until_acknowledged(daemon, image, str(len(jobs)), options))

    # A kill may find no job at work, and then it proves nothing.
    while len(jobs) < 10 * kills or not unfinished:
        assert len(jobs) < 500
        client = threading.Thread(target=submit_batch)
        client.start()
        time.sleep(chance.uniform(0, batch_seconds / 2))
        daemon.kill()
        daemon.start()
        unfinished += any(job["state"] != "succeeded" for job in daemon.get("/v1/jobs").json()["jobs"])
        client.join()

    assert len(set(jobs)) == len(jobs)
    for index, job in enumerate(jobs):
        assert result(daemon, job) == calm[index % 10].body
    assert len(daemon.get("/v1/jobs", limit=1000).json()["jobs"]) == len(jobs)


@pytest.mark.parametrize("count", [18, pytest.param(150, marks=pytest.mark.slow)])
def test_each_job_gets_one_result_through_a_kill_a_pause_and_a_database_crash(start_daemon, postgres, count):
    url = postgres.new_url()
    killed, paused, steady = daemons = [
        start_daemon(database=url, workers=1, lease_seconds=1) for _ in range(3)
    ]
    images = [noisy_png(seed, 96) for seed in range(3)]
    options = slow_enough(steady, images[0])
    calm = [steady.post("/v1/denoise", image, **options).checked().body for image in images]
    jobs = []

    def submit_some(targets):
        for _ in range(count // 3):
            index = len(jobs)
            jobs.append(
                submit_until_acknowledged(
                    targets[index % len(targets)], images[index % 3], str(index), options
                )
            )

    def catch_at_work(daemon):
        while not daemon.metric("mrfd_running_work") + daemon.metric("mrfd_queue_length") > 1:
            jobs.append(submit(daemon, images[len(jobs) % 3], **options))

    submit_some(daemons)
    catch_at_work(killed)
    killed.kill()
    catch_at_work(paused)
    paused.process.send_signal(signal.SIGSTOP)
    submit_some([steady])
    postgres.stop()
    assert steady.get("/v1/jobs").status == 503
    assert steady.post("/v1/denoise", images[0], **options).body == calm[0]
    postgres.start()
    for job in jobs:
        result(steady, job)
    ends = {job: look(steady, job)["finished_at"] for job in jobs}
    paused.process.send_signal(signal.SIGCONT)
    submit_some([paused, steady])

    for index, job in enumerate(jobs):
        assert result(paused, job) == result(steady, job) == calm[index % 3]
    assert ends == {job: look(paused, job)["finished_at"] for job in ends}
    assert int(postgres.query("SELECT count(*) FROM mrfd_jobs WHERE token > 1", url)) > 0
    assert int(postgres.query("SELECT count(*) FROM mrfd_links", url)) == len(jobs)
    logged = [event["id"] for daemon in daemons for event in daemon.events("job")]
    assert len(logged) == len(set(logged))
