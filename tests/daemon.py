"""Runs the real program for tests, and talks to it over a loopback socket."""

import http.client
import json
import os
import signal
import socket
import ssl
import subprocess
import time
import urllib.parse
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Callable

from tests.bench.daemon import Reply, flag, multipart

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / os.environ.get("BUILD", "build")
PROGRAM = Path(os.environ.get("MRFD", BUILD / "mrfd")).resolve()
PATIENCE_SECONDS = 120
SANITIZER_MARKS = ("Sanitizer", "runtime error:")


def clean_environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """The environment without the user's own settings."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("MRFD_")}
    return {"TSAN_OPTIONS": f"suppressions={ROOT}/tests/thread-sanitizer.supp", **inherited, **(extra or {})}


def run_mrfd(
    *arguments: object, env: Mapping[str, str] | None = None, **options: Any
) -> "subprocess.CompletedProcess[str]":
    """Runs a command to its end. A crash or a sanitizer's report fails the test; an exit status does not."""
    options.setdefault("timeout", PATIENCE_SECONDS)
    done: subprocess.CompletedProcess[str] = subprocess.run(
        [str(PROGRAM), *map(str, arguments)],
        capture_output=True,
        errors="replace",
        env=clean_environment(env),
        **options,
    )
    assert done.returncode >= 0 and not any(mark in done.stderr for mark in SANITIZER_MARKS), done.stderr
    return done


def wait_until(condition: Callable[[], Any], seconds: float = PATIENCE_SECONDS) -> Any:
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


class Daemon:
    """`mrfd serve` with the given settings. Requests carry `key`, and each has a connection of its own."""

    def __init__(
        self,
        folder: Path,
        env: Mapping[str, str] | None = None,
        preexec_fn: Callable[[], None] | None = None,
        **settings: Any,
    ) -> None:
        self.settings: dict[str, Any] = {"port": 0, "data_dir": folder / "data", **settings}
        self.data_dir = Path(self.settings["data_dir"])
        self.log_path = folder / "log"
        self.key: str | None = settings.get("api_key")
        self.launch_options: dict[str, Any] = {"env": clean_environment(env), "preexec_fn": preexec_fn}
        self.start()

    def start(self) -> None:
        """Also starts it again after stop() or kill(): on the same data folder, and a new port."""
        flags = [
            f"{flag(name)}={json.dumps(value) if isinstance(value, (bool, list)) else value}"
            for name, value in self.settings.items()
        ]
        with open(self.log_path, "wb") as log:
            command = [str(PROGRAM), "serve", *flags]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **self.launch_options)
        self.is_running = True
        try:
            self.port: int = wait_until(self._announcement)[0]["port"]
        except BaseException:
            self.kill()
            raise
        self.url = f"{'https' if 'tls_key' in self.settings else 'http'}://127.0.0.1:{self.port}"

    def _announcement(self) -> list[Any]:
        assert self.process.poll() is None, f"the daemon did not start: {self.log()}"
        return self.events("listening")

    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def events(self, name: str) -> list[Any]:
        lines = (json.loads(line) for line in self.log().split("\n")[:-1] if line.startswith("{"))
        return [line for line in lines if line["event"] == name]

    def stop(self) -> None:
        """Sends SIGTERM, and fails unless the daemon ends cleanly."""
        if not self.is_running:
            return
        self.process.terminate()
        self.process.send_signal(signal.SIGCONT)
        try:
            status = self.process.wait(PATIENCE_SECONDS)
        finally:
            self.kill()
        assert status == 0, f"the daemon ended with {status}: {self.log()[-6000:]}"

    def kill(self) -> None:
        self.is_running = False
        self.process.kill()
        self.process.wait()
        log = self.log()
        assert not any(mark in log for mark in SANITIZER_MARKS), log[-12000:]

    def connect(self) -> socket.socket:
        return socket.create_connection(("127.0.0.1", self.port), timeout=PATIENCE_SECONDS)

    def connection(self) -> http.client.HTTPConnection:
        if "tls_key" not in self.settings:
            return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS)
        trust = ssl.create_default_context(cafile=self.settings["tls_certificate"])
        return http.client.HTTPSConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS, context=trust)

    def request(
        self,
        method: str,
        path: str,
        /,
        body: bytes | Iterable[bytes] | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        key: str | None = None,
        document: object = None,
        files: list[tuple[str, str, bytes]] | None = None,
        **parameters: object,
    ) -> Reply:
        """The body may instead be a JSON `document`, or a form of `files`: (field, file name, content).
        Other keywords go in the query. `key=""` sends none."""
        key = self.key if key is None else key
        sent = {"Authorization": f"Bearer {key}"} if key else {}
        if document is not None:
            body, sent["Content-Type"] = json.dumps(document).encode(), "application/json"
        if files is not None:
            body, form_headers = multipart(files)
            sent.update(form_headers)
        query = "?" + urllib.parse.urlencode(parameters) if parameters else ""
        connection, start = self.connection(), time.perf_counter()
        try:
            connection.request(method, path + query, body, {**sent, **(headers or {})})
            response = connection.getresponse()
            return Reply(response.status, response.msg, response.read(), time.perf_counter() - start)
        finally:
            connection.close()

    def get(self, path: str, /, **options: Any) -> Reply:
        return self.request("GET", path, **options)

    def post(self, path: str, body: bytes | Iterable[bytes] | None = None, **options: Any) -> Reply:
        return self.request("POST", path, body, **options)

    def metric(self, name: str) -> float:
        """One series of /metrics, labels included, or 0 while it is absent."""
        lines = (line.rpartition(" ") for line in self.get("/metrics").checked().body.decode().splitlines())
        return next((float(value) for series, _, value in lines if series == name), 0.0)


def detail(reply: Reply, status: int) -> str:
    """Checks that a reply is a well-formed problem with this status, and gives its words."""
    assert reply.status == status, reply.body[:500]
    assert reply.headers["Content-Type"] == "application/problem+json"
    assert reply.json()["status"] == status
    return str(reply.json()["detail"])
