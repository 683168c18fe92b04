"""Fails each allocation of a request in turn, most libraries' too. Under ASan this also finds leaks."""

import contextlib
import ctypes
import functools
import http.client
import itertools
import mmap
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.bench.images import add_noise, encode
from tests.daemon import detail, wait_until
from tests.http.jobs import noisy_png
from tests.pictures import scene

COLOUR = add_noise(np.dstack([scene(16)] * 3), 20, seed=0)
MASK = encode(np.eye(16) * 255)
REQUESTS = {
    "png": ("POST", "/v1/denoise", {"body": noisy_png(side=16)}),
    "jpeg": ("POST", "/v1/denoise?model=rd&sigma=20", {"body": encode(COLOUR, "jpeg")}),
    "tiff": ("POST", "/v1/denoise?model=rd&sigma=20&output=residual", {"body": encode(COLOUR, "float")}),
    "webp": ("POST", "/v1/denoise?model=rd&sigma=20", {"body": encode(COLOUR, "webp")}),
    "cholesky": (
        "POST",
        "/v1/denoise?model=rd&sigma=20&solver=cholesky&steps=1",
        {"body": noisy_png(side=8)},
    ),
    "mmse": ("POST", "/v1/denoise?model=rd&sigma=20&method=mmse&max_samples=4", {"body": noisy_png(side=8)}),
    "form": (
        "POST",
        "/v1/inpaint?model=rd",
        {"files": [("image", "a", noisy_png(side=16)), ("mask", "m", MASK)]},
    ),
    "noise": ("POST", "/v1/noise", {"body": noisy_png(side=32)}),
    "models": ("GET", "/v1/models", {}),
    "refusal": ("POST", "/v1/denoise?sigma=much", {"body": b"x"}),
}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    if "thread" in os.environ.get("SANITIZE", ""):
        pytest.skip("ThreadSanitizer allows no allocator in front of its own")
    path = tmp_path_factory.mktemp("preload") / "failing_malloc.so"
    source = Path(__file__).with_name("failing_malloc.c")
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", path, source], check=True)
    return path


@pytest.fixture
def countdown(tmp_path):
    with open(tmp_path / "countdown", "w+b") as file:
        file.truncate(8)
        return ctypes.c_long.from_buffer(mmap.mmap(file.fileno(), 8))


@pytest.fixture
def daemon(start_daemon, library, countdown, tmp_path):
    environment = {
        "LD_PRELOAD": str(library),
        "FAILING_MALLOC": str(tmp_path / "countdown"),
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }
    return start_daemon(env=environment, workers=2)


def settle(daemon, countdown):
    """A request goes on allocating after its reply, and would take the failure that is meant for the next."""

    def is_asleep():
        before = countdown.value
        threads = Path(f"/proc/{daemon.process.pid}/task").glob("*/stat")
        states = {thread.read_text().rpartition(")")[2].split()[0] for thread in threads}
        return states == {"S"} and countdown.value == before

    wait_until(lambda: is_asleep() and is_asleep())


def replies_under_each_failure(daemon, countdown, send):
    """Without memory even for a refusal the daemon hangs up, which gives no reply."""
    settle(daemon, countdown)
    for turn in itertools.count(1):
        countdown.value = turn
        with contextlib.suppress(ConnectionResetError, BrokenPipeError, http.client.HTTPException):
            yield send()
        settle(daemon, countdown)
        if countdown.value > 0:
            countdown.value = 0
            return


@pytest.mark.parametrize("name", REQUESTS)
def test_a_failed_allocation_gives_a_503_or_the_right_reply(daemon, countdown, name):
    method, path, options = REQUESTS[name]
    send = functools.partial(daemon.request, method, path, **options)
    right = send()
    assert right.status == (400 if name == "refusal" else 200)
    replies = list(replies_under_each_failure(daemon, countdown, send))
    refusals = [reply for reply in replies if (reply.status, reply.body) != (right.status, right.body)]
    assert refusals and all("memory" in detail(reply, 503) for reply in refusals)
    assert send().body == right.body
    wait_until(lambda: daemon.metric("mrfd_memory_reserved_bytes") == 0)


@pytest.mark.slow
def test_a_failed_allocation_never_loses_a_job_or_changes_its_result(daemon, countdown):
    path, picture = "/v1/denoise?model=rd&sigma=20", noisy_png(side=8)
    right = daemon.post(path, picture).checked().body

    def submit_and_wait():
        reply = daemon.post(path + "&async=true", picture)
        if reply.status == 202:
            daemon.get(reply.headers["Location"], wait=0.2)
        return reply

    replies = list(replies_under_each_failure(daemon, countdown, submit_and_wait))
    assert {reply.status for reply in replies} == {202, 503}
    for location in (reply.headers["Location"] for reply in replies if reply.status == 202):
        job = daemon.get(location, wait=60).json()
        if job["state"] == "succeeded":
            assert daemon.get(location + "/result").body == right
        else:
            assert job["state"] == "failed" and "memory" in str(job["error"])
