"""Views, strengths, masks, and the parameters that do not go together."""

import numpy as np
import pytest
from PIL import Image

from tests.bench.images import add_noise, decode
from tests.daemon import detail
from tests.pictures import denoised, png, rms, scene, tiff

CLEAN, COLOUR = scene(64), scene(64, channels=3)
NOISY, NOISY_COLOUR = np.rint(add_noise(CLEAN, 10, 1)), np.rint(add_noise(COLOUR, 10, 2))
MMSE = {"model": "gsm-pairwise", "sigma": 10, "max_samples": 16}


def inpaint(daemon, image, mask, **parameters):
    return daemon.post("/v1/inpaint", files=[("image", "a", image), ("mask", "b", mask)], **parameters)


def test_the_residual_is_what_was_removed(daemon):
    file = tiff(NOISY_COLOUR * 16)
    assert denoised(daemon, file) + denoised(daemon, file, output="residual") == pytest.approx(
        NOISY_COLOUR * 16, abs=0.01
    )


@pytest.mark.parametrize("output, parameters", [("residual", {}), ("uncertainty", MMSE)])
def test_integer_views_are_stretched_as_their_headers_say(daemon, output, parameters):
    raw = denoised(daemon, png(NOISY), output=output, format="tiff", depth="float", **parameters)
    reply = daemon.post("/v1/denoise", png(NOISY), output=output, **parameters).checked()
    expected = float(reply.headers["X-Offset"]) + float(reply.headers["X-Gain"]) * raw
    assert np.abs(decode(reply.body) - np.clip(expected, 0, 255)).max() < 0.51
    assert np.ptp(decode(reply.body)) > 40


@pytest.mark.parametrize("model", ["quality", "rd"])
def test_the_edge_map_is_dark_on_edges(daemon, model):
    halves = np.where(np.arange(64) < 32, 60, 190)[None, :, None] * np.ones((64, 1, 3))
    weights = denoised(daemon, png(add_noise(halves, 5, 0)), output="weights", model=model)
    assert weights.shape == (64, 64)
    assert weights[:, 31:33].mean() < 0.8 * weights[:, 8:20].mean()


def test_mmse_reports_its_chains(daemon):
    headers = daemon.post("/v1/denoise", png(NOISY), **MMSE).checked().headers
    assert (headers["X-Model"], headers["X-Method"], headers["X-Sigma"]) == ("gsm-pairwise", "mmse", "10")
    assert int(headers["X-Samples"]) <= 16 and float(headers["X-R-Hat"]) > 0.5
    assert headers["X-Converged"] in ("true", "false")


def test_strength_scales_the_level(daemon):
    file = tiff(NOISY)
    assert (denoised(daemon, file, strength=0) == NOISY).all()
    assert denoised(daemon, file, sigma=20, strength=0.5) == pytest.approx(denoised(daemon, file, sigma=10))


@pytest.mark.parametrize("model", ["quality", "fast", "rd"])
def test_chroma_strength_acts_on_colour(daemon, model):
    def removed(strength):
        file = tiff(NOISY_COLOUR)
        residual = denoised(daemon, file, output="residual", model=model, chroma_strength=strength)
        return rms(residual.mean(axis=2)), rms(residual[..., 0] - residual[..., 2])

    (luma_0, chroma_0), (_, chroma_half), (luma_1, chroma_1) = map(removed, (0, 0.5, 1))
    assert chroma_0 < 0.05 * chroma_1 and chroma_0 < chroma_half < 0.9 * chroma_1
    assert luma_0 == pytest.approx(luma_1, rel=0.01)
    assert removed(2)[1] > chroma_1


@pytest.mark.parametrize(
    "parameters, words",
    [
        ({"model": "quality", "method": "mmse"}, ["method=mmse", "gsm-3x3"]),
        ({"model": "fast", "lambda": 1}, ["lambda", "foe-5x5"]),
        ({"steps": 3}, ["steps", "foe-5x5"]),
        ({"solver": "cholesky"}, ["cholesky", "foe-5x5"]),
        ({"model": "rd", "output": "uncertainty"}, ["uncertainty", "gsm-3x3"]),
        ({"model": "rd", "output": "sample"}, ["sample", "method=mmse"]),
        ({"model": "gsm-3x3", "output": "weights"}, ["weights", "method=map"]),
        ({"sigma": -1}, ["sigma", "auto"]),
        ({"sigma": "nan"}, ["sigma"]),
        ({"depth": 12}, ["depth", "float"]),
        ({"sigam": 3}, ["sigam", "sigma"]),
    ],
)
def test_a_refusal_names_what_would_work(daemon, parameters, words):
    text = detail(daemon.post("/v1/denoise", png(NOISY), **parameters), 400)
    assert all(word in text for word in words), text


def test_inpainting_keeps_known_pixels_and_never_reads_masked_ones(daemon):
    marked = np.random.default_rng(0).random(CLEAN.shape) < 0.3
    clean = CLEAN * 1e-4 + 3
    files = [tiff(np.where(marked, np.float32(junk), clean)) for junk in (np.nan, 1e9)]
    results = [decode(inpaint(daemon, file, png(255 * marked), model="rd").checked().body) for file in files]
    assert (results[0] == results[1]).all() and (results[0][~marked] == clean[~marked]).all()
    assert rms((results[0] - clean)[marked]) < 5e-4


def test_inpainting_removes_noise_only_when_asked(daemon):
    mask = np.zeros(CLEAN.shape)
    mask[30:32, 10:14] = 255
    kept = inpaint(daemon, png(NOISY), png(mask), model="rd")
    cleaned = inpaint(daemon, png(NOISY), png(mask), model="rd", sigma="auto")
    assert kept.headers["X-Sigma"] == "0" and (decode(kept.body)[mask == 0] == NOISY[mask == 0]).all()
    assert rms(decode(cleaned.body) - CLEAN) < 5


def test_a_mask_with_varying_alpha_marks_by_opacity(daemon):
    damaged, strokes = np.full((20, 20), 100), np.full((20, 20, 4), (255, 255, 255, 0))
    damaged[5:7, 3:12], strokes[5:7, 3:12] = 255, (0, 0, 0, 200)
    assert (decode(inpaint(daemon, png(damaged), png(strokes), model="rd").checked().body) == 100).all()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_mask_lies_over_the_picture_as_displayed(daemon, orientation):
    damaged = np.full((12, 20), 100)
    damaged[2:4, 3:8] = 255
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = 255 * (damaged == 255)
    turned = [stored, stored[:, ::-1], stored[::-1, ::-1], stored[::-1]]
    shown = (turned + [stored.T, stored[::-1].T, stored[::-1, ::-1].T, stored[:, ::-1].T])[orientation - 1]
    for mask in (png(shown), png(stored, exif=exif)):
        reply = inpaint(daemon, png(damaged, exif=exif), mask, model="rd").checked()
        assert (decode(reply.body) == 100).all()


def test_a_wrong_mask_is_explained(daemon):
    file = png(NOISY)
    assert "64x64" in detail(inpaint(daemon, file, png(np.zeros((5, 6)))), 400)
    assert "the mask" in detail(inpaint(daemon, file, b"not a picture"), 415)
    assert "no pixel" in detail(inpaint(daemon, file, png(np.full((64, 64), 255))), 422)
    assert "gsm-3x3" in detail(inpaint(daemon, file, png(np.zeros((64, 64))), model="fast"), 400)
    assert "mask" in detail(daemon.post("/v1/inpaint", file), 400)
