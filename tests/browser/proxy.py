"""A reverse proxy with a path prefix. A test holds requests in it, so that "meanwhile" needs no timing."""

import contextlib
import http.client
import http.server
import threading
import urllib.parse
from collections.abc import Iterator
from typing import Any

from tests.daemon import PATIENCE_SECONDS, Daemon

PREFIX = "/tools/mrfd"


class Proxy(http.server.ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, daemon: Daemon) -> None:
        super().__init__(("127.0.0.1", 0), Relay)
        self.behind = daemon
        self.url = f"http://127.0.0.1:{self.server_port}{PREFIX}/"
        self.is_cut = False
        self.paths: list[str] = []
        self.gate = ("", threading.Event())
        self.gate[1].set()

    @contextlib.contextmanager
    def holding(self, words: str) -> Iterator[None]:
        """Requests with these words in their address wait until the block ends."""
        self.gate = (words, threading.Event())
        try:
            yield
        finally:
            self.gate[1].set()

    def queries(self, words: str) -> list[dict[str, str]]:
        """The parameters of each request so far with these words in its address."""
        found = (urllib.parse.urlsplit(path).query for path in self.paths if words in path)
        return [dict(urllib.parse.parse_qsl(query)) for query in found]


class Relay(http.server.BaseHTTPRequestHandler):
    server: Proxy

    def relay(self) -> None:
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        words, opened = proxy.gate
        proxy.paths.append(self.path)
        if words in self.path:
            opened.wait(PATIENCE_SECONDS)
        if proxy.is_cut:
            return
        with contextlib.suppress(ConnectionError):  # the browser may have given up
            if not self.path.startswith(PREFIX + "/"):
                return self.send_error(404)
            try:
                path = self.path.removeprefix(PREFIX)
                reply = proxy.behind.request(self.command, path, body, headers=dict(self.headers), key="")
            except (OSError, http.client.HTTPException):
                return self.send_error(502)
            self.send_response_only(reply.status)
            for name, value in reply.headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.body)

    do_GET = do_POST = do_DELETE = relay

    def log_message(self, *arguments: Any) -> None:
        pass
