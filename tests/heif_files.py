"""HEIC and AVIF files, made by libheif's and libavif's own programs, and read back by libavif's."""

import struct
import subprocess
import tempfile
import zlib
from pathlib import Path

import numpy as np

from tests.image_files import Array, png_chunk


def deep_png(samples: Array) -> bytes:
    """Of 8 or 16 bits, with one to four channels. Pillow has no 16-bit colour."""
    height, width, channels = np.atleast_3d(samples).shape
    header = struct.pack(">IIBBBBB", width, height, 8 * samples.itemsize, (0, 4, 2, 6)[channels - 1], 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(samples.dtype.newbyteorder(">")).tobytes() for row in samples)
    chunks = {b"IHDR": header, b"IDAT": zlib.compress(rows), b"IEND": b""}
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(png_chunk, chunks, chunks.values()))


def converted(command: list[object], output: str, files: dict[str, bytes]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        subprocess.run(list(map(str, command)), cwd=folder, check=True, capture_output=True)
        return Path(folder, output).read_bytes()


def avif(samples: Array, *options: object, **files: bytes) -> bytes:
    """Keywords are further files, which the options may name."""
    command = ["avifenc", "--speed", 10, "--min", 0, "--max", 2, *options, "in.png", "out.avif"]
    return converted(command, "out.avif", {"in.png": deep_png(samples), **files})


def heic(samples: Array, *options: object) -> bytes:
    command = ["heif-enc", "-q", 90, "-p", "preset=ultrafast", *options, "in.png", "-o", "out.heic"]
    return converted(command, "out.heic", {"in.png": deep_png(samples)})


def avif_as_png(file: bytes) -> bytes:
    return converted(["avifdec", "in.avif", "out.png"], "out.png", {"in.avif": file})


def avif_description(file: bytes) -> dict[str, str]:
    lines = converted(["sh", "-c", "avifdec --info in.avif >info"], "info", {"in.avif": file}).decode()
    fields = (line.strip(" *").partition(":") for line in lines.splitlines())
    return {name.strip(): value.strip() for name, _, value in fields}
