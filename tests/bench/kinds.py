"""What happens to pictures before they are uploaded. Each kind turns a clean colour photograph into a file
and the truth to score against. None of this shares code with the simulator that the models learned from."""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from tests.bench.images import Array, encode, to_bytes

Kind = Callable[[Array, np.random.Generator], tuple[bytes, Array]]


def saved(image: Array, format: str, quality: int) -> bytes:
    file = io.BytesIO()
    Image.fromarray(to_bytes(image)).save(file, format, quality=quality)
    return file.getvalue()


def field(random: np.random.Generator, shape: tuple[int, ...], width: float) -> Array:
    """Blurred noise of unit deviation."""
    values = ndimage.gaussian_filter(random.standard_normal(shape), (width, width, 0)[: len(shape)])
    return np.asarray(values / values.std())


def clean_panel(clean: Array, random: np.random.Generator) -> tuple[bytes, Array]:
    panel = Image.new("RGB", (clean.shape[1] // 3, clean.shape[0]), (240, 240, 236))
    for top in range(10, clean.shape[0], 40):
        ImageDraw.Draw(panel).text((6, top), f"Exposure {top} ms", (30, 30, 30))
    noisy = clean + random.normal(0, 15, clean.shape)
    return encode(np.hstack([noisy, panel])), np.hstack([clean, panel])


def noisy_corners(clean: Array, random: np.random.Generator) -> tuple[bytes, Array]:
    down, across = np.meshgrid(*(np.linspace(-1, 1, side) for side in clean.shape[:2]), indexing="ij")
    sigma = 6 + 9 * (down**2 + across**2)
    return encode(clean + sigma[..., None] * random.standard_normal(clean.shape)), clean


def compressed(format: str, quality: int) -> Kind:
    return lambda clean, random: (saved(clean + random.normal(0, 15, clean.shape), format, quality), clean)


def resized(factor: float) -> Kind:
    def resize(image: Array) -> Array:
        size = (round(image.shape[1] * factor), round(image.shape[0] * factor))
        return np.asarray(Image.fromarray(to_bytes(image)).resize(size, Image.BICUBIC), np.float32)

    sigma = 15 if factor > 1 else 25
    return lambda clean, random: (encode(resize(clean + random.normal(0, sigma, clean.shape))), resize(clean))


def grain(clean: Array, random: np.random.Generator) -> tuple[bytes, Array]:
    return encode(clean + 10 * field(random, clean.shape[:2], 0.6)[..., None]), clean


def grey_grain(clean: Array, random: np.random.Generator) -> tuple[bytes, Array]:
    grey = clean @ np.array([0.299, 0.587, 0.114])
    return saved(grey + 10 * field(random, grey.shape, 0.6), "jpeg", 90), grey


def blotches(clean: Array, random: np.random.Generator) -> tuple[bytes, Array]:
    colour = field(random, clean.shape, 2.5)
    colour -= colour.mean(axis=2, keepdims=True)
    return encode(clean + 8 * colour + random.normal(0, 6, clean.shape)), clean


def banding(clean: Array, random: np.random.Generator) -> tuple[bytes, Array]:
    return encode(clean + random.normal(0, 4, (len(clean), 1, 1)) + random.normal(0, 10, clean.shape)), clean


def hot_pixels(clean: Array, random: np.random.Generator) -> tuple[bytes, Array]:
    noisy = clean + random.normal(0, 8, clean.shape)
    return encode(np.where(random.random(clean.shape) < 0.002, 255, noisy)), clean


def salt_and_pepper(clean: Array, random: np.random.Generator) -> tuple[bytes, Array]:
    draw = random.random((*clean.shape[:2], 1))
    noisy = clean + random.normal(0, 5, clean.shape)
    return encode(np.where(draw < 0.02, 255 * (draw < 0.01), noisy)), clean


KINDS: dict[str, Kind] = {
    "a clean panel beside it": clean_panel,
    "stronger noise in its corners": noisy_corners,
    "noise, then JPEG at 75": compressed("jpeg", 75),
    "noise, then WebP at 80": compressed("webp", 80),
    "noise, then enlarging": resized(1.6),
    "noise, then reducing": resized(0.7),
    "colourless grain": grain,
    "grain in a grey JPEG": grey_grain,
    "colour blotches": blotches,
    "banding": banding,
    "hot pixels": hot_pixels,
    "salt and pepper": salt_and_pepper,
}
