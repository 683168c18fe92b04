"""`mrfd train` for the kinds of Variational Mode Learning, and `.foe` files on the command line."""

import json

import pytest

from tests.bench.images import add_noise, load, psnr
from tests.daemon import run_mrfd
from tests.pictures import png, scene

BRIEF = {"steps": 40, "patch": 24, "map_steps": 3, "iterations": 4, "sigma": 25, "warmup_steps": 2}
# First differences, far too strong for plain MAP.
FOE_FILE = "2 2\n0 1 0 1\n0 0 1 1\n4 4\n0.2 -0.2 0 0\n0.2 0 -0.2 0\n"


@pytest.fixture
def train(tmp_path):
    (tmp_path / "images").mkdir()
    for seed in range(4):
        (tmp_path / f"images/{seed}.png").write_bytes(png(scene(48, seed=seed)))
    (tmp_path / "pairwise.foe").write_text(FOE_FILE)

    def run(recipe, *arguments):
        (tmp_path / "recipe.json").write_text(json.dumps(BRIEF | recipe))
        return run_mrfd(
            "train", "recipe.json", "--images=images", "--out=model.json", *arguments, cwd=tmp_path
        )

    return run


@pytest.mark.parametrize(
    "recipe, arguments, filters",
    [
        ({"kind": "rd"}, [], 9),
        ({"kind": "foe", "filters": 10, "filter_side": 3}, [], 10),
        ({"kind": "foe"}, ["--from=pairwise.foe"], 2),
    ],
)
def test_training_gains_on_held_out_pictures(train, tmp_path, recipe, arguments, filters):
    done = train(recipe, *arguments)
    assert done.returncode == 0, done.stderr
    model = json.loads((tmp_path / "model.json").read_text())
    assert len(model["experts"]) == filters and model["tuning"][0]["steps"] == BRIEF["map_steps"]
    metrics = model["training"]["metrics"]
    assert metrics["psnr"] > metrics["psnr_before"] + 0.1


@pytest.mark.parametrize(
    "recipe, arguments, field",
    [
        ({"kind": "rd", "filters": 3}, [], "filters"),
        ({"kind": "foe", "filters": 100, "filter_side": 15}, [], "filters"),
        ({"kind": "foe", "filter_side": 15}, [], "patch"),
        ({"kind": "foe", "filters": 3}, ["--from=foe-5x5"], "filters"),
    ],
)
def test_a_bad_recipe_names_the_field(train, recipe, arguments, field):
    done = train(recipe, *arguments)
    assert done.returncode != 0 and f"'{field}'" in done.stderr


def test_an_imported_file_is_tuned(tmp_path):
    clean = scene(64)
    (tmp_path / "in.png").write_bytes(png(add_noise(clean, 20, 0)))
    (tmp_path / "pairwise.foe").write_text(FOE_FILE)
    for name, arguments in ("tuned.png", []), ("plain.png", ["--lambda=1"]):
        done = run_mrfd(
            "denoise", "in.png", name, "--model=pairwise.foe", "--sigma=20", *arguments, cwd=tmp_path
        )
        assert done.returncode == 0, done.stderr
    tuned, plain, noisy = (psnr(load(tmp_path / f"{name}.png"), clean) for name in ("tuned", "plain", "in"))
    assert tuned > max(plain + 1, noisy + 6)
