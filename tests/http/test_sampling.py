"""MMSE, inpainting and prior samples with the shipped models, over a socket."""

import numpy as np
import pytest

from tests.bench.images import add_noise, decode, encode, load, middle, psnr
from tests.daemon import detail

ROWS, COLUMNS = np.mgrid[:48, :56]
CLEAN = np.rint(60 + ROWS + 90 * (np.hypot(ROWS - 22, COLUMNS - 30) < 14))
NOISY = encode(add_noise(CLEAN, 20, seed=1) / 255, "float")


def restored(daemon, **parameters):
    reply = daemon.post("/v1/denoise", NOISY, sigma=20 / 255, **parameters).checked()
    return reply, 255 * decode(reply.body)


def inpainted(daemon, image, mask, **parameters):
    files = [("image", "image.png", encode(image)), ("mask", "mask.png", encode(255 * mask))]
    return decode(daemon.post("/v1/inpaint", files=files, **parameters).checked().body)


def test_mmse_alone_picks_gsm_3x3_and_reports_its_run(daemon):
    reply, mean = restored(daemon, method="mmse")
    assert (reply.headers["X-Model"], reply.headers["X-Converged"]) == ("gsm-3x3", "true")
    assert int(reply.headers["X-Samples"]) >= 32 and float(reply.headers["X-R-Hat"]) <= 1.1
    assert psnr(mean, CLEAN) > 32

    deviation = restored(daemon, method="mmse", output="uncertainty")[1]
    draw = restored(daemon, method="mmse", output="sample")[1]
    assert 0.9 < np.mean(abs(mean - CLEAN) < 2 * deviation)
    assert np.mean(((draw - mean) / deviation) ** 2) == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize(
    "model", ["gsm-pairwise", "laplacian", "generalized-laplacian", "marginal-fit", "rd", "foe-5x5"]
)
def test_every_prior_has_a_posterior_mean_and_a_mode(daemon, model):
    noisy = psnr(255 * decode(NOISY), CLEAN)
    assert psnr(restored(daemon, model=model, method="mmse", max_samples=60)[1], CLEAN) > noisy + 1
    assert psnr(restored(daemon, model=model, method="map")[1], CLEAN) > noisy + 7


def test_threads_do_not_change_the_bytes(start_daemon):
    picture = encode(add_noise(np.tile(CLEAN, (3, 3)) / 255, 0.1, seed=2), "float")
    replies = [
        start_daemon(workers=workers)
        .post("/v1/denoise", picture, method="mmse", sigma=0.1, max_samples=8)
        .checked()
        for workers in (1, 3)
    ]
    assert replies[0].body == replies[1].body
    assert replies[0].headers["X-Converged"] == "false"


@pytest.mark.parametrize("method", ["map", "mmse"])
@pytest.mark.parametrize(
    "mask",
    [
        abs(ROWS - COLUMNS) < 2,
        np.random.default_rng(0).random(CLEAN.shape) < 0.5,
        (COLUMNS < 14) & (ROWS > 8),
    ],
    ids=["scratch", "scattered", "hole"],
)
def test_inpainting_fills_the_mask_and_nothing_else(daemon, method, mask):
    filled = inpainted(daemon, np.where(mask, 255, CLEAN), mask, method=method)
    assert np.array_equal(filled[~mask], CLEAN[~mask])
    assert psnr(filled, CLEAN) > 30


@pytest.mark.parametrize("side", [30, 100])
def test_the_truth_in_a_wide_hole_lies_within_two_deviations(daemon, shared, side):
    mask = np.pad(np.ones((side, side), bool), 16)

    def coverage(path):
        clean = middle(load(path), len(mask))
        mean, deviation = (
            inpainted(
                daemon, clean * ~mask, mask, output=output, depth="float", format="tiff", max_samples=200
            )
            for output in ("image", "uncertainty")
        )
        return np.mean((abs(mean - clean) < 2 * deviation)[mask])

    assert 0.85 < np.mean([*map(coverage, sorted((shared / "data/test/bsd68").glob("*.png"))[::14])]) < 0.99


def test_a_wide_hole_spreads_its_samples_and_leaves_a_far_scratch_alone(daemon):
    clean = np.clip(add_noise(np.full((64, 128), 128), 15, seed=3), 0, 255)
    hole, scratch = np.zeros((2, *clean.shape), bool)
    hole[12:52, 12:52] = scratch[:, 100:104] = True

    def result(mask, output, seed=0):
        options = {"output": output, "seed": seed, "depth": "float", "format": "tiff", "max_samples": 200}
        return inpainted(daemon, clean, mask, **options)

    deviation = result(hole | scratch, "uncertainty")
    assert deviation[scratch].mean() == pytest.approx(
        result(scratch, "uncertainty")[scratch].mean(), rel=0.12
    )
    spread = np.var([result(hole, "sample", seed) for seed in range(8)], axis=0, ddof=1)
    assert spread[24:40, 24:40].mean() == pytest.approx(np.mean(deviation[24:40, 24:40] ** 2), rel=0.7)


def test_a_mask_over_everything_is_refused(daemon):
    files = [("image", "image.png", encode(CLEAN)), ("mask", "mask.png", encode(np.full_like(CLEAN, 255)))]
    assert "mask" in detail(daemon.post("/v1/inpaint", files=files), 422)


def test_prior_samples_follow_their_seed(daemon):
    first, again, other = (
        daemon.get("/v1/models/gsm-3x3/sample", width=40, height=24, seed=seed).checked().body
        for seed in (1, 1, 2)
    )
    assert first == again != other
    assert decode(first).shape == (24, 40) and decode(first).std() > 1


def test_large_filters_sample_in_little_memory(start_daemon):
    daemon = start_daemon(memory_budget=64 << 20)
    reply, mean = restored(daemon, model="foe-15x15", method="mmse", chains=2, max_samples=32)
    assert reply.headers["X-Method"] == "mmse" and psnr(mean, CLEAN) > psnr(255 * decode(NOISY), CLEAN) + 1
    drawn = decode(daemon.get("/v1/models/foe-15x15/sample", width=24, height=24).checked().body)
    assert drawn.shape == (24, 24) and 0.5 < drawn.std() < 20


def test_an_evaluation_job_reports_quality_and_statistics(daemon):
    daemon.post("/v1/datasets/disc", files=[("image", "disc.png", encode(CLEAN))]).checked()
    asked = {"model": "gsm-pairwise", "dataset": "disc", "sigma": 20, "prior_patches": 2}
    accepted = daemon.post("/v1/evaluations", document=asked).checked()
    job = daemon.get(accepted.headers["Location"], wait=60).json()
    assert job["state"] == "succeeded", job
    metrics = job["metrics"]
    assert metrics["psnr"] > metrics["noisy_psnr"] + 7 and metrics["ssim"] > 0.8
    assert metrics["derivatives"]["kl"] > 0 and metrics["prior"]["kl"] > 0
