"""Fails each allocation of a request in turn, most libraries' too. Under ASan this also finds leaks."""

import ctypes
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
from tests.http.support import noisy_png, scene

COLOUR = add_noise(np.dstack([scene(16)] * 3), 20, seed=0)
MASK = encode(np.eye(16) * 255)
REQUESTS = {
    "png": ("POST", "/v1/denoise", {"body": noisy_png(16)}),
    "jpeg": ("POST", "/v1/denoise?model=rd&sigma=20", {"body": encode(COLOUR, "jpeg")}),
    "tiff": ("POST", "/v1/denoise?model=rd&sigma=20&output=residual", {"body": encode(COLOUR, "float")}),
    "webp": ("POST", "/v1/denoise?model=rd&sigma=20", {"body": encode(COLOUR, "webp")}),
    "cholesky": ("POST", "/v1/denoise?model=rd&sigma=20&solver=cholesky&steps=1", {"body": noisy_png(8)}),
    "mmse": ("POST", "/v1/denoise?model=rd&sigma=20&method=mmse&max_samples=4", {"body": noisy_png(8)}),
    "form": ("POST", "/v1/inpaint?model=rd", {"files": [("image", "a", noisy_png(16)), ("mask", "m", MASK)]}),
    "noise": ("POST", "/v1/noise", {"body": noisy_png(32)}),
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


@pytest.mark.parametrize("name", REQUESTS)
def test_a_failed_allocation_gives_a_503_or_the_right_reply(start_daemon, library, tmp_path, name):
    method, path, options = REQUESTS[name]
    with open(tmp_path / "countdown", "w+b") as file:
        file.truncate(8)
        countdown = ctypes.c_long.from_buffer(mmap.mmap(file.fileno(), 8))
    checks = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    environment = {"LD_PRELOAD": str(library), "FAILING_MALLOC": file.name, "ASAN_OPTIONS": checks}
    daemon = start_daemon(env=environment, workers=2)
    right, refusals = daemon.request(method, path, **options), 0
    assert right.status == (400 if name == "refusal" else 200)
    for turn in itertools.count(1):
        countdown.value = turn
        try:
            reply = daemon.request(method, path, **options)
            if (reply.status, reply.body) != (right.status, right.body):
                assert "memory" in detail(reply, 503), turn
                refusals += 1
        except (ConnectionError, http.client.HTTPException):
            assert daemon.process.poll() is None, turn  # there was no memory even for a refusal
        if countdown.value > 0:
            break
    countdown.value = 0
    assert refusals > 0 and daemon.request(method, path, **options).body == right.body
    wait_until(lambda: daemon.metric("mrfd_memory_reserved_bytes") == 0)
