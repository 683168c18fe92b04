"""A small picture for the tests of the page, the manual and the packaging."""

import numpy as np

from tests import pictures
from tests.bench.images import Array, add_noise, decode, encode, psnr


def scene(width: int = 96, height: int = 64) -> Array:
    """The tests' generated picture, in colour."""
    return pictures.scene(max(width, height), channels=3)[:height, :width]


def noisy_file(format: str = "png") -> bytes:
    return encode(add_noise(scene(), 25, seed=0), format)


def is_denoised(file: bytes) -> bool:
    """The noisy scene has 20 dB."""
    return psnr(decode(file), scene()) > 28


def mask_file() -> bytes:
    mask = np.zeros(scene().shape[:2])
    mask[10:12, 50:80] = 255
    return encode(mask)
