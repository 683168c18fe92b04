"""Pictures as arrays, the papers' noise, and the measures of quality."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import tifffile
from PIL import Image

Array = npt.NDArray[Any]  # height × width, or height × width × 3, from 0 to 255


def decode(file: bytes) -> Array:
    if file[:2] in (b"II", b"MM"):
        return np.asarray(tifffile.imread(io.BytesIO(file)))
    return np.asarray(Image.open(io.BytesIO(file)))


def load(path: Path) -> Array:
    return decode(path.read_bytes()).astype(np.float32)


def to_bytes(image: Array) -> Array:
    return np.asarray(np.clip(np.rint(image), 0, 255), np.uint8)


def encode(image: Array, format: str = "png") -> bytes:
    """An 8-bit `png`, `jpeg`, `webp` or `tiff`; `float` is a TIFF, neither rounded nor clipped."""
    file = io.BytesIO()
    if format == "float":
        photometric = "rgb" if image.ndim == 3 else "minisblack"
        tifffile.imwrite(file, image.astype(np.float32), photometric=photometric)
    else:
        options = {"jpeg": {"quality": 95}, "webp": {"quality": 95, "method": 0}}.get(format, {})
        Image.fromarray(to_bytes(image)).save(file, format, **options)
    return file.getvalue()


def middle(image: Array, side: int | None) -> Array:
    if side is None:
        return image
    top, left = (max(size - side, 0) // 2 for size in image.shape)
    return image[top:, left:][:side, :side]


def add_noise(clean: Array, sigma: float, seed: int) -> Array:
    """White Gaussian noise, unclipped."""
    noise = np.random.default_rng(seed).standard_normal(clean.shape, np.float32)
    return np.asarray(clean + sigma * noise, np.float32)


def psnr(result: Array, clean: Array) -> float:
    """In decibels, of the result clipped to 0–255."""
    error = np.clip(result, 0, 255).astype(np.float64) - clean
    return float(10 * np.log10(255**2 / max(float(np.mean(error**2)), 1e-10)))
