"""`mrfd train`, on generated pictures."""

import json
import subprocess

import numpy as np
import pytest
from PIL import Image

from tests.daemon import PROGRAM, clean_environment, run_mrfd, wait_until

TINY = {"kind": "cascade", "stages": [[4, 16, 16], [2, 16, 16]], "patch": 24, "batch": 4, "steps": 150}


def rectangles(seed, channels=1, side=64):
    random = np.random.default_rng(seed)
    picture = np.full((side, side, channels), 128.0)
    for _ in range(12):
        top, left = random.integers(0, side - 8, 2)
        height, width = random.integers(8, 40, 2)
        picture[top:, left:][:height, :width] = random.integers(40, 215, channels)
    return picture.squeeze()


def save(path, picture):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture.round().clip(0, 255).astype(np.uint8)).save(path)


@pytest.fixture
def images(tmp_path):
    for seed in range(6):
        save(tmp_path / "images" / f"{seed}.png", rectangles(seed, 3))
    return tmp_path / "images"


def command(images, name, **recipe):
    path = images.parent / f"{name}.recipe"
    path.write_text(json.dumps({**TINY, **recipe}))
    return ["train", path, "--images", images, "--out", images.parent / name]


def train(images, name, *flags, **recipe):
    done = run_mrfd(*command(images, name, **recipe), *flags)
    assert done.returncode == 0, done.stderr
    return json.loads((images.parent / name).read_text())


def test_training_improves_held_out_pictures_and_records_its_recipe(images):
    (images / "notes.txt").write_text("no picture")
    done = run_mrfd(*command(images, "model", data="rectangles"))
    assert done.returncode == 0 and "skipped" in done.stderr and "notes.txt" in done.stderr
    model = json.loads((images.parent / "model").read_text())
    metrics = model["training"]["metrics"]
    assert metrics["psnr"] > metrics["psnr_before"] + 1
    assert (metrics["training_images"], metrics["held_out_images"]) == (5, 1)
    assert "colour" in model and "grey" not in model
    assert not list(images.parent.glob("*.checkpoint"))
    assert train(images, "again", **model["training"]["recipe"])["colour"] == model["colour"]


def test_the_seed_decides_the_model_and_the_threads_do_not(images):
    alone = train(images, "alone", "--workers", 1, steps=30)
    assert train(images, "shared", "--workers", 3, steps=30) == alone
    assert train(images, "other", steps=30, seed=2)["colour"] != alone["colour"]


def test_a_killed_training_continues_to_the_same_model(images):
    arguments = [*command(images, "killed", steps=150), "--checkpoint-seconds", 0]
    line = [PROGRAM, *map(str, arguments)]
    with subprocess.Popen(line, stderr=subprocess.DEVNULL, env=clean_environment()) as process:
        wait_until((images.parent / "killed.checkpoint").exists)
        process.kill()
    other_recipe = run_mrfd(*command(images, "killed", steps=150, rate=0.001))
    assert other_recipe.returncode != 0 and "another recipe" in other_recipe.stderr
    assert train(images, "killed", steps=150) == train(images, "calm", steps=150)


def test_a_damaged_checkpoint_is_refused(images):
    checkpoint = images.parent / "state"
    train(images, "model", "--checkpoint", checkpoint, steps=2)
    checkpoint.write_bytes(checkpoint.read_bytes()[:-4])
    done = run_mrfd(*command(images, "model", steps=2), "--checkpoint", checkpoint)
    assert done.returncode != 0 and "damaged" in done.stderr


def test_training_one_part_keeps_the_other(images):
    grey = train(images, "grey", part="grey", steps=5)
    both = train(images, "both", "--from", images.parent / "grey", part="colour", steps=5)
    assert both["grey"] == grey["grey"] and "colour" in both
    assert both["training"]["from"] == grey["training"]


def test_pairs_teach_a_noise_that_is_not_white(tmp_path):
    random = np.random.default_rng(0)
    for seed in range(8):
        clean = rectangles(seed)
        save(tmp_path / "pairs" / "Clean" / f"{seed}.tif", clean)
        stripes = random.normal(0, 10, (len(clean), 1))
        save(tmp_path / "pairs" / "noisy" / f"{seed}.png", clean + stripes + random.normal(0, 3, clean.shape))
    metrics = train(tmp_path / "pairs", "model", steps=400)["training"]["metrics"]
    assert metrics["psnr"] > max(metrics["psnr_noisy"], metrics["psnr_before"]) + 2


@pytest.mark.parametrize(
    "recipe, words",
    [
        ({"kind": "net"}, "'kind'"),
        ({"stepz": 3}, "'stepz'"),
        ({"sigma": [30, 10]}, "'sigma'"),
        ({"stages": [[3, 16, 16]]}, "'stages[0]'"),
        ({"hidden": 5}, "'hidden'"),
        ({"patch": 30}, "'patch'"),
        ({"from": "absent"}, "absent"),
        ({"rate": 1000, "warmup_steps": 1}, "diverged"),
    ],
)
def test_a_bad_recipe_names_its_fault_and_writes_no_model(images, recipe, words):
    done = run_mrfd(*command(images, "model", **recipe))
    assert done.returncode != 0 and words in done.stderr
    assert not (images.parent / "model").exists()


def test_a_narrowed_model_starts_far_ahead_of_a_new_one(images):
    stages = [[4, 32, 16], [2, 32, 16]] * 5
    recipe = {"part": "grey", "from": "quality", "dropped_stages": 2, "narrow": True, "steps": 30}
    model = train(images, "narrow", stages=stages, **recipe)
    new = train(images, "new", stages=stages, part="grey", steps=30)
    assert model["grey"]["stages"] == stages
    assert model["training"]["metrics"]["psnr"] > new["training"]["metrics"]["psnr"] + 1
    refused = run_mrfd(*command(images, "other", **recipe))
    assert refused.returncode != 0 and "its 10 stages" in refused.stderr
