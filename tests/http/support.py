"""What the tests of the service share."""

import numpy as np

from tests.bench.images import encode
from tests.pictures import scene

# On a large picture this computes for far longer than any test waits.
ENDLESS_QUERY = "model=foe-5x5&sigma=25&steps=200"


def begin_post(daemon, path, promised, sent=b"", key=None):
    """Opens a request whose body is `promised` bytes long, sends some of it, and gives the socket."""
    peer = daemon.connect()
    authorization = f"Authorization: Bearer {key}\r\n" if key else ""
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\n{authorization}Content-Length: {promised}\r\n\r\n"
    peer.sendall(head.encode() + sent)
    return peer


def begin_endless(daemon, key=None):
    picture = encode(np.tile(scene(150), (10, 10)))
    return begin_post(daemon, f"/v1/denoise?{ENDLESS_QUERY}", len(picture), picture, key)


def status_from(peer):
    """The reply's status, or None if the daemon hangs up without one."""
    with peer, peer.makefile("rb") as stream:
        try:
            line = stream.readline()
        except ConnectionResetError:
            return None
    return int(line.split()[1]) if line else None
