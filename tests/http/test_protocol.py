"""Routing, problems, request ids, metrics and the log."""

import re
import subprocess

import pytest

from tests.daemon import PROGRAM, clean_environment, detail, wait_until


def test_health_and_readiness(daemon):
    assert daemon.get("/health").json()["status"] == "ok"
    assert daemon.get("/ready").status == 200
    assert daemon.request("HEAD", "/health").status == 200


def test_unknown_path_and_wrong_method(daemon):
    assert "/v1/nothing" in detail(daemon.get("/v1/nothing"), 404)
    reply = daemon.request("DELETE", "/health")
    assert "GET" in detail(reply, 405)
    assert reply.headers["Allow"] == "GET, HEAD"


@pytest.mark.parametrize("path", ["/health%00x", "/%ff%fe", "/%22%0d%0aX-Evil:%201", "/" + "a" * 5000])
def test_odd_paths_stay_text(daemon, path):
    reply = daemon.get(path)
    assert detail(reply, 404)
    assert "X-Evil" not in reply.headers
    wait_until(lambda: any(line["id"] == reply.headers["X-Request-Id"] for line in daemon.events("request")))


def test_connection_is_kept_after_a_refusal(daemon):
    connection = daemon.connection()
    connection.request("POST", "/nothing", b"x" * 100_000)
    first = connection.getresponse()
    first.read()
    assert first.status == 404 and not first.will_close
    connection.request("GET", "/health")
    assert connection.getresponse().status == 200
    connection.close()


def test_each_request_is_logged_under_its_id(daemon):
    assert daemon.get("/health", headers={"X-Request-Id": "trace-7"}).headers["X-Request-Id"] == "trace-7"
    (line,) = wait_until(lambda: [line for line in daemon.events("request") if line["id"] == "trace-7"])
    assert (line["method"], line["path"], line["status"]) == ("GET", "/health", 200)
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", line["time"])
    odd = daemon.get("/health", headers={"X-Request-Id": 'a "b"'})
    assert re.fullmatch("[0-9a-f]{16}", odd.headers["X-Request-Id"])


def test_metrics_count_requests_in_cumulative_buckets(daemon):
    labels = 'method="GET",route="/ready"'
    wait_until(lambda: daemon.metric("mrfd_open_requests") == 1)
    before = daemon.metric(f'mrfd_requests_total{{{labels},status="200"}}')
    for _ in range(3):
        daemon.get("/ready")
    wait_until(lambda: daemon.metric(f'mrfd_requests_total{{{labels},status="200"}}') == before + 3)
    lines = daemon.get("/metrics").body.decode().splitlines()
    assert all(re.fullmatch(r"# (HELP|TYPE) \w+ .+|\w+(\{.+\})? [-+.e\d]+", line) for line in lines)
    buckets = [int(line.split()[-1]) for line in lines if f"_bucket{{{labels}" in line]
    assert buckets == sorted(buckets)
    assert buckets[-1] == daemon.metric(f"mrfd_request_duration_seconds_count{{{labels}}}")


def test_a_log_that_nobody_reads_stops_nothing(daemon, tmp_path):
    command = [PROGRAM, "serve", "--port=0", f"--data-dir={tmp_path}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=clean_environment()) as process:
        try:
            connection = daemon.connection()
            connection.port = int(re.search(rb'"port":(\d+)', process.stderr.readline())[1])
            for _ in range(600):
                connection.request("GET", "/" + "x" * 150)
                connection.getresponse().read()
            connection.request("GET", "/metrics")
            assert re.search(rb"^mrfd_log_lines_dropped_total [1-9]", connection.getresponse().read(), re.M)
            connection.close()
        finally:
            process.terminate()
    assert process.returncode == 0
