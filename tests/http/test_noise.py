"""The measurement, against noise whose description is known."""

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import fft, ndimage, signal

from tests.bench.images import add_noise, psnr
from tests.pictures import denoised, png, scene, tiff

CLEAN, COLOUR = scene(256), scene(256, channels=3)
RADII = np.add.outer(np.arange(8) ** 2, np.arange(8) ** 2)
BANDS = np.searchsorted([1, 4, 9, 18, 36, 58], RADII, side="right") - 1


def measure(daemon, file, **parameters):
    return daemon.post("/v1/noise", file, **parameters).checked().json()["parts"][0]


def band_powers(field):
    blocks = np.lib.stride_tricks.sliding_window_view(field, (8, 8))[::5, ::5]
    powers = np.mean(fft.dctn(blocks, axes=(2, 3), norm="ortho") ** 2, axis=(0, 1))
    return np.array([powers[BANDS == band].mean() for band in range(6)])


def correlated(shape, width, seed=0):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal(shape), width, mode="wrap")
    return field / field.std()


@pytest.mark.parametrize("clean", [CLEAN, COLOUR], ids=["grey", "colour"])
@pytest.mark.parametrize("sigma", [2, 5, 25, 50])
def test_white_noise_is_recognised_and_measured(daemon, clean, sigma):
    noisy = add_noise(clean, sigma, sigma)
    for file in (tiff(noisy), png(noisy)):
        found = measure(daemon, file)
        assert found["white"] and found["uniform"] and np.all(np.equal(found["spectrum"], 1))
        assert found["sigma"] == pytest.approx(sigma, rel=0.04)


def test_clipping_is_found_where_there_is_some(daemon):
    noisy = add_noise(CLEAN, 40, 0)
    for file, limits in [
        (tiff(noisy), [None, None]),
        (png(noisy), [0, 255]),
        (tiff(np.clip(noisy / 255, 0, 1)), [0, 1]),
        (tiff(np.clip(16 * noisy, 0, 4095).astype(np.uint16)), [0, 4095]),
    ]:
        found = measure(daemon, file)
        assert [found["clipped_below"], found["clipped_above"]] == pytest.approx(limits, abs=0.01)


def test_each_channel_has_its_own_level(daemon):
    noise = np.random.default_rng(0).standard_normal(COLOUR.shape) * [14, 6, 10]
    deviations = np.array(measure(daemon, png(COLOUR + noise))["deviation"])
    assert deviations[:, 8] == pytest.approx([14, 6, 10], rel=0.1)


@pytest.mark.parametrize("black", [0, 500])
def test_shot_noise_grows_with_brightness(daemon, black):
    light = (CLEAN - CLEAN.min()) * 3 + 2
    found = measure(daemon, tiff((4 * np.random.default_rng(0).poisson(light) + black).astype(np.uint16)))
    expected = np.sqrt(4 * (np.array(found["brightness"][2:15]) - black))
    assert found["deviation"][0][2:15] == pytest.approx(expected, rel=0.12)
    assert not found["uniform"] and found["clipped_below"] is None


@pytest.mark.parametrize("black", [0, 1])
@pytest.mark.parametrize("smear", [0, 0.5])
def test_a_scanning_microscope_with_an_empty_background(daemon, black, smear):
    def scanned(values):
        return signal.lfilter([1 - smear], [1, -smear], values)

    fibres = np.exp(correlated(CLEAN.shape, 1.5))
    light = 12 * fibres * np.clip(2 * correlated(CLEAN.shape, 20, 1), 0, 1) + 0.02
    photons = np.random.default_rng(0).poisson(light / 7)
    clean, noisy = scanned(light) + black, scanned(7.0 * photons) + black
    found = measure(daemon, png(noisy))
    assert not found["uniform"] and found["clipped_below"] is None
    assert psnr(denoised(daemon, png(noisy)), clean) > psnr(noisy, clean) + 3


@pytest.mark.parametrize("gain", [1, 3, 5])
def test_photons_on_a_wholly_black_ground(daemon, gain):
    cells = np.exp(0.8 * correlated(CLEAN.shape, 3, 10)) * np.clip(2 * correlated(CLEAN.shape, 20, 2), 0, 1)
    light = np.minimum(35 * cells, 200)
    noisy = gain * np.random.default_rng(1).poisson(light / gain)
    found = measure(daemon, png(noisy))
    assert found["deviation"][0][2] == pytest.approx(np.sqrt(gain * found["brightness"][2]), rel=0.2)
    assert psnr(denoised(daemon, png(noisy)), light) > psnr(noisy, light) + 6


@pytest.mark.parametrize("width", [0.5, 0.8])
def test_the_spectrum_of_correlated_noise(daemon, width):
    noise = 8 * correlated(CLEAN.shape, width)
    found = measure(daemon, tiff((CLEAN + noise).astype(np.float32)))
    deviations = found["sigma"] * np.sqrt(found["spectrum"][0])
    assert not found["white"] and deviations == pytest.approx(np.sqrt(band_powers(noise)), 0.2, 0.4)


def test_camera_like_noise_is_removed_with_no_parameters(daemon):
    chroma = correlated(COLOUR.shape, (1.5, 1.5, 0), 1)
    noise = correlated(CLEAN.shape, 0.7)[..., None] + chroma - chroma.mean(axis=2, keepdims=True)
    noisy = COLOUR + noise * (8 - COLOUR / 50)
    assert psnr(denoised(daemon, png(noisy)), COLOUR) > psnr(noisy, COLOUR) + 7


@pytest.mark.parametrize("border", [0, 16, 128, 255])
def test_flat_areas_do_not_fool_it(daemon, border):
    framed = np.full((400, 420, 3), float(border))
    framed[71:327, 85:341] = add_noise(COLOUR, 12, 0)
    framed[71:130, 85:341] = 255
    assert measure(daemon, png(framed))["sigma"] == pytest.approx(12, rel=0.1)


def test_noise_under_transparency_does_not_count(daemon):
    hidden = np.arange(256) > 90
    noisy = np.where(hidden[:, None], add_noise(CLEAN, 3, 0), add_noise(CLEAN, 15, 0))
    file = png(np.dstack([noisy, np.where(hidden[:, None], 0, 255) * np.ones_like(CLEAN)]))
    assert measure(daemon, file)["sigma"] == pytest.approx(15, rel=0.06)


@pytest.mark.parametrize("zoom", [0.6, 1, 2.3])
def test_a_screenshot_is_left_alone(daemon, zoom):
    page = Image.new("RGB", (400, 300), "#f4f4f0")
    pen = ImageDraw.Draw(page)
    pen.rectangle((0, 0, 400, 30), "#204080")
    text = "Sphinx of black quartz, judge my vow; 0123456789 #@%&WM"
    for line in range(28):
        pen.text((3, 10 * line + 8), text[line % 5:] * 2, "#111")
    shot = np.asarray(page.resize((int(400 * zoom), int(300 * zoom)), Image.BILINEAR))
    assert psnr(denoised(daemon, png(shot)), shot) > 45


def test_a_clean_picture_is_left_alone(daemon):
    assert psnr(denoised(daemon, png(COLOUR)), np.rint(COLOUR)) > 50


def test_a_small_picture_is_not_taken_to_be_clipped(daemon):
    for seed in range(8):
        found = measure(daemon, tiff(add_noise(scene(24 + 4 * seed), 6, seed)))
        assert found["clipped_below"] is None and found["clipped_above"] is None


def test_a_picture_that_is_mostly_zero_is_measured_as_with_an_offset(daemon):
    counts = np.random.default_rng(0).poisson(np.maximum(CLEAN - 120, 0) / 20)
    levels = [measure(daemon, tiff((counts + offset).astype(np.float32)))["sigma"] for offset in (0, 50)]
    assert levels[0] == pytest.approx(levels[1], rel=1e-3)
