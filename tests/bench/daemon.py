"""Starts a daemon on loopback and talks to it. Every benchmark script goes through here."""

import contextlib
import http.client
import json
import os
import secrets
import socket
import subprocess
import tempfile
import time
import urllib.parse
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

DEFAULT_PROGRAM = Path(__file__).resolve().parents[2] / "build" / "mrfd"
START_SECONDS = 60


class Refused(Exception):
    """The daemon answered with an error."""


@dataclass(frozen=True)
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes
    seconds: float  # from the first byte sent to the last one received

    def json(self) -> Any:
        return json.loads(self.body)

    def checked(self) -> "Reply":
        if self.status >= 400:
            raise Refused(f"{self.status}: {self.body.decode(errors='replace')}")
        return self

    def stage_seconds(self, stage: str) -> float:
        """The time of `queue`, `decode`, `solve` or `encode`, by the daemon's own clock."""
        entries = (entry.strip().split(";dur=") for entry in self.headers["Server-Timing"].split(","))
        return {name: float(milliseconds) for name, milliseconds in entries}[stage] / 1000


def multipart(files: list[tuple[str, str, bytes]]) -> tuple[bytes, dict[str, str]]:
    """The body and headers of a form of (field, file name, content)."""
    boundary = secrets.token_hex(16)
    parts = [
        f'--{boundary}\r\nContent-Disposition: form-data; name="{field}"; filename="{name}"\r\n\r\n'.encode()
        + content
        + b"\r\n"
        for field, name, content in files
    ]
    body = b"".join(parts) + f"--{boundary}--\r\n".encode()
    return body, {"Content-Type": f"multipart/form-data; boundary={boundary}"}


class Client:
    """One connection, kept alive. Each thread needs its own."""

    def __init__(self, port: int) -> None:
        self.port = port
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=3600)
        self.last_used = time.monotonic()

    def request(
        self, method: str, path: str, /, body: bytes | None = None, headers: Mapping[str, str] | None = None,
        **parameters: object,
    ) -> Reply:
        if time.monotonic() - self.last_used > 2:
            self.connection.close()  # before the daemon does, for idleness; the next request reopens it
        query = "?" + urllib.parse.urlencode(parameters) if parameters else ""
        start = time.perf_counter()
        try:
            self.connection.request(method, path + query, body, dict(headers or {}))
            response = self.connection.getresponse()
            return Reply(response.status, response.msg, response.read(), time.perf_counter() - start)
        except OSError:
            self.connection.close()
            raise
        finally:
            self.last_used = time.monotonic()

    def post(self, path: str, body: bytes, **parameters: object) -> Reply:
        return self.request("POST", path, body, None, **parameters).checked()

    def post_form(self, path: str, files: list[tuple[str, str, bytes]], **parameters: object) -> Reply:
        body, headers = multipart(files)
        return self.request("POST", path, body, headers, **parameters).checked()

    def post_json(self, path: str, document: object) -> Reply:
        headers = {"Content-Type": "application/json"}
        return self.request("POST", path, json.dumps(document).encode(), headers).checked()

    def denoise(self, image: bytes, **parameters: object) -> Reply:
        return self.post("/v1/denoise", image, **parameters)

    def wait(self, accepted: Reply) -> Any:
        """Follows a 202 until its job has succeeded, and returns the job."""
        job = accepted.json()
        while job["state"] in ("queued", "running"):
            job = self.request("GET", f"/v1/jobs/{job['id']}", wait=30).checked().json()
        if job["state"] != "succeeded":
            raise Refused(f"job {job['state']}: {job['error']}")
        return job


class Daemon(Client):
    """A running `mrfd serve`, and one connection to it."""

    def __init__(self, process: "subprocess.Popen[bytes]", port: int) -> None:
        super().__init__(port)
        self.process = process
        self.ready_seconds = 0.0

    def memory_bytes(self, field: str = "VmRSS") -> int:
        """Resident memory now, or its peak with `VmHWM`."""
        return memory_bytes(self.process.pid, field)

    def is_ready(self) -> bool:
        try:
            return self.request("GET", "/ready").status == 200
        except ConnectionError:
            return False


def memory_bytes(process_id: int, field: str) -> int:
    lines = Path(f"/proc/{process_id}/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(field + ":"))


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextlib.contextmanager
def serve(program: Path = DEFAULT_PROGRAM, **settings: object) -> Iterator[Daemon]:
    """Runs a daemon with the given settings; by default on a free port, with an empty data folder."""
    with tempfile.TemporaryDirectory(prefix="mrfd-bench-") as folder, open(f"{folder}/log", "wb") as log:
        settings = {"port": free_port(), "data_dir": f"{folder}/data", **settings}
        flags = [part for name, value in settings.items() for part in (flag(name), str(value))]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("MRFD_")}
        start = time.perf_counter()
        process = subprocess.Popen([str(program), "serve", *flags], stdout=log, stderr=log, env=environment)
        daemon = Daemon(process, int(str(settings["port"])))
        try:
            while not daemon.is_ready():
                if process.poll() is not None or time.perf_counter() - start > START_SECONDS:
                    raise RuntimeError(f"the daemon did not start: {Path(log.name).read_text()}")
                time.sleep(0.002)
            daemon.ready_seconds = time.perf_counter() - start
            yield daemon
        finally:
            daemon.connection.close()
            process.terminate()
            process.wait()


def flag(setting: str) -> str:
    return "--" + setting.replace("_", "-")
