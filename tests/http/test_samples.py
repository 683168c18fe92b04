"""Whatever the samples' type, range and layout, a picture denoises as well as its plain 8-bit twin."""

import numpy as np
import pytest

from tests.bench.images import add_noise, decode, psnr
from tests.daemon import detail
from tests.pictures import denoised, png, rms, scene, tiff

CLEAN, COLOUR = scene(), scene(channels=3)
NOISY, NOISY_COLOUR = add_noise(CLEAN, 10, 1), add_noise(COLOUR, 10, 2)
MODELS = ["quality", "fast", "rd", "foe-5x5", "gsm-pairwise", "gsm-3x3", "laplacian"]


@pytest.mark.parametrize(
    "kind, gain, offset",
    [
        ("uint16", 257, 0), ("uint16", 4, 0), ("uint16", 16, 0), ("uint16", 64, 0), ("uint16", 4, 30000),
        ("int16", 16, -2000), ("int8", 1, -128), ("uint32", 8, 4e9), ("int32", 1000, -1e5),
        ("float32", 1 / 255, 0), ("float32", 1, 0), ("float32", 4e-9, 0), ("float32", 4e3, 0),
        ("float32", 1, -1000), ("float32", 1e-38, 0), ("float64", 1e-3, 1e9), ("float64", 1e200, 0),
    ],
)
def test_any_range_denoises_as_well(daemon, kind, gain, offset):
    expected = psnr(denoised(daemon, tiff(NOISY), model="rd"), CLEAN)
    stored = np.clip(NOISY, 0, 255).astype(np.float64) * gain + offset
    stored = (stored if "float" in kind else np.rint(stored)).astype(kind)
    for sigma in ("auto", 10 * gain):
        reply = daemon.post("/v1/denoise", tiff(stored), model="rd", sigma=sigma).checked()
        result = decode(reply.body)
        assert result.dtype == kind
        assert float(reply.headers["X-Sigma"]) / gain == pytest.approx(10, rel=0.07)
        assert psnr((result.astype(np.float64) - offset) / gain, CLEAN) > expected - 0.6


def test_values_that_are_no_measurement_stay_and_do_not_spread(daemon):
    holed = NOISY.copy()
    holed[10, 10], holed[50, 3], holed[95, 95], holed[70, 40] = np.inf, -np.inf, np.nan, 1e30
    holed[20:40, 50:80], holed[80:, :20] = np.nan, -3.4e38
    odd = holed != NOISY
    result = denoised(daemon, tiff(holed))
    np.testing.assert_array_equal(result[odd], holed[odd])
    assert rms((result - CLEAN)[~odd]) < 1.15 * rms(denoised(daemon, tiff(NOISY)) - CLEAN)
    assert np.isnan(denoised(daemon, tiff(np.full((20, 20), np.nan, np.float32)))).all()


@pytest.mark.parametrize("kind", ["uint16", "int32", "float32"])
@pytest.mark.parametrize("values", [1, 2, 3, 4, 5])
def test_a_drawing_of_few_values_comes_back_unchanged(daemon, kind, values):
    stripes = (1000 * (np.indices((40, 40))[1] // 8 % values) + 7).astype(kind)
    assert (denoised(daemon, tiff(stripes)) == stripes).all()


def test_alpha_is_exact_and_hidden_colour_has_no_effect(daemon):
    alpha = np.random.default_rng(0).integers(1, 256, CLEAN.shape)
    alpha[30:60, 20:70] = 0
    shown = alpha > 0
    results = []
    for hidden in ([255, 0, 255], [0, 255, 0]):
        picture = np.dstack([np.where(shown[..., None], NOISY_COLOUR, hidden), alpha])
        results.append(denoised(daemon, png(picture)))
        assert (results[-1][..., 3] == alpha).all() and (results[-1][~shown][:, :3] == hidden).all()
    assert (results[0][shown] == results[1][shown]).all()
    assert rms((results[0][..., :3] - COLOUR)[shown]) < 4


def test_grey_saved_as_rgb_is_denoised_as_grey(daemon):
    assert (denoised(daemon, png(np.dstack([NOISY] * 3))) == denoised(daemon, png(NOISY))[..., None]).all()


def test_an_empty_channel_stays_empty(daemon):
    result = denoised(daemon, png(NOISY_COLOUR * [1, 1, 0]))
    assert not result[..., 2].any() and rms((result - COLOUR)[..., :2]) < 4.5


def test_independent_channels_have_no_crosstalk(daemon):
    result = denoised(daemon, png(NOISY_COLOUR), channels="independent")
    for channel in range(3):
        assert (result[..., channel] == denoised(daemon, png(NOISY_COLOUR[..., channel]))).all()


def test_each_of_many_channels_has_its_own_scale_and_noise(daemon):
    gains = np.float32([1, 30, 0.01, 5, 200])
    file = tiff(add_noise(scene(channels=5), 10, 0) * gains, photometric="minisblack", planarconfig="contig")
    errors = denoised(daemon, file) / gains - scene(channels=5)
    assert max(rms(errors[..., channel]) for channel in range(5)) < 4.5


def test_a_stack_does_not_flicker(daemon):
    pages = np.stack([add_noise(CLEAN, 10, 1)] * 5)
    for page in range(5):
        pages[page, :, 64:] = add_noise(CLEAN, 10, page)[:, 64:]
    pages[3, 2:8, 88:94] = 900
    file = tiff(np.rint(16 * pages).astype(np.uint16), photometric="minisblack")
    result = denoised(daemon, file, model="rd")
    assert np.ptp(result[:, :, :12], axis=0).max() <= 1
    assert rms(result[0] / 16 - CLEAN) < 4.5


def test_pages_with_different_noise_are_measured_apart(daemon):
    pages = np.stack([add_noise(CLEAN, sigma, seed) for seed, sigma in enumerate([5, 20, 5, 20])])
    parts = daemon.post("/v1/noise", tiff(pages, photometric="minisblack")).checked().json()["parts"]
    assert [part["pages"] for part in parts] == [[0, 2], [1, 3]]
    assert [part["sigma"] for part in parts] == pytest.approx([5, 20], rel=0.06)


def test_photon_counts_keep_their_mean(daemon):
    light = (scene(192) / 255) ** 4 * 30 + 0.5
    counts = np.random.default_rng(0).poisson(light).astype(np.uint8) * 5
    result = denoised(daemon, tiff(counts), depth="float")
    dark = light < 2
    assert result.mean() == pytest.approx(counts.mean(), rel=0.003)
    assert result[dark].mean() == pytest.approx(counts[dark].mean(), rel=0.03)
    assert rms(result - 5 * light) < 0.35 * rms(counts - 5 * light)


@pytest.mark.parametrize("sigma", ["auto", 25])
def test_clipped_shadows_and_highlights_keep_their_brightness(daemon, sigma):
    clean = scene(160)
    clean[:, :40], clean[:, -40:] = 8, 247
    noisy = np.clip(add_noise(clean, 25, 0), 0, 255)
    result = denoised(daemon, png(noisy), sigma=sigma)
    assert noisy[:, :32].mean() > 14
    assert (result[:, :32].mean(), result[:, -32:].mean()) == pytest.approx((8, 247), abs=2.5)


@pytest.mark.parametrize("model", MODELS)
def test_constant_and_tiny_pictures_work_with_every_model(daemon, model):
    for shape in [(1, 1), (1, 1, 3), (2, 3), (9, 1, 3), (20, 20)]:
        flat = np.full(shape, 77)
        assert (denoised(daemon, png(flat), model=model) == 77).all()
        assert np.abs(denoised(daemon, png(flat), model=model, sigma=2) - flat).max() <= 1


@pytest.mark.parametrize("shape", [(1, 20000), (20000, 1), (5, 900)])
def test_a_thin_picture_is_measured_and_denoised(daemon, shape):
    clean = 120 + 60 * np.sin(np.indices(shape).sum(axis=0) / 300)
    reply = daemon.post("/v1/denoise", png(add_noise(clean, 10, 0))).checked()
    assert float(reply.headers["X-Sigma"]) == pytest.approx(10, rel=0.1)
    assert rms(decode(reply.body) - clean) < 8


def test_depths_convert_by_the_full_range(daemon):
    whole = np.clip(np.rint(NOISY), 0, 255)

    def converted(samples, **parameters):
        return denoised(daemon, tiff(samples), strength=0, **parameters)

    assert (converted(whole.astype(np.uint8), depth=16) == 257 * whole).all()
    assert (converted(whole.astype(np.uint8), depth="float") == whole).all()
    assert (converted((257 * whole).astype(np.uint16), depth=8, format="png") == whole).all()
    assert (converted(whole / 255, depth=8) == whole).all()
    assert (converted((whole - 128).astype(np.int8), format="png") == whole).all()
    stretched = converted(whole * 1e4 - 7e6, format="png")
    assert (stretched.min(), stretched.max()) == (0, 65535)


def test_a_float_result_is_neither_rounded_nor_rescaled(daemon):
    exact = denoised(daemon, png(NOISY), format="tiff", depth="float")
    assert (exact != np.rint(exact)).any()
    assert np.abs(exact - denoised(daemon, png(NOISY))).max() < 1


def test_a_format_that_would_lose_something_is_refused(daemon):
    assert "alpha" in detail(daemon.post("/v1/denoise", png(scene(channels=4)), format="jpeg"), 400)
    stack = tiff(np.stack([NOISY] * 2), photometric="minisblack")
    assert "page" in detail(daemon.post("/v1/denoise", stack, format="png"), 400)
    assert "tiff" in detail(daemon.post("/v1/denoise", png(NOISY), depth="float"), 400)


def test_a_preview_shows_the_first_page_and_channel(daemon):
    stack = np.rint(4 * np.stack([scene(channels=5), scene(channels=5, seed=1)]) + 500).astype(np.uint16)
    file = tiff(stack, photometric="minisblack", planarconfig="contig")
    shown = denoised(daemon, file, preview="true", strength=0)
    assert shown.dtype == np.uint8 and np.ptp(shown) == 255
    assert np.corrcoef(shown.ravel(), stack[0, ..., 0].ravel())[0, 1] > 0.999
