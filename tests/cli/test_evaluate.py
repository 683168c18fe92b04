"""`mrfd evaluate`, against the same measures worked out in NumPy and SciPy; and the generative recipes."""

import json
import re

import numpy as np
import pytest
import scipy.ndimage
import scipy.stats

from tests.bench.images import add_noise, encode, psnr, to_bytes
from tests.daemon import ROOT, run_mrfd

# A prior this weak returns the noisy picture, so a pair fixes the result that is scored.
IDLE = {
    "version": 1,
    "kind": "gsm",
    "experts": [{"potential": "gsm", "filter": [[-1, 1]], "precisions": [1e-12], "proportions": [1]}],
}


def picture(seed, shape=(40, 52)):
    field = scipy.ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal(shape), 3)
    return to_bytes(128 + 300 * field + 40 * (field > 0)).astype(float)


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


@pytest.fixture
def images(tmp_path):
    for seed in range(3):
        save(tmp_path / "images" / f"{seed}.png", encode(picture(seed)))
    return tmp_path / "images"


def evaluate(*arguments):
    done = run_mrfd("evaluate", *arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def ssim(a, b):
    def mean(plane):
        return scipy.ndimage.gaussian_filter(plane, 1.5, truncate=3.5)[5:-5, 5:-5]

    brightness, agreement = mean(a) ** 2 + mean(b) ** 2, mean(a) * mean(b)
    structure = (2 * (mean(a * b) - agreement) + 7.65**2) / (mean(a * a + b * b) - brightness + 7.65**2)
    return np.mean((2 * agreement + 2.55**2) / (brightness + 2.55**2) * structure)


def differences(image):
    values = np.concatenate([np.diff(image, axis=axis).ravel() for axis in (0, 1)])
    return np.bincount(np.clip(values, -200, 200).astype(int) + 200, minlength=401)


def test_the_measures_match_their_definitions(tmp_path):
    clean = np.clip(picture(0), 60, 190)
    noisy = np.rint(add_noise(clean, 6, seed=0)).astype(float)
    save(tmp_path / "pairs" / "clean" / "a.png", encode(clean))
    save(tmp_path / "pairs" / "noisy" / "a.png", encode(noisy))
    save(tmp_path / "idle.json", json.dumps(IDLE).encode())
    got = evaluate(
        tmp_path / "pairs",
        "--model",
        tmp_path / "idle.json",
        "--method=map",
        "--histograms",
        "--prior-patches=0",
    )
    assert got["noisy_psnr"] == pytest.approx(psnr(noisy, clean), abs=1e-3)
    assert got["psnr"] == pytest.approx(psnr(noisy, clean), abs=0.02)
    assert got["ssim"] == pytest.approx(ssim(noisy, clean), abs=1e-3)
    pair = got["derivatives"]
    assert pair["clean"] == differences(clean).tolist()
    assert pair["kl"] == pytest.approx(
        scipy.stats.entropy(np.add(pair["clean"], 0.5), np.add(pair["result"], 0.5)), rel=1e-4
    )
    assert abs(pair["result"] - differences(noisy)).sum() < 0.02 * 2 * noisy.size


def test_a_subset_meets_the_same_noise(images):
    options = ["--model=gsm-pairwise", "--sigma=10", "--max-samples=40", "--prior-patches=3"]
    whole, subset = evaluate(images, *options), evaluate(images, *options, "--every=2")
    assert whole["method"] == "mmse" and subset["images"] == whole["images"][::2]
    assert whole["noisy_psnr"] == pytest.approx(20 * np.log10(25.5), abs=0.25)
    assert whole["psnr"] == pytest.approx(np.mean([image["psnr"] for image in whole["images"]]), abs=1e-3)
    assert whole["psnr"] > whole["noisy_psnr"] + 1 and 0.8 < whole["coverage"] < 1
    assert len(whole["prior"]["filters"]) == 2 and whole["prior"]["kl"] > 0


@pytest.mark.parametrize(
    "flags, words",
    [(["--sigma=0"], "sigma"), (["--model=rd", "--chains=2"], "method=mmse"), (["--model=none"], "gsm-3x3")],
)
def test_a_wrong_request_says_why(images, flags, words):
    done = run_mrfd("evaluate", images, *flags)
    assert done.returncode != 0 and words in done.stderr and not done.stdout


@pytest.mark.parametrize(
    "name", ["gsm-3x3", "gsm-pairwise", "foe-15x15", "laplacian", "generalized-laplacian", "marginal-fit"]
)
def test_each_recipe_trains_a_tuned_model(images, tmp_path, name):
    recipe = json.loads((ROOT / "models" / f"{name}.recipe.json").read_text(encoding="utf-8"))
    recipe |= {"experts": 4, "scales": 4, "filter_side": 4 if name == "foe-15x15" else 2}
    save(tmp_path / "recipe.json", json.dumps(recipe | {"steps": 60, "sweeps": 2, "patch": 24}).encode())
    done = run_mrfd("train", tmp_path / "recipe.json", "--images", images, "--out", tmp_path / "model.json")
    assert done.returncode == 0, done.stderr
    options = [images, "--model", tmp_path / "model.json", "--method=map", "--prior-patches=0"]
    tuned, plain = evaluate(*options), evaluate(*options, "--lambda=1")
    assert tuned["psnr"] > max(plain["psnr"] - 0.1, tuned["noisy_psnr"] + 4)


def test_the_large_filters_denoise_better_than_the_laplacian(shared):
    options = [
        shared / "data" / "test" / "bsd68",
        "--sigma=20",
        "--every=7",
        "--crop=64",
        "--prior-patches=0",
    ]
    large, plain = (evaluate(*options, "--model", model)["psnr"] for model in ("foe-15x15", "laplacian"))
    assert large > plain + 0.3


def test_the_learned_priors_are_better_generative_models_than_the_baselines(shared):
    def divergence(model):
        options = ["--method=map", "--steps=1", "--every=2", "--prior-patches=34"]
        return evaluate(shared / "data" / "test" / "bsd68", "--model", model, *options)["prior"][
            "derivatives"
        ]["kl"]

    assert divergence("gsm-pairwise") < divergence("marginal-fit") / 5


def test_a_folders_pairs_are_matched_as_a_stored_datasets_are(tmp_path):
    clean = np.clip(picture(0), 60, 190)
    files = {"clean/a.png": encode(clean), "clean/a.tif": encode(clean + 40, "tiff")}
    files |= {"noisy/a.tif": encode(clean + 41, "tiff"), "noisy/alone.png": encode(clean)}
    files |= {"clean/small.png": encode(clean), "noisy/small.png": encode(clean[:20])}
    files |= {"clean/cut.png": encode(clean), "noisy/cut.png": encode(clean)[:-200]}
    for name, content in files.items():
        save(tmp_path / "pairs" / name, content)
    done = run_mrfd("evaluate", tmp_path / "pairs", "--model=rd", "--prior-patches=0")
    assert json.loads(done.stdout)["noisy_psnr"] == pytest.approx(20 * np.log10(255), abs=1e-3)
    reasons = dict(re.findall(r"skipped \S+/pairs/(\S+): (.*)", done.stderr))
    assert "another size" in reasons["noisy/small.png"] and "no clean/" in reasons["noisy/alone.png"]
    assert "damaged" in reasons["noisy/cut.png"]
