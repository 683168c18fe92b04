"""Times decoding and encoding in each format, by the daemon's own clock: the best of several requests."""

import argparse
from pathlib import Path

import numpy as np

from tests.bench import images
from tests.bench.daemon import DEFAULT_PROGRAM, Client, serve

LARGE_SHAPE = (3000, 4000)
NOISE_SIGMA = 10


def best_milliseconds(client: Client, upload: bytes, stage: str, repeats: int, format: str) -> float:
    replies = (client.denoise(upload, sigma=0, format=format) for _ in range(repeats))
    return 1000 * min(reply.stage_seconds(stage) for reply in replies)


def print_rows(client: Client, clean: images.Array, formats: list[str], repeats: int) -> None:
    """What is decoded is noisy, and what is encoded is clean, as in use."""
    noisy, plain = images.add_noise(clean, NOISE_SIGMA, seed=0), images.encode(clean, "jpeg")
    for format in formats:
        decoding = best_milliseconds(client, images.encode(noisy, format), "decode", repeats, "jpeg")
        encoding = best_milliseconds(client, plain, "encode", repeats, format)
        print(f"| {clean.shape[1]}×{clean.shape[0]} | {format} | {decoding:.2f} | {encoding:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path, help="a clean 8-bit photograph")
    parser.add_argument("--mrfd", type=Path, default=DEFAULT_PROGRAM)
    parser.add_argument("--formats", nargs="+", default=["png", "jpeg", "tiff", "webp"])
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    small = images.load(arguments.picture)
    rows, columns = (np.arange(side) % own for side, own in zip(LARGE_SHAPE, small.shape))
    print("| size | format | decoding, ms | encoding, ms |\n|---|---|---|---|")
    with serve(arguments.mrfd) as client:
        for clean in small, small[rows][:, columns]:
            print_rows(client, clean, arguments.formats, arguments.repeats)


if __name__ == "__main__":
    main()
