"""`mrfd denoise`, on files and folders."""

import os
import signal
import subprocess

import numpy as np
import pytest
from PIL import Image

from tests.bench.images import add_noise, decode, encode, load
from tests.daemon import PROGRAM, ROOT, clean_environment, run_mrfd
from tests.image_files import pyramid, saved, tiff
from tests.pictures import png, rms, scene

CLEAN = scene(48)
NOISY = png(add_noise(CLEAN, 15, 0))


@pytest.fixture
def mrfd(tmp_path):
    (tmp_path / "in.png").write_bytes(NOISY)
    return lambda *arguments: run_mrfd("denoise", *arguments, cwd=tmp_path)


def names_under(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def make(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def mode_of(path):
    return path.stat().st_mode & 0o777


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
    files = {"a.png": NOISY[:200], "b.png": NOISY, "day 2/c.jpg": encode(CLEAN, "jpeg"), "notes.txt": b"hi"}
    make(tmp_path / "shots", files)
    done = mrfd("shots", "done")
    assert done.returncode == 1 and "a.png failed" in done.stderr and "1 of 3" in done.stderr
    assert "notes.txt skipped" in done.stderr
    assert names_under(tmp_path / "done") == ["b.png", "day 2/c.jpg"]


def test_results_neither_collide_nor_become_inputs(mrfd, tmp_path):
    (tmp_path / "in.jpg").write_bytes(encode(CLEAN, "jpeg"))
    (tmp_path / "other.png").write_bytes(NOISY)
    for _ in range(2):
        assert mrfd(".", "done", "--format", "tiff", "--overwrite").returncode == 0
        assert names_under(tmp_path / "done") == ["in.jpg.tif", "in.png.tif", "other.tif"]


def test_two_pictures_never_share_a_result(mrfd, tmp_path):
    make(tmp_path / "a", {"x.jpg": encode(CLEAN, "jpeg"), "x.png": NOISY, "x.png.tif": encode(CLEAN, "tiff")})
    done = mrfd("a", "b", "--format", "tiff", "--overwrite", "--sigma", "0")
    assert done.returncode == 1 and "x.png failed: another picture's result" in done.stderr
    assert np.array_equal(load(tmp_path / "b/x.png.tif"), load(tmp_path / "a/x.png.tif"))


def test_no_file_is_replaced_unasked(mrfd, tmp_path):
    originals = {"1.png": NOISY, "2.png": png(CLEAN), "trip/1.png": png(CLEAN.T)}
    make(tmp_path / "a", originals)
    for pair in ("a/1.png", "a/2.png"), ("a/1.png", "a/trip"), ("a", "a/trip"):
        done = mrfd(*pair, "--quiet")
        assert done.returncode == 1 and "exists" in done.stderr and "--overwrite" in done.stderr
    assert all((tmp_path / "a" / name).read_bytes() == content for name, content in originals.items())
    assert mrfd("a/1.png", "a/2.png", "--overwrite").returncode == 0
    assert 0 < rms(load(tmp_path / "a/2.png") - CLEAN) < 8


def test_skipping_resumes_a_folder(mrfd, tmp_path):
    make(tmp_path, {"a/1.png": NOISY, "a/2.png": NOISY, "b/1.png": b"earlier"})
    assert mrfd("a", "b", "--skip-existing", "--overwrite").returncode == 2
    done = mrfd("a", "b", "--skip-existing")
    assert done.returncode == 0 and "1.png skipped" in done.stderr
    assert (tmp_path / "b/1.png").read_bytes() == b"earlier" and rms(load(tmp_path / "b/2.png") - CLEAN) < 8
    assert mrfd("in.png", "b/1.png", "--skip-existing").returncode == 0
    assert (tmp_path / "b/1.png").read_bytes() == b"earlier"


def test_nothing_is_written_through_a_link(mrfd, tmp_path):
    make(tmp_path, {"a/1.png": NOISY, "a/2.png": NOISY, "a/sub/3.png": NOISY, "other/1.png": b"precious"})
    (tmp_path / "b").mkdir()
    for name, target in {"1.png": "other/1.png", "2.png": "other/absent.png", "sub": "other"}.items():
        (tmp_path / "b" / name).symlink_to(tmp_path / target)
    assert "3 of 3" in mrfd("a", "b").stderr
    done = mrfd("a", "b", "--overwrite")
    assert "1 of 3" in done.stderr and "symbolic link" in done.stderr
    assert names_under(tmp_path / "other") == ["1.png"]
    assert (tmp_path / "other/1.png").read_bytes() == b"precious"
    assert rms(load(tmp_path / "b/1.png") - CLEAN) < 8


def test_a_linked_input_is_denoised_once(mrfd, tmp_path):
    make(tmp_path, {"a/real/1.png": NOISY})
    (tmp_path / "a/alias").symlink_to("real")
    (tmp_path / "a/z.png").symlink_to("real/1.png")
    (tmp_path / "a/outside.png").symlink_to("../in.png")
    os.link(tmp_path / "a/real/1.png", tmp_path / "a/hard.png")
    done = mrfd("a", "a", "--overwrite", "--sigma", "15")
    assert "outside.png failed" in done.stderr and "1 of 5" in done.stderr
    assert (tmp_path / "in.png").read_bytes() == NOISY and (tmp_path / "a/z.png").is_symlink()
    mrfd("in.png", "once.png", "--sigma", "15")
    for name in "real/1.png", "alias/1.png", "z.png", "hard.png":
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "once.png").read_bytes()


def test_an_unreadable_picture_is_an_error_even_when_quiet(mrfd, tmp_path):
    bitmap = saved(Image.new("L", (4, 4)), "bmp")
    make(tmp_path / "a", {"1.png": NOISY, "2.bmp": bitmap, "empty.txt": b"", "notes.json": b"{}"})
    (tmp_path / "a/gone.png").symlink_to("nowhere")
    done = mrfd("a", "b", "--quiet")
    assert done.returncode == 1 and "2.bmp failed" in done.stderr and "gone.png failed" in done.stderr
    assert "2 of 3" in done.stderr and "skipped" not in done.stderr


def test_an_unreadable_subfolder_does_not_stop_the_rest(tmp_path):
    make(tmp_path / "a", {"locked/1.png": NOISY, "open/2.png": NOISY})
    (tmp_path / "a/locked").chmod(0)
    # Root reads everything, unless it gives that right up.
    as_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.getuid() == 0 else []
    done = subprocess.run([*as_user, PROGRAM, "denoise", "a", "b"], cwd=tmp_path, capture_output=True,
                          text=True, env=clean_environment())
    (tmp_path / "a/locked").chmod(0o700)
    assert done.returncode == 1 and "a/locked: Permission denied" in done.stderr
    assert names_under(tmp_path / "b") == ["open/2.png"]


def test_a_private_input_gives_a_private_result(mrfd, tmp_path):
    make(tmp_path, {"a/closed/1.png": NOISY, "a/2.png": NOISY, "open.png": NOISY})
    modes = {"a/closed": 0o700, "a/2.png": 0o600, "in.png": 0o600, "open.png": 0o666}
    for name, mode in modes.items():
        (tmp_path / name).chmod(mode)
    mrfd("a", "b")
    mrfd("open.png", "open.png", "--overwrite")
    assert [mode_of(tmp_path / name) for name in ("b/closed", "b/2.png", "open.png")] == [0o700, 0o600, 0o666]
    mrfd("in.png", "open.png", "--overwrite")
    assert mode_of(tmp_path / "open.png") == 0o600


@pytest.mark.parametrize("part", ["layers", "pyramid"])
def test_an_input_stays_if_its_result_would_lack_a_part(mrfd, tmp_path, part):
    samples = decode(NOISY).astype("u1")
    original = tiff(samples, extratags=[(37724, 7, 8, b"8BIMLayr")]) if part == "layers" else pyramid(samples)
    (tmp_path / "in.tif").write_bytes(original)
    done = mrfd("in.tif", "in.tif", "--overwrite")
    assert done.returncode == 1 and part in done.stderr and (tmp_path / "in.tif").read_bytes() == original
    done = mrfd("in.tif", "out.tif")
    assert done.returncode == 0 and part in done.stderr


def test_a_folder_gives_the_same_results_on_any_number_of_workers(mrfd, tmp_path):
    make(tmp_path / "a", {f"{seed}.png": png(add_noise(CLEAN, 15, seed)) for seed in range(12)})
    for workers in "1", "4":
        assert mrfd("a", workers, "--model", "fast", "--workers", workers).stderr.count(" -> ") == 12
    for name in names_under(tmp_path / "a"):
        assert (tmp_path / "1" / name).read_bytes() == (tmp_path / "4" / name).read_bytes()


def test_an_interrupt_stops_a_folder_and_leaves_only_whole_results(tmp_path):
    make(tmp_path / "a", {"0.png": png(CLEAN[:8, :8]), **{f"{n}.png": png(scene(700)) for n in (1, 2)}})
    endless = ["--model", "foe-5x5", "--sigma", "25", "--steps", "200", "--workers", "1"]
    with subprocess.Popen([PROGRAM, "denoise", "a", "b", *endless], cwd=tmp_path, stderr=subprocess.PIPE,
                          text=True, env=clean_environment()) as process:
        assert "0.png -> " in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert "cancelled" in process.stderr.read()
    assert process.returncode == 1 and names_under(tmp_path / "b") == ["0.png"]
