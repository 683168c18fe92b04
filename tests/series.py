"""Generated series of frames with known truth."""

import io

import numpy as np
import tifffile
from scipy import ndimage

from tests.pictures import scene, tiff


def textured(side=96, channels=None, seed=0):
    """A scene with fine detail, which one noisy frame cannot show."""
    picture = scene(side, channels, seed)
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(side, side)), 2.5)
    detail = 14 * np.tanh(4 * field / field.std())
    return picture + (detail[..., None] if channels else detail)


def noisy(frames, sigma=15, seed=1):
    frames = np.asarray(frames)
    return (frames + np.random.default_rng(seed).normal(0, sigma, frames.shape)).astype(np.float32)


def handheld(count=7, side=96, channels=3, seed=0):
    """Frames that shift, turn and vary in exposure around the middle one."""
    random, margin = np.random.default_rng(seed), 24
    world = textured(side + 2 * margin, channels, seed)
    frames = []
    for index in range(count):
        shake = float(index != count // 2)
        turned = ndimage.rotate(world, shake * random.uniform(-1.5, 1.5), reshape=False, order=3)
        shift = [*(shake * random.uniform(-7, 7, 2)), 0][: world.ndim]
        moved = ndimage.shift(turned, shift, order=3)[margin:-margin, margin:-margin]
        frames.append(moved * (1 + shake * random.uniform(-0.12, 0.08)))
    return np.array(frames)


def restored(daemon, frames, /, route="/v1/denoise", **parameters):
    """`frames` is a file, or an array that is sent as a TIFF without axes."""
    if not isinstance(frames, bytes):
        frames = tiff(frames, photometric="rgb" if frames.ndim == 4 else "minisblack", metadata=None)
    return tifffile.imread(io.BytesIO(daemon.post(route, frames, **parameters).checked().body))


def decibels(better, worse, truth):
    """By how much the first is nearer to the truth."""
    return float(10 * np.log10(np.mean(np.square(worse - truth)) / np.mean(np.square(better - truth))))
