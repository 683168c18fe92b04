"""OpenBLAS under a limit on memory, where its allocator would wait for ever."""

import json
import os
import resource

import numpy as np
import pytest

from tests.bench.images import encode, load
from tests.daemon import run_mrfd

pytestmark = pytest.mark.skipif(bool(os.environ.get("SANITIZE")), reason="sanitizers reserve far more memory")


def limit_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (160 << 20, 160 << 20))


@pytest.fixture
def picture(tmp_path):
    path = tmp_path / "pictures/noisy.tif"
    path.parent.mkdir()
    path.write_bytes(encode(np.random.default_rng(1).normal(128, 20, (128, 128)), "float"))
    return path


def test_an_exact_solve_goes_without_it(picture, tmp_path):
    options = ["--model=rd", "--sigma=20", "--solver=cholesky", "--steps=1"]
    for name, limit in (("free.tif", None), ("limited.tif", limit_memory)):
        done = run_mrfd("denoise", picture, tmp_path / name, *options, preexec_fn=limit)
        assert done.returncode == 0, done.stderr
    assert load(tmp_path / "limited.tif") == pytest.approx(load(tmp_path / "free.tif"), abs=1e-3)


def test_a_training_is_refused(picture, tmp_path):
    (tmp_path / "recipe.json").write_text(json.dumps({"kind": "cascade", "steps": 25}))
    options = ["--images", picture.parent, "--out", tmp_path / "model.json", "--workers=2"]
    done = run_mrfd("train", tmp_path / "recipe.json", *options, preexec_fn=limit_memory)
    assert done.returncode == 1 and "128 MB" in done.stderr
