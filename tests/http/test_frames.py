"""The pages of a stack draw on their neighbours."""

import io

import numpy as np
import pytest
import tifffile
from scipy import ndimage

from tests.daemon import detail
from tests.pictures import denoised, rms, scene, tiff
from tests.series import decibels, handheld, noisy, restored, textured


def gain(daemon, frames, truth, page=4, **parameters):
    alone = restored(daemon, frames, page=page, frames=1, **parameters)
    return decibels(restored(daemon, frames, page=page, **parameters), alone, truth)


@pytest.mark.parametrize("channels", [None, 3])
def test_a_still_series_is_as_good_as_its_mean(daemon, channels):
    truth = textured(128, channels)
    frames = noisy([truth] * 9)
    of_the_mean = denoised(daemon, tiff(frames.mean(axis=0)))
    for page in (0, 4):
        assert decibels(restored(daemon, frames, page=page), of_the_mean, truth) > -0.4


def test_frames_sets_the_window(daemon):
    truth = textured()
    frames = noisy([truth] * 9)
    errors = [rms(restored(daemon, frames, page=4, frames=count) - truth) for count in (1, 3, 5, "auto")]
    assert all(after < 0.92 * before for before, after in zip(errors, errors[1:]))
    others_changed = noisy([truth] * 9, seed=2)
    others_changed[4] = frames[4]
    alone = restored(daemon, frames, frames=1)[4]
    assert rms(restored(daemon, others_changed, page=4, frames=1) - alone) < 0.3
    assert "from 1 to 64, or auto" in detail(daemon.post("/v1/denoise", tiff(frames), frames=0), 400)


@pytest.mark.parametrize(
    "parameters", [{}, {"sigma": 15}, {"model": "fast", "channels": "independent"}], ids=str
)
def test_motion_and_exposure_are_followed(daemon, parameters):
    clean = handheld(9)
    assert gain(daemon, noisy(clean), clean[4], **parameters) > 2.5


def test_a_prior_gains_too(daemon):
    truth = textured(64)
    assert gain(daemon, noisy([truth] * 9), truth, model="foe-5x5") > 2.5


def test_a_thing_that_crosses_the_scene_leaves_no_ghost(daemon):
    clean = np.array([textured(128)] * 9)
    for index, frame in enumerate(clean):
        frame[50:70, 14 * index:14 * index + 12] += 45
    error = restored(daemon, noisy(clean), page=4) - clean[4]
    assert np.abs([error[52:68, 14 * index + 1:14 * index + 11].mean() for index in range(9)]).max() < 3.5
    assert gain(daemon, noisy(clean), clean[4]) > 3


def unrelated(contrast):
    clean = np.array([100 + contrast * (textured(128, seed=seed) - 128) for seed in range(9)])
    return noisy(clean), clean[4]


def copies(jitter, order):
    truth = textured(128)
    return noisy(noisy([truth] * 9)[order], jitter, seed=2), truth


def cut():
    clean = np.array([textured(128, seed=int(index > 4)) for index in range(9)])
    return noisy(clean), clean[4]


def fixed_pattern():
    truth = textured(128)
    return noisy([noisy(truth, 14, seed=3)] * 9, 6), truth


def texture_like_grain():
    grain = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(128, 128, 1)), 0.8)
    truth = scene(128, 3) + 12 / grain.std() * grain
    return noisy([truth] * 9), truth


HARD_CASES = {
    "texture like grain": texture_like_grain,
    "unrelated": lambda: unrelated(1),
    "unrelated and faint": lambda: unrelated(0.3),
    "unrelated and all but hidden by the noise": lambda: unrelated(0.05),
    "copies": lambda: copies(0, [0] * 9),
    "near copies": lambda: copies(1, [0] * 9),
    "neighbours that are near copies": lambda: copies(1, [1] * 4 + [0] + [1] * 4),
    "cut": cut,
    "fixed pattern": fixed_pattern,
}


@pytest.mark.parametrize("case", HARD_CASES)
def test_it_is_no_worse_than_each_page_alone(daemon, case):
    assert gain(daemon, *HARD_CASES[case]()) > -0.1


@pytest.mark.parametrize("width", [1.5, 3])
def test_a_flash_keeps_its_light_and_its_frame(daemon, width):
    y, x = np.mgrid[:160, :160] % 40
    distance = np.hypot(x - 20, y - 19.4)
    spots, aperture = 50 * np.exp(-0.5 * (distance / width) ** 2), distance < 3 * width
    dark = noisy([textured(160) / 2] * 9, 10)
    lit = dark + spots.astype(np.float32) * (np.arange(9) == 4)[:, None, None]
    shares = (restored(daemon, lit) - restored(daemon, dark))[:, aperture].sum(axis=1) / spots[aperture].sum()
    assert shares[4] > 0.85
    assert np.abs(np.delete(shares, 4)).max() < 0.05


def test_bleaching_keeps_its_curve(daemon):
    truth = textured(64)
    clean = 100 + truth * np.exp(-np.arange(16) / 8)[:, None, None]
    frames = np.random.default_rng(0).poisson(clean).astype(np.uint16)
    result = restored(daemon, frames)
    for area in (truth > np.median(truth), truth <= np.median(truth)):
        assert result[:, area].mean(axis=1) == pytest.approx(clean[:, area].mean(axis=1), rel=0.008)


def test_the_uncertainty_follows_the_frames_that_were_used(daemon):
    clean = np.array([textured(128)] * 9)
    clean[4, :, :64] = textured(128, seed=5)[:, :64]
    frames = noisy(clean)
    error = restored(daemon, frames, page=4) - clean[4]
    expected = restored(daemon, frames, page=4, output="uncertainty")
    alone, merged = np.s_[:, :48], np.s_[:, 80:]
    assert rms(expected[merged]) < 0.7 * rms(expected[alone])
    for half in (alone, merged):
        assert 0.7 < rms(expected[half]) / rms(error[half]) < 1.4


def test_pixels_without_data_are_never_borrowed(daemon):
    truth = textured(64) - 100
    frames = noisy([truth] * 5)
    frames[[0, 1, 3], 20:40, 20:40] = np.nan
    result = restored(daemon, frames)
    assert np.array_equal(np.isnan(result), np.isnan(frames))
    alone, gap = restored(daemon, frames, frames=1), np.s_[20:40, 20:40]
    assert decibels(result[2][gap], alone[2][gap], truth[gap]) > 0.5


def test_a_mosaics_colours_are_merged_apart(daemon):
    colours = textured(128, 3) * [1, 0.6, 0.25]
    y, x = np.mgrid[:128, :128]
    clean = np.array([np.roll(colours, index - 4, axis=1)[y, x, y % 2 + x % 2] for index in range(9)])
    assert gain(daemon, noisy(clean, 8), clean[4]) > 1


def ome_positions(samples):
    file = io.BytesIO()
    with tifffile.TiffWriter(file, ome=True) as writer:
        for position in samples:
            writer.write(position, metadata={"axes": "TYX"}, photometric="minisblack")
    return file.getvalue()


def with_axes(axes, **options):
    return lambda samples: tiff(samples, metadata={"axes": axes}, photometric="minisblack", **options)


@pytest.mark.parametrize(
    "write, shape, along",
    [
        (with_axes("TCYX", imagej=True), (5, 2), 0),
        (with_axes("ZCYX", imagej=True), (5, 2), 0),
        (with_axes("TZYX", imagej=True), (5, 2), 0),
        (with_axes("TZYX", imagej=True), (2, 5), 1),
        (with_axes("CTYX", ome=True), (2, 5), 1),
        (with_axes("ZCYX", ome=True), (5, 2), 0),
        (with_axes("TCYX"), (5, 2), 0),
        (with_axes("RTYX"), (2, 5), 1),
        (ome_positions, (2, 5), 1),
    ],
)
def test_the_axes_say_which_pages_are_neighbours(daemon, write, shape, along):
    """All pages show one scene, so only the axes keep the other line of pages from counting."""
    truth = textured(48)
    frames = noisy(np.broadcast_to(truth, (*shape, 48, 48)))
    changed = frames.copy()
    np.moveaxis(changed, along, 1)[1] = noisy([truth] * 5, seed=2)
    first, second, alone = (
        restored(daemon, write(samples), page=0, frames=count, model="fast")
        for samples, count in ((frames, 9), (changed, 9), (frames, 1))
    )
    assert rms(first - second) < 0.3
    assert decibels(first, alone, truth) > 2


def test_a_page_of_a_long_stack_is_as_in_a_short_one(daemon):
    """Of a long stack's noise maps only excerpts are kept."""
    frames = np.clip(noisy([textured(256)] * 9), 0, 255).astype(np.uint8)
    short = restored(daemon, frames, page=4, model="fast")
    long = restored(daemon, np.tile(frames, (15, 1, 1)), page=4, model="fast")
    assert rms(long - short.astype(float)) < 0.3


def test_pages_of_any_size_are_merged(daemon):
    for shape in ((1, 1), (1, 50), (3, 2), (9, 17), (23, 25), (31, 401)):
        frames = noisy(np.full((3, *shape), 100.0))
        assert rms(restored(daemon, frames, model="fast") - 100) <= rms(frames - 100) + 1e-3


def test_pages_without_noise_stay_as_they_are(daemon):
    y, x = np.mgrid[:64, :64]
    for page in (np.zeros((64, 64)), 1000.1 * x + 333.3 * y, 1e-20 * textured(64), 200.0 * (x // 16 % 2)):
        frames = np.array([page * (1 + index / 100) for index in range(3)], np.float32)
        alone = restored(daemon, frames, model="fast", frames=1)
        change = rms(restored(daemon, frames, model="fast") - frames)
        assert change <= 1.1 * rms(alone - frames) + 1e-3 * rms(page)


def test_the_result_does_not_depend_on_the_workers(daemon, start_daemon):
    frames = np.tile(noisy(handheld(3, channels=None)), (1, 1, 5))
    results = [restored(server, frames, model="fast") for server in (daemon, start_daemon(workers=1))]
    assert np.array_equal(*results)


def test_real_clips(daemon, shared):
    for name, least_gain in (("street", 3.5), ("cockatoo", 0.3)):
        clean = tifffile.imread(shared / f"data/validate/clips/{name}.tif")
        frames = np.clip(np.rint(noisy(clean, 20)), 0, 255).astype(np.uint8)
        assert gain(daemon, frames, clean[4].astype(float)) > least_gain
