"""`mrfd denoise`, on files and folders."""

import subprocess

import numpy as np
import pytest

from tests.bench.images import add_noise, decode, encode, load
from tests.daemon import PROGRAM, ROOT, clean_environment, run_mrfd
from tests.pictures import png, rms, scene

CLEAN = scene(48)
NOISY = png(add_noise(CLEAN, 15, 0))


@pytest.fixture
def mrfd(tmp_path):
    (tmp_path / "in.png").write_bytes(NOISY)
    return lambda *arguments: run_mrfd("denoise", *arguments, cwd=tmp_path)


def names_under(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_it_gives_the_daemons_bytes(mrfd, tmp_path, daemon):
    done = mrfd("in.png", "out.png", "--strength", "0.9")
    assert done.returncode == 0 and "Model: quality" in done.stderr
    assert (tmp_path / "out.png").read_bytes() == daemon.post("/v1/denoise", NOISY, strength=0.9).body


def test_the_extension_chooses_the_format(mrfd, tmp_path):
    assert mrfd("in.png", "new/out.TIF", "--depth=float", "--quiet").stderr == ""
    result = decode((tmp_path / "new/out.TIF").read_bytes())
    assert result.dtype == np.float32 and rms(result - CLEAN) < 8
    assert mrfd("in.png", "out.bmp").returncode == 2
    assert mrfd("in.png", "out.jpg", "--format", "png").returncode == 2
    assert names_under(tmp_path) == ["in.png", "new/out.TIF"]


def test_it_works_in_a_pipe():
    done = subprocess.run(
        [PROGRAM, "denoise", "-", "-"], input=NOISY, capture_output=True, env=clean_environment(), check=True
    )
    assert rms(decode(done.stdout) - CLEAN) < 8


def test_a_model_may_be_a_path(mrfd, tmp_path):
    mrfd("in.png", "by-name.png", "--model", "rd")
    mrfd("in.png", "by-path.png", "--model", ROOT / "models" / "rd.json")
    assert (tmp_path / "by-name.png").read_bytes() == (tmp_path / "by-path.png").read_bytes()
    assert "foe-5x5" in mrfd("in.png", "out.png", "--model", "unheard-of").stderr


def test_a_mask_inpaints(mrfd, tmp_path):
    marked = np.eye(48, dtype=bool)
    (tmp_path / "mask.png").write_bytes(png(255 * marked))
    assert mrfd("in.png", "out.png", "--mask", "mask.png", "--model", "rd").returncode == 0
    changed = load(tmp_path / "out.png") != decode(NOISY)
    assert changed[marked].any() and not changed[~marked].any()
    assert mrfd("in.png", "mask.png", "--mask", "mask.png", "--model", "rd", "--overwrite").returncode == 1


def test_an_input_is_replaced_only_when_asked(mrfd, tmp_path):
    (tmp_path / "link.png").symlink_to("in.png")
    for pair in [("in.png", "in.png"), ("link.png", "./in.png"), ("in.png", "."), (".", ".")]:
        done = mrfd(*pair)
        assert done.returncode == 1 and "--overwrite" in done.stderr
    assert (tmp_path / "in.png").read_bytes() == NOISY
    assert mrfd("in.png", "in.png", "--overwrite").returncode == 0
    assert rms(load(tmp_path / "in.png") - CLEAN) < 8


def test_a_folder_goes_on_past_a_bad_file(mrfd, tmp_path):
    (tmp_path / "shots/day 2").mkdir(parents=True)
    files = {"a.png": NOISY[:200], "b.png": NOISY, "day 2/c.jpg": encode(CLEAN, "jpeg"), "notes.txt": b"hi"}
    for name, content in files.items():
        (tmp_path / "shots" / name).write_bytes(content)
    done = mrfd("shots", "done")
    assert done.returncode == 1 and "a.png failed" in done.stderr and "1 of 3" in done.stderr
    assert "notes.txt skipped" in done.stderr
    assert names_under(tmp_path / "done") == ["b.png", "day 2/c.jpg"]


def test_results_neither_collide_nor_become_inputs(mrfd, tmp_path):
    (tmp_path / "in.jpg").write_bytes(encode(CLEAN, "jpeg"))
    (tmp_path / "other.png").write_bytes(NOISY)
    for _ in range(2):
        assert mrfd(".", "done", "--format", "tiff").returncode == 0
        assert names_under(tmp_path / "done") == ["in.jpg.tif", "in.png.tif", "other.tif"]
