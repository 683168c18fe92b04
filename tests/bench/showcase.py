"""Makes the README's before and after: `python3 -m tests.bench.showcase`.

The photograph is scikit-image's sample of a cat, by Stefan van der Walt, under CC0."""

from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image

from tests.bench.daemon import serve
from tests.bench.images import add_noise, decode, encode, to_bytes

SIGMA = 30
GAP = 8
PICTURE = Path(__file__).resolve().parents[2] / "docs" / "before-and-after.jpg"


def main() -> None:
    noisy = to_bytes(add_noise(skimage.data.chelsea().astype(np.float32), SIGMA, seed=0))
    with serve() as daemon:
        denoised = decode(daemon.denoise(encode(noisy)).body)
    gap = np.full((noisy.shape[0], GAP, 3), 255, np.uint8)
    Image.fromarray(np.hstack([noisy, gap, denoised])).save(PICTURE, quality=95, subsampling=0)


if __name__ == "__main__":
    main()
