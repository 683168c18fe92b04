"""The daemon under overload, stalled uploads and a memory cap, on loopback.

    python3 -m tests.bench.stress overload --seconds 300
    python3 -m tests.bench.stress stalled --seconds 60
    python3 -m tests.bench.stress memory
"""

import argparse
import collections
import contextlib
import json
import random
import resource
import socket
import struct
import sys
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from tests.bench.daemon import DEFAULT_PROGRAM, Client, Daemon, Reply, serve
from tests.bench.images import add_noise, encode

Figures = dict[str, object]
MEGABYTE = 1 << 20


def picture(width: int, height: int, format: str = "png", seed: int = 0) -> bytes:
    ramp = np.linspace(60, 200, width, dtype=np.float32)[None, :, None]
    return encode(add_noise(np.broadcast_to(ramp, (height, width, 3)), 15, seed), format)


def milliseconds(seconds: list[float], percentile: float) -> float:
    return round(1000 * float(np.percentile(seconds, percentile)), 2)


def until(deadline: float, pause: float) -> Iterator[None]:
    while time.monotonic() < deadline:
        yield
        time.sleep(pause)


class Crowd:
    """Clients that send the same few pictures, and sort the replies."""

    def __init__(self, daemon: Daemon, model: str) -> None:
        self.port, self.model = daemon.port, model
        self.uploads = [picture(481, 321, seed=seed) for seed in range(4)]
        self.right = [daemon.denoise(upload, model=model).body for upload in self.uploads]
        self.outcomes: list[tuple[float, str]] = []

    def send_until(self, number: int, deadline: float, interval: float) -> None:
        client, dice, which = Client(self.port), random.Random(number), number % len(self.uploads)
        while time.monotonic() < deadline:
            time.sleep(max(0, min(dice.uniform(0, 2 * interval), deadline - time.monotonic())))
            try:
                reply = client.request("POST", "/v1/denoise", self.uploads[which], model=self.model)
                outcome = "right image" if reply.body == self.right[which] else str(reply.status)
            except OSError as error:
                outcome = type(error).__name__
            self.outcomes.append((time.monotonic(), outcome))

    def run(self, clients: int, seconds: float, interval: float) -> tuple[float, dict[str, int]]:
        """Gives the right images a second, and the count of each outcome."""
        self.outcomes, deadline = [], time.monotonic() + seconds
        with ThreadPoolExecutor(clients) as threads:
            list(threads.map(lambda number: self.send_until(number, deadline, interval), range(clients)))
        in_time = collections.Counter(outcome for moment, outcome in self.outcomes if moment < deadline)
        return in_time["right image"] / seconds, collections.Counter(outcome for _, outcome in self.outcomes)


def overload(options: argparse.Namespace) -> tuple[bool, Figures]:
    """256 clients offer ten times the rate that the daemon reaches when it is just kept busy."""
    clients, queue = 256, 64
    with serve(options.mrfd) as daemon, ThreadPoolExecutor(1) as background:
        crowd = Crowd(daemon, options.model)
        peak, _ = crowd.run(8, min(10, options.seconds / 2), 0)
        load = background.submit(crowd.run, clients, options.seconds, (clients - queue) / (10 * peak))
        health, memory = [], []
        for _ in until(time.monotonic() + options.seconds, 0.05):
            health.append(daemon.request("GET", "/health").checked().seconds)
            memory.append(daemon.memory_bytes() // MEGABYTE)
        rate, outcomes = load.result()
    return set(outcomes) <= {"right image", "429"}, {
        "replies": outcomes,
        "offered load, in capacities": round(sum(outcomes.values()) / options.seconds / peak, 1),
        "peak images a second": round(peak, 1),
        "share of the peak under overload": round(rate / peak, 3),
        "/health, 99th percentile, ms": milliseconds(health, 99),
        "most resident MB in each fifth of the run": [int(part.max()) for part in np.array_split(memory, 5)],
    }


def stalled(options: argparse.Namespace) -> tuple[bool, Figures]:
    """500 uploads promise 100 MB each. Half fall silent, and half send a byte a second."""
    head = f"POST /v1/denoise HTTP/1.1\r\nHost: localhost\r\nContent-Length: {100 * MEGABYTE}\r\n\r\n"
    upload, seconds = picture(481, 321), options.seconds / 2
    with serve(options.mrfd, idle_seconds=round(seconds) + 60) as daemon:

        def latencies() -> list[float]:
            turns = until(time.monotonic() + seconds, 0.05)
            return [daemon.denoise(upload, model=options.model).seconds for _ in turns]

        def drip(peers: list[socket.socket]) -> None:
            for _ in until(time.monotonic() + seconds, 1):
                for peer in peers:
                    peer.send(b"x")

        calm = latencies()
        with contextlib.ExitStack() as stack:
            address = ("127.0.0.1", daemon.port)
            peers = [stack.enter_context(socket.create_connection(address)) for _ in range(500)]
            for peer in peers:
                peer.sendall(head.encode() + upload[:1000])
            dripper = threading.Thread(target=drip, args=(peers[::2],))
            dripper.start()
            beside, resident = latencies(), daemon.memory_bytes()
            dripper.join()
        time.sleep(3)
        is_clear = b"\nmrfd_memory_reserved_bytes 0\n" in daemon.request("GET", "/metrics").body
        return is_clear, {
            "calm request, median and 95th percentile, ms": [milliseconds(calm, p) for p in (50, 95)],
            "beside 500 stalled uploads": [milliseconds(beside, p) for p in (50, 95)],
            "resident MB with them, and after": [resident // MEGABYTE, daemon.memory_bytes() // MEGABYTE],
        }


def claiming(side: int) -> bytes:
    """A small PNG whose header says that it is large."""
    png = picture(16, 16)
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


@contextlib.contextmanager
def capped_daemon(program: Path, cap: int) -> Iterator[Daemon]:
    """It inherits a limit on its data, which counts more than resident memory and needs no privilege."""
    before = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (cap, before[1]))
    with serve(program) as daemon:
        resource.setrlimit(resource.RLIMIT_DATA, before)
        yield daemon


def memory(options: argparse.Namespace) -> tuple[bool, Figures]:
    """Under a cap of 1 GB: files that claim huge sizes, and twenty 24-megapixel uploads, all at once."""
    photograph = picture(6000, 4000, options.format)
    uploads = [photograph] * options.uploads + list(map(claiming, (8_000, 14_000, 100_000, 2**31 - 1)))
    with capped_daemon(options.mrfd, 1024 * MEGABYTE) as daemon, ThreadPoolExecutor(len(uploads)) as threads:

        def send(upload: bytes) -> Reply:
            return Client(daemon.port).request("POST", "/v1/denoise", upload, model=options.model)

        replies = list(threads.map(send, uploads))
        statuses = [reply.status for reply in replies]
        return 200 in statuses and set(statuses) <= {200, 413, 422, 429}, {
            "upload MB": len(photograph) // MEGABYTE,
            "replies to the photographs": collections.Counter(statuses[: options.uploads]),
            "replies to the false claims": statuses[options.uploads:],
            "slowest reply, s": round(max(reply.seconds for reply in replies), 1),
            "peak resident MB": daemon.memory_bytes("VmHWM") // MEGABYTE,
        }


def main() -> int:
    trials: dict[str, Callable[[argparse.Namespace], tuple[bool, Figures]]] = {
        trial.__name__: trial for trial in (overload, stalled, memory)
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("trial", choices=trials)
    parser.add_argument("--seconds", type=float, default=20, help="the length of overload and stalled")
    parser.add_argument("--uploads", type=int, default=20, help="the number of photographs in memory")
    parser.add_argument("--format", choices=("jpeg", "png"), default="jpeg", help="of those photographs")
    parser.add_argument("--model", default="quality")
    parser.add_argument("--mrfd", type=Path, default=DEFAULT_PROGRAM)
    options = parser.parse_args()
    has_held, figures = trials[options.trial](options)
    print(json.dumps(figures, indent=2))
    return 0 if has_held else 1


if __name__ == "__main__":
    sys.exit(main())
