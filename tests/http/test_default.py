"""With no parameters, each kind of real picture gets better, and none gets worse."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage

from tests.bench.images import add_noise, decode, psnr
from tests.bench.kinds import KINDS, field
from tests.pictures import denoised, rms, scene, tiff

GREY, COLOUR = scene(192), scene(192, channels=3)
pytestmark = pytest.mark.parametrize("model", ["quality", "fast"])


@pytest.fixture
def run(daemon, model):
    def denoise(samples, **parameters):
        file = samples if isinstance(samples, bytes) else tiff(samples)
        return denoised(daemon, file, model=model, **parameters).astype(float)

    return denoise


@pytest.fixture
def random():
    return np.random.default_rng(3)


def as_bytes(image):
    return np.clip(np.rint(image), 0, 255).astype(np.uint8)


def gain(clean, noisy, result, where=...):
    """The fall in the error, in decibels."""
    return 20 * np.log10(rms((noisy - clean)[where]) / rms((result - clean)[where]))


FLOORS = {("quality", 2): 40.0, ("quality", 3): 41.0, ("fast", 2): 38.4, ("fast", 3): 38.9}


@pytest.mark.parametrize("clean", [GREY, COLOUR], ids=["grey", "colour"])
def test_a_floor_under_the_psnr_on_white_noise(run, model, clean):
    noisy = add_noise(clean, 25, 0)
    for parameters in ({}, {"sigma": 25}):
        assert psnr(run(noisy, **parameters), clean) > FLOORS[model, clean.ndim]


@pytest.mark.parametrize("kind", KINDS)
def test_what_happens_to_uploads(run, random, kind):
    file, clean = KINDS[kind](COLOUR, random)
    assert gain(clean, decode(file), run(file, format="png")) > 6


@pytest.mark.parametrize("channels", [(), (3,)], ids=["grey", "colour"])
def test_stars_keep_their_light_and_get_no_rings(run, random, channels):
    points = np.zeros((256, 256, *channels))
    places = [(y, x) for y in range(12, 250, 20) for x in range(12, 250, 20)]
    for place, peak in zip(places, random.permutation(np.geomspace(100, 50000, len(places)))):
        points[place] = 2 * np.pi * peak
    stars = ndimage.gaussian_filter(points, (1, 1, 0)[: points.ndim])
    noisy = random.poisson(400 + stars).astype(np.uint16)
    result = run(noisy)
    boxes = [np.s_[y - 3:y + 4, x - 3:x + 4] for y, x in places]
    assert np.median([(result[box] - 400).sum() / stars[box].sum() for box in boxes]) > 0.97
    assert gain(400 + stars, noisy, result, stars > 20) > -1 and result.min() > 400 - 6 * 20


@pytest.mark.parametrize("ratio", [100, 10000])
def test_no_part_of_a_linear_picture_with_a_bright_window_gets_worse(run, random, ratio):
    window = np.zeros(GREY.shape, bool)
    window[43:121, 70:150] = True
    clean = (COLOUR / 255) ** 2.2 * np.where(window, ratio, 1)[..., None]
    noisy = (random.poisson(400 * clean) / 400).astype(np.float32)
    result, near = run(noisy), ndimage.binary_dilation(window, iterations=5)
    assert gain(clean, noisy, result, ~ndimage.binary_dilation(near, iterations=12)) > 6
    assert min(gain(clean, noisy, result, where) for where in (near & ~window, window)) > -0.5


def test_the_result_depends_on_no_type_offset_or_scale(run, random):
    counts = random.poisson(GREY / 4)
    plain = run(counts.astype(np.uint8), depth="float")
    for kind, scale, offset in [("u2", 1, 99), ("u2", 500, 0), ("i4", 3, -90), ("f4", 1e-3, 0), ("f8", 1, 9)]:
        result = (run((counts * scale + offset).astype(kind), depth="float") - offset) / scale
        assert rms(result - plain) < 0.02 * rms(counts - GREY / 4)  # 8-bit products may round another way


@pytest.mark.parametrize("kind", [np.uint8, np.uint16])
def test_sparse_photons_are_kept_and_smoothed(run, random, kind):
    light = (GREY / 255) ** 3
    counts = random.poisson(light).astype(kind)
    assert run(counts).sum() == pytest.approx(counts.sum(), rel=0.01)
    blurred = ndimage.gaussian_filter(counts.astype(float), 2)
    assert rms(run(counts, depth="float") - light) < rms(blurred - light)


def test_noise_far_under_an_eight_bit_level(run, random):
    clean = 3000 + 200 * ndimage.gaussian_filter(GREY, 12)
    noisy = np.rint(clean + random.normal(0, 35, clean.shape)).astype(np.uint16)
    assert gain(clean, noisy, run(noisy)) > 6


def test_a_mosaic_keeps_its_colours(run, random):
    light = 500 * (COLOUR / 255) ** 2.2 * [0.55, 1, 0.65]
    mosaic = light[..., 1].copy()
    mosaic[::2, 1::2], mosaic[1::2, ::2] = light[::2, 1::2, 0], light[1::2, ::2, 2]
    noisy = (256 + 4 * random.poisson(mosaic)).astype(np.uint16)
    assert gain(256 + 4 * mosaic, noisy, run(noisy)) > 6


def test_pixels_without_data_stay_and_touch_no_others(run, random):
    gap = np.add.outer(np.arange(192), np.arange(192)) % 70 < 15
    noisy, results = np.rint(10 * add_noise(GREY, 6, 0)), []
    for code in (-9999, 0):
        samples = np.where(gap, code, noisy).astype(np.int16)
        results.append(run(tiff(samples, extratags=[(42113, "s", 0, str(code), True)])))
        assert (results[-1][gap] == code).all()
    assert (results[0] == results[1])[~gap].all()
    assert gain(10 * GREY, noisy, results[0], ndimage.binary_dilation(gap) & ~gap) > 3


@pytest.mark.parametrize("clean", [GREY, COLOUR], ids=["grey", "colour"])
@pytest.mark.parametrize("kind", [np.uint8, np.uint16])
def test_hot_pixels_are_mended_unless_they_are_to_be_kept(run, random, clean, kind):
    hot, noisy = random.random(clean.shape) < 0.001, as_bytes(add_noise(0.6 * clean, 5, 0)).astype(kind)
    noisy[hot] = np.iinfo(kind).max
    excess = (noisy - 0.6 * clean)[hot].sum()
    assert (run(noisy) - 0.6 * clean)[hot].sum() < 0.1 * excess
    assert (run(noisy, outliers="keep") - 0.6 * clean)[hot].sum() > 0.7 * excess


def test_banding_is_reduced(run, random):
    noisy = as_bytes(add_noise(GREY, 8, 0) + random.normal(0, 4, (len(GREY), 1)))
    assert rms((run(noisy) - GREY).mean(axis=1)) < 0.6 * rms((noisy - GREY).mean(axis=1))


def test_a_dithered_picture_comes_closer_to_its_original(run):
    file = io.BytesIO()
    dithered = Image.fromarray(as_bytes(COLOUR)).convert("P")
    dithered.save(file, "png")
    assert gain(COLOUR, np.asarray(dithered.convert("RGB")), run(file.getvalue())) > 6


def test_a_clean_chart_stays_as_it_is(run, random):
    chart = Image.new("RGB", (240, 180), "white")
    pen = ImageDraw.Draw(chart)
    for colour in ("red", "blue", "magenta"):
        pen.line([tuple(point) for point in 100 + np.cumsum(random.normal(0, 9, (120, 2)), axis=0)], colour)
    pen.text((4, 165), "0.0  0.5  1.0  1.5  2.0  time (s)", "black")
    assert rms(run(np.asarray(chart)) - np.asarray(chart)) < 0.5


def test_a_clean_lawn_is_no_grain(run, random):
    shade = 1 + 0.12 * (field(random, (192, 192), 0.7) * (1 + 0.25 * field(random, (192, 192), 3)))
    lawn = as_bytes((shade + 0.05 * field(random, shade.shape, 2))[..., None] * [90, 130, 50])
    assert rms(run(lawn) - lawn) < 1


def fine_patterns():
    random, (down, across) = np.random.default_rng(1), np.mgrid[:160, :160]
    return {
        "bar code": 255 * np.kron(random.integers(0, 2, (40, 40)), np.ones((4, 4))),
        "pixel art": 80 * np.kron(random.integers(0, 4, (40, 40, 3)), np.ones((4, 4, 1))),
        "checks": 255 * ((down + across) % 2),
        "icon": 255 * ((down + across) % 2)[:10, :40],
        "grid of dots": np.where((down % 6 == 0) & (across % 6 == 0), 0, 255),
        "stippling": 255 * np.asarray(Image.fromarray(as_bytes(GREY)).convert("1")),
    }


@pytest.mark.parametrize("name", fine_patterns())
def test_a_fine_pattern_is_no_noise(run, name):
    pattern = as_bytes(fine_patterns()[name])
    assert rms(run(pattern) - pattern) < 4


@pytest.mark.parametrize("zoom", [1, 2])
def test_a_lightly_noisy_page_of_blue_print(run, zoom):
    page = Image.new("RGB", (300 // zoom, 200 // zoom), (236, 234, 230))
    for line in range(20):
        words = "Pack my box with five dozen liquor jugs, 1907. "
        ImageDraw.Draw(page).text((1, 11 * line), words[line:] + words, (25, 45, 165))
    clean = np.asarray(page.resize((300, 200), Image.BICUBIC), float)
    noisy = as_bytes(add_noise(clean, 3, 0))
    assert gain(clean, noisy, run(noisy)) > 1


def test_screened_print_keeps_its_dots(run):
    down, across = np.mgrid[:576, :576] * 2 * np.pi / 15
    dots = np.cos(down + across) + np.cos(down - across) < np.linspace(-1.3, 0.3, 576)
    clean = np.where(dots, 25.0, 230.0).reshape(192, 3, 192, 3).mean(axis=(1, 3))
    noisy = as_bytes(add_noise(clean, 8, 0))
    assert gain(clean, noisy, run(noisy)) > -0.2


def roughness(image):
    return rms(np.diff(image, axis=0))


@pytest.mark.parametrize("name, values", [("strength", (0.5, 1, 2, 4)), ("sigma", (10, 25, 50, 100))])
def test_more_gives_a_smoother_picture_with_the_same_tones(run, name, values):
    tones = np.array([20, 128, 235])
    noisy = as_bytes(add_noise(np.repeat(tones, 80) * np.ones((128, 1)), 25, 0))
    results = [run(noisy, depth="float", **{name: value}) for value in values]
    smoothed = [roughness(run(add_noise(COLOUR, 25, 0), **{name: value})) for value in values]
    assert smoothed == sorted(smoothed, reverse=True)
    for result in results[1:]:
        assert roughness(result) < 0.08 * roughness(noisy.astype(float))
        assert result.reshape(128, 3, 80)[..., 15:65].mean(axis=(0, 2)) == pytest.approx(tones, abs=3)


def test_a_generous_sigma_adds_no_speckle(run, random):
    clean = ndimage.gaussian_filter(COLOUR, (6, 6, 0))
    noisy = as_bytes(clean + ndimage.gaussian_filter(random.normal(0, 7, clean.shape), (1, 1, 0)))
    result = run(noisy, sigma=15)
    assert gain(clean, noisy, result) > 1 and roughness(result) < roughness(noisy.astype(float))


def test_the_map_of_the_noise_follows_it(run, random):
    sigma = np.linspace(4, 16, 192) * np.ones((192, 1))
    noisy = (GREY + sigma * random.standard_normal(GREY.shape)).astype(np.float32)
    assert rms(run(noisy, output="noise") / sigma - 1) < 0.15
    assert run(noisy, output="noise", sigma=7, strength=2) == pytest.approx(14, rel=1e-3)


@pytest.mark.parametrize("clean", [GREY, COLOUR], ids=["grey", "colour"])
def test_the_uncertainty_tells_where_the_errors_are(run, random, clean):
    texture = ndimage.gaussian_filter(random.normal(0, 60, GREY.shape), 1) * np.linspace(0, 1, 192)
    clean = clean + (texture[..., None] if clean.ndim == 3 else texture)
    noisy = add_noise(clean, 20, 0)
    errors, expected = np.abs(run(noisy) - clean), run(noisy, output="uncertainty")
    assert 0.88 < np.mean(errors < 2 * expected) < 0.99
    low, high = np.quantile(expected, [0.25, 0.75])
    assert rms(errors[expected > high]) > 1.8 * rms(errors[expected < low])
