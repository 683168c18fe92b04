"""Raw files with a known truth, made by tifffile, and their development by LibRaw's own program."""

import io
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import tifffile

Array = npt.NDArray[Any]

RGGB = np.array([[0, 1], [1, 2]])
XTRANS = np.array([[1, 1, 0, 1, 1, 2], [1, 1, 2, 1, 1, 0], [2, 0, 1, 0, 2, 1]])
XTRANS = np.vstack([XTRANS, np.roll(XTRANS, 3, axis=1)])
BLACK, WHITE = 1024, 16383
NEUTRAL = np.array([0.5, 1, 0.65])  # what the sensor records of white
SRGB_TO_CAMERA = np.array([[0.70, 0.25, 0.05], [0.10, 0.75, 0.15], [0.03, 0.27, 0.70]])  # once balanced
SRGB_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
CFA, LINEAR_RAW = 32803, 34892
READ_NOISE = 2  # electrons

Tag = tuple[int, str, int, Any]


def to_light(srgb: Array) -> Array:
    """From 0–255 to 0–1."""
    coded = srgb / 255
    return np.asarray(np.where(coded <= 0.04045, coded / 12.92, ((coded + 0.055) / 1.055) ** 2.4))


def to_srgb(light: Array) -> Array:
    light = np.clip(light, 0, 1)
    return np.asarray(255 * np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055))


def exposed(light: Array, pattern: Array | None = RGGB, photons: float = 0, seed: int = 0) -> Array:
    """A sensor's numbers for linear sRGB, or grey. `photons` fill a pixel; with 0 there is no noise."""
    if light.ndim == 3:
        light = light @ SRGB_TO_CAMERA.T * NEUTRAL
    if light.ndim == 3 and pattern is not None:
        y, x = np.indices(light.shape[:2], sparse=True)
        light = light[y, x, pattern[y % len(pattern), x % len(pattern)]]
    if photons:
        random = np.random.default_rng(seed)
        light = (random.poisson(light * photons) + random.normal(0, READ_NOISE, light.shape)) / photons
    return np.asarray(np.clip(np.rint(BLACK + light * (WHITE - BLACK)), 0, WHITE), "u2")


def fractions(code: int, kind: str, values: Any) -> Tag:
    pairs = [part for value in np.ravel(values) for part in (round(value * 100000), 100000)]
    return code, kind, len(pairs) // 2, pairs


def sensor_tags(samples: Array, pattern: Array | None) -> list[Tag]:
    count = 3 if samples.ndim == 3 else 1
    tags: list[Tag] = [(50714, "H", count, [BLACK] * count), (50717, "H", count, [WHITE] * count)]
    if pattern is not None:
        tags += [(33421, "H", 2, pattern.shape), (33422, "B", pattern.size, bytes(pattern.astype("u1")))]
    return tags


def camera_tags(is_grey: bool = False) -> list[Tag]:
    from_xyz = np.diag(NEUTRAL) @ SRGB_TO_CAMERA @ np.linalg.inv(SRGB_TO_XYZ)
    colour = [fractions(50721, "2i", from_xyz), fractions(50728, "2I", NEUTRAL), (50778, "H", 1, 21)]
    names: list[Tag] = [(271, "s", 0, "Test"), (272, "s", 0, "Sensor"), (50708, "s", 0, "Test Sensor")]
    return [(50706, "B", 4, b"\1\4\0\0"), *names, *([] if is_grey else colour)]


def dng(samples: Array, pattern: Array | None = RGGB, tags: Sequence[Tag] = (), **options: Any) -> bytes:
    """A mosaic, or without a pattern a linear or monochrome DNG. `tags` replace those of the same number."""
    usual = [*camera_tags(samples.ndim == 2 and pattern is None), *sensor_tags(samples, pattern)]
    every = list({tag[0]: tag for tag in [*usual, *tags]}.values())
    plain = "rgb" if samples.ndim == 3 else "minisblack"
    file = io.BytesIO()
    tifffile.imwrite(file, samples, photometric=plain, extratags=every, metadata=None, **options)
    file.seek(0)
    with tifffile.TiffFile(file) as written:
        written.pages[0].tags[262].overwrite(LINEAR_RAW if pattern is None else CFA)
    return file.getvalue()


def developed(raw: bytes) -> Array:
    """Upright sRGB from 0 to 255, with the camera's white balance and the file's own levels."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in").write_bytes(raw)
        subprocess.run(["dcraw_emu", "-w", "-4", "-c", "0", "-T", "in"], cwd=folder, check=True)
        return to_srgb(tifffile.imread(Path(folder, "in.tiff")) / 65535)
