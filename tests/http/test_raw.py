"""Camera raw files with a known truth. LibRaw's own program develops the DNGs that come back."""

import io
import struct
import zipfile

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from tests import image_files as files
from tests import raw_files as raw
from tests.bench.images import psnr
from tests.daemon import run_mrfd
from tests.heif_files import heic
from tests.http import jobs
from tests.http.test_fits import primary, written
from tests.http.test_formats import opened, passed_through, pixels, refusal, tiff_samples
from tests.raw_files import RGGB, XTRANS, developed, dng, exposed, to_light, to_srgb


def gradients(width, height):
    y, x = np.mgrid[0:1:height * 1j, 0:1:width * 1j]
    return np.dstack([x, y, x * y]) * 120 + 80


SCENE = gradients(96, 72)
INSIDE = np.s_[8:-8, 8:-8]
PATTERNS = {"rggb": RGGB, "gbrg": np.array([[1, 2], [0, 1]]), "x-trans": XTRANS, "linear": None}


def shot(scene=SCENE, pattern=RGGB, photons=0, **options):
    return dng(exposed(to_light(scene), pattern, photons), pattern, **options)


def tags_of(file):
    with tifffile.TiffFile(io.BytesIO(file)) as written:
        return {tag.code: tag.value for tag in written.pages[0].tags}


def error_inside(result, truth):
    return np.abs(result[INSIDE] - truth[INSIDE]).max()


@pytest.mark.parametrize("sensor", [*PATTERNS, "monochrome"])
def test_each_sensor_keeps_its_colours_and_exposure(daemon, sensor):
    scene = SCENE[..., 0] if sensor == "monochrome" else SCENE
    upload = shot(scene, PATTERNS.get(sensor))
    reply = daemon.post("/v1/denoise", upload, sigma=0, model="rd").checked()
    assert reply.headers["Content-Type"] == "image/x-adobe-dng"
    assert error_inside(developed(reply.body), scene) < 2
    assert error_inside(pixels(passed_through(daemon, upload, format="jpeg")), scene) < 5
    assert error_inside(pixels(passed_through(daemon, upload, preview="true")), scene) < 2.5
    assert error_inside(tiff_samples(passed_through(daemon, upload, format="tiff")) / 257, scene) < 2


@pytest.mark.parametrize("byteorder", "<>")
def test_a_mosaic_with_corrections_comes_back_as_one_with_its_noise_below_black(daemon, byteorder):
    samples = exposed(to_light(SCENE) / 20, photons=300)
    result = passed_through(daemon, dng(samples, tags=[(51009, "B", 4, bytes(4))], byteorder=byteorder))
    black, white = tags_of(result)[50714], tags_of(result)[50717]
    again = raw.BLACK + (tiff_samples(result) - float(black)) / (white - black) * (raw.WHITE - raw.BLACK)
    assert samples.min() < raw.BLACK - 100 and np.abs(again - samples).max() < 1


def test_a_large_x_trans_mosaic_takes_the_finer_method(daemon):
    scene = gradients(516, 522)
    result = passed_through(daemon, shot(scene, XTRANS), format="png", depth=8)
    assert error_inside(pixels(result), scene) < 2


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_kept(daemon, orientation):
    upload = shot(tags=[(files.ORIENTATION, "H", 1, orientation)])
    assert tags_of(passed_through(daemon, upload))[files.ORIENTATION] == orientation


def test_a_development_is_shown_upright(daemon):
    result = passed_through(daemon, shot(tags=[(files.ORIENTATION, "H", 1, 6)]), format="jpeg")
    assert error_inside(np.asarray(ImageOps.exif_transpose(opened(result))), np.rot90(SCENE, -1)) < 5


@pytest.mark.parametrize("sensor", ["rggb", "x-trans"])
def test_noise_goes_and_shadows_and_highlights_stay_neutral(daemon, sensor):
    light = np.repeat([0.002, 0.2, 4], 64)[None, :, None] * np.ones((320, 1, 3))
    upload = dng(exposed(light, PATTERNS[sensor], photons=300), PATTERNS[sensor])
    noisy = pixels(passed_through(daemon, upload, format="png", depth=8))
    as_dng = developed(daemon.post("/v1/denoise", upload).checked().body)
    as_png = pixels(daemon.post("/v1/denoise", upload, format="png", depth=8).checked().body)
    for result in as_dng, as_png:
        shadow, grey, highlight = (result[16:-16, left + 16:left + 48] for left in (0, 64, 128))
        assert np.abs(shadow.mean(axis=(0, 1)) - to_srgb(np.array(0.002))).max() < 5
        assert psnr(grey, to_srgb(np.array(0.2))) > psnr(noisy[:, 80:112], to_srgb(np.array(0.2))) + 6
        assert highlight.min() > 254


def test_a_dng_keeps_its_own_account_of_colour_crop_and_lens(daemon):
    own = [
        raw.fractions(50722, "2i", np.eye(3)),
        raw.fractions(50730, "2i", [1]),
        (50779, "H", 1, 17),
        (50719, "I", 2, (4, 4)),
        (50720, "I", 2, (80, 60)),
        (51009, "B", 8, bytes(8)),
        (315, "s", 0, "A photographer"),
        (700, "B", len(files.XMP), files.XMP),
    ]
    upload = shot(tags=[*own, (50740, "B", 12, b"camera notes")])
    before, after = tags_of(upload), tags_of(passed_through(daemon, upload))
    assert all(after[code] == before[code] for code in [271, 272, 50721, 50728, *(tag[0] for tag in own)])
    assert 50740 not in after
    stripped = tags_of(passed_through(daemon, upload, metadata="strip"))
    assert stripped[50722] == before[50722] and not {315, 700} & set(stripped)
    brighter = passed_through(daemon, upload, format="tiff")
    assert error_inside(tiff_samples(brighter) / 257, to_srgb(2 * to_light(SCENE))) < 3
    assert tags_of(brighter)[315] == "A photographer" and 50706 not in tags_of(brighter)


def test_a_region_and_what_was_removed(daemon):
    upload = shot(tags=[(50719, "I", 2, (4, 4)), (50720, "I", 2, (80, 60))])
    part = passed_through(daemon, upload, region="21,11,50,40")
    assert error_inside(developed(part), SCENE[11:51, 21:71]) < 2 and 50720 not in tags_of(part)
    residual = daemon.post("/v1/denoise", shot(photons=300), output="residual").checked()
    assert residual.headers["Content-Type"] == "image/tiff"
    assert abs(tiff_samples(residual.body).mean() - 32768) < 1000


def behind_a_preview(samples, tags):
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        writer.write(np.zeros((24, 32, 3), "u1"), subfiletype=1, subifds=1, extratags=tags, metadata=None)
        writer.write(samples, photometric=raw.CFA, extratags=raw.sensor_tags(samples, RGGB), metadata=None)
    return file.getvalue()


def test_the_sensor_is_found_behind_a_preview(daemon):
    upload = behind_a_preview(exposed(to_light(SCENE)), raw.camera_tags())
    assert error_inside(developed(passed_through(daemon, upload)), SCENE) < 2


def makers_file(samples):
    """LibRaw knows this camera's colours."""
    names = [(271, "s", 0, "NIKON CORPORATION"), (272, "s", 0, "NIKON D700")]
    return behind_a_preview(samples, [*names, raw.fractions(50728, "2I", raw.NEUTRAL)])


def test_a_makers_own_file_becomes_a_dng_of_the_same_colours(daemon):
    upload = makers_file(exposed(to_light(SCENE) / 2))
    result = passed_through(daemon, upload)
    assert tags_of(result)[272] == "NIKON D700"
    assert error_inside(developed(result), developed(upload)) < 1


def test_highlights_are_white_where_a_sensor_is_full_below_its_stated_level(daemon):
    samples = exposed(to_light(SCENE) / 2)
    samples[:, 48:] = 14000
    result = passed_through(daemon, makers_file(samples))
    assert tiff_samples(result)[:, 56:].min() == 65535


def test_a_raf_has_the_exif_of_its_preview(daemon):
    exif = Image.Exif()
    exif.update({files.MAKE: "FUJIFILM", 272: "FinePix X100", 33432: "A photographer"})
    exif[files.EXIF], exif[files.GPS] = {files.EXPOSURE_TIME: 0.5}, {1: "N"}
    preview = files.saved(files.ramps(), "jpeg", exif=exif)
    preview = preview[:2] + preview[preview.index(b"\xff\xe1"):]
    sizes = struct.pack(">IHHHHHHHH", 2, 0x100, 4, 72, 96, 0x130, 4, 0x0C0C, 0x0C0C)
    data = (exposed(to_light(SCENE)) // 8).astype(">u2").tobytes()
    places = (112, len(preview), 112 + len(preview), len(sizes), 112 + len(preview + sizes), len(data))
    upload = b"FUJIFILMCCD-RAW ".ljust(84, b"\0") + struct.pack(">6I4x", *places) + preview + sizes + data
    tags = tags_of(passed_through(daemon, upload))
    assert tags[33432] == "A photographer" and tags[files.GPS]["GPSLatitudeRef"] == "N"
    assert tags[files.EXIF]["ExposureTime"] == 0.5


def test_a_grey_tiff_from_a_camera_maker_is_no_raw_file(daemon):
    samples = files.random_samples((64, 64), "u2")
    upload = files.tiff(samples, extratags=[(files.MAKE, "s", 0, "Nikon")])
    assert np.array_equal(tiff_samples(passed_through(daemon, upload)), samples)


def test_what_cannot_be_done_is_named(daemon, start_daemon):
    upload = shot()
    for kept in 0.1, 0.5, 0.99:
        assert "truncated" in refusal(daemon, upload[:int(kept * len(upload))], 422)
    assert "camera raw" in refusal(daemon, files.saved(files.ramps(), "png"), 400, format="dng")
    assert "depth" in refusal(daemon, upload, 400, depth=8)
    assert "96x72" in refusal(start_daemon(max_pixels=6000), upload, 413)


def test_a_file_that_crashes_libraw_is_only_refused(daemon):
    """Debian 12's build faults on a pattern of 36 colours whose stated size is not 6 by 6."""
    upload = shot(pattern=XTRANS, tags=[(33421, "H", 2, (6, 5))])
    assert daemon.post("/v1/denoise", upload, sigma=0, model="rd").status in (200, 422)
    assert error_inside(developed(passed_through(daemon, shot())), SCENE) < 2


def test_a_job_gives_the_same_dng(daemon):
    upload = shot(photons=300)
    job = jobs.submit(daemon, upload, model="fast")
    assert jobs.result(daemon, job) == daemon.post("/v1/denoise", upload, model="fast").checked().body


def test_a_folders_views_of_raw_files_are_named_as_the_tiffs_that_they_are(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.dng").write_bytes(shot(photons=300))
    (tmp_path / "in/b.nef").write_bytes(makers_file(exposed(to_light(SCENE))))
    done = run_mrfd("denoise", tmp_path / "in", tmp_path / "out", "--model=fast", "--output=residual")
    assert done.returncode == 0, done.stderr
    shapes = {path.name: tifffile.imread(path).shape for path in (tmp_path / "out").iterdir()}
    assert shapes.keys() == {"a.tif", "b.tif"} and shapes["a.tif"] == SCENE.shape


def test_a_burst_merges_though_its_white_balance_wanders(daemon):
    scene = SCENE - 60
    neutrals = [raw.fractions(50728, "2I", raw.NEUTRAL * [red, 1, 1]) for red in (1, 0.97, 0.94)]
    light = to_light(scene)
    frames = [dng(exposed(light, photons=800, seed=seed), tags=[neutrals[seed]]) for seed in range(3)]
    merged = daemon.post("/v1/merge", files=[("image", "a.dng", frame) for frame in frames], reference=0)
    error = (developed(merged.checked().body) - scene)[INSIDE]
    assert np.abs(error.mean(axis=(0, 1))).max() < 2.5 and error.std() < 3


def test_a_dataset_takes_each_kind_from_an_archive(daemon):
    pictures = {"a.nef": makers_file(exposed(to_light(SCENE))), "b.heic": heic(SCENE.astype("u1"))}
    pictures["c.fits"] = written(primary(SCENE[..., 0]))
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as packed:
        for name, content in pictures.items():
            packed.writestr(name, content)
    reply = daemon.post("/v1/datasets/cameras", archive.getvalue()).checked().json()
    daemon.request("DELETE", "/v1/datasets/cameras").checked()
    assert [(file["name"], file["channels"]) for file in reply["files"]] == list(zip(pictures, (3, 3, 1)))


def test_a_real_file(daemon, shared):
    upload = (shared / "data/formats/raw/CRW_0101.CRW").read_bytes()
    result = passed_through(daemon, upload)
    assert psnr(developed(result), developed(upload)) > 40
    exif = tags_of(result)[files.EXIF]
    assert tags_of(result)[272] == "PowerShot S40" and exif["ISOSpeedRatings"] == 50
    assert exif["FNumber"] == (28, 10) and exif["DateTimeOriginal"] == "2021:04:08 14:51:12"
    assert "truncated" in refusal(daemon, upload[:1000000] + bytes(1000) + upload[1001000:], 422)
    assert "damaged" in refusal(daemon, upload[:1000000], 422)
