"""MAP with the shipped priors, over the socket."""

import numpy as np
import pytest
from scipy import ndimage

from tests.bench.images import add_noise, decode, encode, load, psnr
from tests.pictures import denoised, scene

PRIORS = ["rd", "foe-5x5"]


def restored(daemon, clean, sigma, seed=0, **parameters):
    return (
        denoised(
            daemon, encode(add_noise(clean, sigma, seed) / 255, "float"), sigma=sigma / 255, **parameters
        )
        * 255
    )


@pytest.mark.parametrize("model", PRIORS)
@pytest.mark.parametrize("sigma", [2, 15, 75])
@pytest.mark.parametrize("channels", [None, 3])
def test_one_model_beats_the_best_blur_at_every_level(daemon, model, sigma, channels):
    clean = scene(96, channels)
    noisy = add_noise(clean, sigma, 0)
    blurs = (ndimage.gaussian_filter(noisy, (width, width, 0)[: clean.ndim]) for width in (0.4, 0.7, 1, 2, 3))
    assert psnr(restored(daemon, clean, sigma, model=model), clean) > max(psnr(blur, clean) for blur in blurs)


@pytest.mark.parametrize("model", PRIORS)
def test_exact_solves_agree_and_share_their_analysis(daemon, model):
    clean = scene(40)
    hits = daemon.metric("mrfd_structure_cache_hits_total")
    exact = [restored(daemon, clean, 25, model=model, solver="cholesky") for _ in range(2)]
    assert daemon.metric("mrfd_structure_cache_hits_total") > hits
    assert np.array_equal(*exact)
    assert psnr(restored(daemon, clean, 25, model=model), exact[0]) > psnr(exact[0], clean) + 10


def test_a_larger_lambda_smooths_more(daemon):
    results = [restored(daemon, scene(48), 25, model="rd", **{"lambda": weight}) for weight in (0.2, 1, 5)]
    roughness = [np.abs(np.diff(result)).mean() for result in results]
    assert roughness[0] > roughness[1] > roughness[2]


def test_the_picture_shows_a_model(daemon):
    assert decode(daemon.get("/v1/models/rd/picture").checked().body).shape == (330, 720, 3)


@pytest.mark.slow
@pytest.mark.parametrize(
    "model, sigma, least", [("rd", 15, 30.55), ("foe-5x5", 15, 30.9), ("foe-5x5", 25, 28.4)]
)
def test_quality_on_bsd68(daemon, shared, model, sigma, least):
    pictures = map(load, sorted((shared / "data/test/bsd68").iterdir()))
    scores = [
        psnr(restored(daemon, clean, sigma, seed, model=model), clean) for seed, clean in enumerate(pictures)
    ]
    assert len(scores) == 68 and np.mean(scores) >= least
