"""Training from noisy pictures alone."""

import json

import numpy as np
import tifffile
from scipy import ndimage

from tests.daemon import run_mrfd
from tests.http.jobs import finished
from tests.pictures import png, scene, tiff
from tests.series import decibels, noisy, textured

RECIPE = {"kind": "cascade", "from": "fast", "patch": 32, "batch": 4, "steps": 150}


def striped(clean, seed):
    """Noise that is smeared along a diagonal, which no shipped model has seen."""
    white = np.random.default_rng(seed).normal(0, 16, clean.shape)
    return (clean + ndimage.convolve(white, np.eye(3).reshape(1, 3, 3) / np.sqrt(3))).astype(np.float32)


def drifting(seed, count=6):
    world = textured(112, seed=seed)
    return np.array([world[step:step + 96, 2 * step:2 * step + 96] for step in range(count)])


def train(folder, files, **recipe):
    (folder / "images").mkdir()
    for name, content in files.items():
        (folder / "images" / name).write_bytes(content)
    (folder / "recipe").write_text(json.dumps({**RECIPE, **recipe}))
    done = run_mrfd("train", folder / "recipe", "--images", folder / "images", "--out", folder / "model.json")
    assert done.returncode == 0, done.stderr
    return done.stderr, json.loads((folder / "model.json").read_text())["training"]["metrics"]


def stack(frames):
    return tiff(frames, photometric="minisblack")


def test_noisy_stacks_raise_the_true_psnr(tmp_path):
    log, metrics = train(tmp_path, {f"{seed}.tif": stack(striped(drifting(seed), seed)) for seed in range(4)})
    assert metrics["noisy_stack_pages"] == 24 and "warning" not in log
    clean = textured(128, seed=9)
    (tmp_path / "new.tif").write_bytes(tiff(striped(clean[None], 9)[0]))
    results = []
    for model in (tmp_path / "model.json", "fast"):
        run_mrfd("denoise", tmp_path / "new.tif", tmp_path / "out.tif", "--overwrite", "--model", model)
        results.append(tifffile.imread(tmp_path / "out.tif"))
    assert decibels(*results, clean) > 0.5


def test_noisy_pictures_offered_as_clean_get_a_warning(tmp_path):
    files = {f"{seed}.png": png(noisy(scene(seed=seed))) for seed in range(3)}
    log, metrics = train(tmp_path, files, steps=1)
    assert "offered as clean are noisy" in metrics["warning"] and metrics["warning"] in log


def test_so_does_a_stack_of_unrelated_noisy_pages(tmp_path):
    _, metrics = train(tmp_path, {"a.tif": stack(noisy([textured(seed=seed) for seed in range(5)]))}, steps=1)
    assert "warning" in metrics and metrics["noisy_stack_pages"] == 0


def test_a_clean_stack_stays_clean(tmp_path):
    _, metrics = train(tmp_path, {"a.tif": stack(drifting(0))}, steps=1)
    assert "warning" not in metrics and metrics["noisy_stack_pages"] == 0 and metrics["training_images"] == 5


def test_a_job_pairs_no_pages_across_files_or_channels(daemon):
    frames = noisy(drifting(0, 4))
    channels = tiff(noisy(drifting(0, 2), seed=2), imagej=True, metadata={"axes": "CYX"})
    contents = stack(frames[:3]), tiff(frames[3]), channels
    files = [("image", f"{index}.tif", content) for index, content in enumerate(contents)]
    daemon.post("/v1/datasets/noisy-stacks", files=files).checked()
    recipe = {**RECIPE, "steps": 1, "name": "from-stacks", "dataset": "noisy-stacks"}
    metrics = finished(daemon, daemon.post("/v1/trainings", document=recipe).json()["id"])["metrics"]
    assert metrics["noisy_stack_pages"] == 3 and "warning" in metrics
    daemon.request("DELETE", "/v1/models/from-stacks").checked()
    daemon.request("DELETE", "/v1/datasets/noisy-stacks").checked()
