"""Generated pictures with known truth, and the files that hold them."""

import io

import numpy as np
import tifffile
from PIL import Image
from scipy import ndimage

from tests.bench.images import decode


def scene(side=96, channels=None, seed=0):
    """Overlapping discs with soft edges on a ramp, from about 30 to 225."""
    random = np.random.default_rng(seed)
    y, x = np.mgrid[:side, :side] / side
    picture = np.repeat((60 + 100 * x + 30 * y)[..., None], channels or 1, axis=2)
    for _ in range(12):
        across, down, radius = random.uniform([0, 0, 0.08], [1, 1, 0.25])
        colour = random.uniform(55, 200) + random.uniform(-25, 25, channels or 1)
        picture[np.hypot(x - across, y - down) < radius] = colour
    picture = ndimage.gaussian_filter(picture, (0.6, 0.6, 0)).astype(np.float32)
    return picture if channels else picture[..., 0]


def tiff(samples, **options):
    file = io.BytesIO()
    if not options:
        options = {"photometric": "rgb" if samples.shape[2:] in ((3,), (4,)) else "minisblack"}
    tifffile.imwrite(file, samples, **options)
    return file.getvalue()


def png(samples, **options):
    file = io.BytesIO()
    Image.fromarray(np.clip(np.rint(samples), 0, 255).astype(np.uint8)).save(file, "png", **options)
    return file.getvalue()


def denoised(daemon, file, **parameters):
    return decode(daemon.post("/v1/denoise", file, **parameters).checked().body)


def rms(difference):
    return float(np.sqrt(np.mean(np.square(difference, dtype=np.float64))))
