"""A throwaway PostgreSQL server on loopback, from Debian's package."""

import contextlib
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tests.bench.daemon import free_port
from tests.daemon import wait_until


class Postgres:
    """Use it in a `with`. Unless `durable`, it never waits for the disk."""

    def __init__(self, durable: bool = False) -> None:
        self.durable = durable
        self.port = free_port()
        password = secrets.token_hex(16)
        self.url = f"postgresql://mrfd:{password}@127.0.0.1:{self.port}/postgres"
        self.folder = Path(tempfile.mkdtemp(prefix="mrfd-postgres-"))
        (self.folder / "password").write_text(password)
        self.launch_options: dict[str, Any] = {"cwd": self.folder}
        if os.geteuid() == 0:  # which PostgreSQL refuses to run as
            self.launch_options.update(user="nobody", group="nogroup", extra_groups=[])
            for path in (self.folder, self.folder / "password"):
                shutil.chown(path, "nobody")
        self.process: subprocess.Popen[bytes] | None = None

    @staticmethod
    def programs() -> Path | None:
        found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        return found[-1].parent if found else None

    def __enter__(self) -> "Postgres":
        options = "--username=mrfd --pwfile=password --auth=password --encoding=UTF8 --no-locale --no-sync"
        try:
            subprocess.run(
                [f"{self.programs()}/initdb", *options.split(), "data"],
                check=True,
                stdout=subprocess.DEVNULL,
                **self.launch_options,
            )
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self.folder)

    def start(self) -> None:
        settings = [
            "--listen_addresses=127.0.0.1",
            f"--port={self.port}",
            "--unix_socket_directories=",
            f"--fsync={self.durable}",
        ]
        with open(self.folder / "log", "ab") as log:
            command = [f"{self.programs()}/postgres", "-D", "data", *settings]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **self.launch_options)
        wait_until(self._is_ready)

    def _is_ready(self) -> bool:
        assert self.process and self.process.poll() is None, (self.folder / "log").read_text()
        pid_file = self.folder / "data" / "postmaster.pid"
        return pid_file.exists() and "ready" in pid_file.read_text().split()

    def stop(self) -> None:
        """As abruptly as a crash: the next start replays the log."""
        if self.process:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()
            self.process = None

    def query(self, sql: str, url: str | None = None) -> str:
        command = [f"{self.programs()}/psql", "--no-psqlrc", "-qAt", "-c", sql, url or self.url]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()

    @contextlib.contextmanager
    def paused(self, application: str) -> Iterator[None]:
        """Stops the server's processes that serve one client, which then hears nothing."""
        found = self.query(f"SELECT pid FROM pg_stat_activity WHERE application_name = '{application}'")
        for pid in found.split():
            os.kill(int(pid), signal.SIGSTOP)
        try:
            yield
        finally:
            for pid in found.split():
                os.kill(int(pid), signal.SIGCONT)

    def new_url(self) -> str:
        schema = "store_" + secrets.token_hex(8)
        self.query(f"CREATE SCHEMA {schema}")
        return f"{self.url}?options=-csearch_path%3D{schema}"
