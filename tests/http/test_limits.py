"""Limits, overload, clients that stall or leave, and the stop."""

import contextlib
import select
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.bench.images import encode
from tests.daemon import detail, wait_until
from tests.http.jobs import noisy_png
from tests.http.support import begin_endless, begin_post, status_from
from tests.pictures import scene

QUICK = {"model": "rd", "sigma": 20}
PATIENT = {"max_work_seconds": 1e6}


def is_at_rest(daemon):
    gauges = ("mrfd_memory_reserved_bytes", "mrfd_running_work", "mrfd_queue_length")
    return daemon.metric("mrfd_open_requests") == 1 and not any(map(daemon.metric, gauges))


def test_an_upload_past_the_limit_gets_its_status_however_it_is_sent(start_daemon):
    daemon = start_daemon(max_upload_bytes="100K")
    assert "max_upload_bytes" in detail(daemon.post("/v1/denoise", bytes(102_401)), 413)
    assert detail(daemon.post("/v1/denoise", bytes(102_400)), 415)
    assert detail(daemon.post("/v1/denoise", bytes(30_000_000)), 413)
    assert detail(daemon.post("/v1/denoise", (bytes(50_000) for _ in range(100))), 413)
    assert status_from(begin_post(daemon, "/v1/denoise", 10**12)) == 413
    wait_until(lambda: is_at_rest(daemon))


def test_a_missing_key_is_reported_to_a_client_that_sends_everything_first(start_daemon):
    assert detail(start_daemon(api_key="secret").post("/v1/denoise", bytes(30_000_000), key=""), 401)


def claiming_size(png, width, height):
    header = b"IHDR" + struct.pack(">II", width, height) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


def test_size_work_and_memory_are_refused_from_the_header(start_daemon):
    daemon = start_daemon(max_pixels=10_000_000, memory_budget="8MB", max_work_seconds=30)
    assert "pixels" in detail(daemon.post("/v1/denoise", claiming_size(noisy_png(), 60_000, 60_000)), 413)
    large = encode(np.tile(scene(300), (10, 10)))
    assert "memory_budget" in detail(daemon.post("/v1/denoise", large, **QUICK), 413)
    assert "max_work_seconds" in detail(daemon.post("/v1/denoise", large, model="foe-5x5", steps=200), 422)
    assert "memory_budget" in detail(daemon.post("/v1/denoise", bytes(5 << 20)), 413)


def test_uploads_in_flight_count_against_the_budget_of_their_key_alone(start_daemon):
    daemon = start_daemon(memory_budget="64MB", api_key="one", api_keys=[{"name": "other", "key": "two"}])
    with begin_post(daemon, "/v1/denoise", 32 << 20, bytes(30 << 20), key="one"):
        wait_until(lambda: daemon.metric("mrfd_memory_reserved_bytes") >= 30 << 20)
        refusal = daemon.post("/v1/denoise", bytes(8 << 20))
        assert "memory" in detail(refusal, 429) and refusal.headers["Retry-After"]
        assert detail(daemon.post("/v1/denoise", bytes(8 << 20), key="two"), 415)
    wait_until(lambda: is_at_rest(daemon))


def test_a_full_queue_refuses_its_key_alone_and_empties_when_clients_leave(start_daemon):
    keys = [{"name": "other", "key": "two"}]
    daemon = start_daemon(workers=1, max_queue=1, api_key="one", api_keys=keys, **PATIENT)
    with begin_endless(daemon, "one"), begin_endless(daemon, "one"):
        wait_until(lambda: daemon.metric("mrfd_running_work") == 2)
        refusal = daemon.post("/v1/denoise", noisy_png(), **QUICK)
        assert "queue" in detail(refusal, 429) and int(refusal.headers["Retry-After"]) >= 1
        assert daemon.post("/v1/denoise", noisy_png(), key="two", **QUICK).status == 200
    wait_until(lambda: is_at_rest(daemon))
    assert [line["status"] for line in daemon.events("request")].count(499) == 2


def test_under_overload_each_reply_is_the_right_image_or_a_refusal(start_daemon):
    daemon = start_daemon(workers=3, max_queue=2)
    uploads = [noisy_png(seed=seed) for seed in range(4)]
    calm = [daemon.post("/v1/denoise", upload, **QUICK).checked().body for upload in uploads]
    with ThreadPoolExecutor(24) as clients:
        replies = list(clients.map(lambda i: daemon.post("/v1/denoise", uploads[i % 4], **QUICK), range(96)))
    assert any(reply.status == 200 for reply in replies)
    assert all(reply.status == 429 or reply.body == calm[i % 4] for i, reply in enumerate(replies))


def test_stalled_uploads_hold_up_nobody_and_leave_nothing(start_daemon):
    daemon = start_daemon(workers=1)
    with contextlib.ExitStack() as stalled:
        for _ in range(100):
            stalled.enter_context(begin_post(daemon, "/v1/denoise", 500 << 20, b"\x89PNG"))
        stalled.enter_context(daemon.connect()).sendall(b"POST /v1/denoise HTT")
        wait_until(lambda: daemon.metric("mrfd_open_requests") == 101)
        assert daemon.post("/v1/denoise", noisy_png(), **QUICK).status == 200
    wait_until(lambda: is_at_rest(daemon) and daemon.metric("mrfd_open_connections") == 1)


def test_dripping_headers_and_bodies_are_cut_off(start_daemon):
    daemon = start_daemon(upload_seconds=0.3, idle_seconds=1)
    with begin_post(daemon, "/v1/denoise", 10**6) as body, daemon.connect() as head:
        head.sendall(b"GET /health HTTP/1.1\r\nX-Slow: ")
        for peer in (head, body):
            for _ in range(600):
                if select.select([peer], [], [], 0.05)[0]:
                    break
                peer.send(b"x")
            assert status_from(peer) is None
    wait_until(lambda: [line["status"] for line in daemon.events("request")] == [408])


def test_a_client_that_leaves_during_its_reply_leaves_nothing(start_daemon):
    daemon = start_daemon()
    picture = noisy_png(side=1200)
    path = "/v1/denoise?model=rd&sigma=20&steps=1&format=tiff&depth=float"
    assert status_from(begin_post(daemon, path, len(picture), picture)) == 200
    wait_until(lambda: is_at_rest(daemon))


def test_past_the_connection_limit_comes_a_503(start_daemon):
    daemon = start_daemon(max_connections=2)
    with daemon.connect(), daemon.connect():
        refusal = daemon.get("/v1/models")
        assert "max_connections" in detail(refusal, 503) and refusal.headers["Retry-After"]
        assert daemon.get("/health").status == 200
    wait_until(lambda: daemon.get("/metrics").status == 200)


def test_sigterm_refuses_new_work_and_finishes_the_old(start_daemon):
    daemon = start_daemon(grace_seconds=100)
    picture = noisy_png()
    under_way = begin_post(daemon, "/v1/denoise?model=rd&sigma=20", len(picture), picture[:100])
    wait_until(lambda: daemon.metric("mrfd_open_requests") == 2)
    daemon.process.terminate()
    wait_until(lambda: daemon.get("/ready").status == 503)
    assert daemon.get("/health").status == 200
    assert "stopping" in detail(daemon.post("/v1/denoise", picture, **QUICK), 503)
    under_way.sendall(picture[100:])
    assert status_from(under_way) == 200
    assert daemon.process.wait(60) == 0


@pytest.mark.parametrize("workers", [1, 3])
def test_work_that_outlasts_the_grace_time_is_told_so(start_daemon, workers):
    daemon = start_daemon(grace_seconds=0.05, workers=workers, **PATIENT)
    endless = [begin_endless(daemon) for _ in range(2)]
    with begin_post(daemon, "/v1/denoise", 1000):
        wait_until(lambda: daemon.metric("mrfd_running_work") == 2)
        daemon.stop()
    assert [status_from(peer) for peer in endless] == [503, 503]
