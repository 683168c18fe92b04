"""Regions, single pages and previews, and the metadata that stays true of them."""

import io
import json
import re

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from tests import image_files as files
from tests import raw_files
from tests.bench.images import add_noise, decode
from tests.daemon import detail, run_mrfd, wait_until
from tests.pictures import denoised, png, scene, tiff

WIDE = add_noise(scene(400, channels=3)[:300], 10, 1)
STACK = np.stack([add_noise(scene(64, seed=seed)[:48], 8, seed) for seed in range(6)]).clip(0).astype("u2")
REGION, INSIDE = "5,7,20,10", np.s_[..., 7:17, 5:25]


def result(daemon, file, **parameters):
    return daemon.post("/v1/denoise", file, **parameters).checked().body


def opened_tiff(file):
    return tifffile.TiffFile(io.BytesIO(file))


def displayed(file):
    return np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(file))))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_region_has_the_whole_results_pixels(daemon, orientation):
    exif = Image.Exif()
    exif[files.ORIENTATION] = orientation
    file = png(WIDE, exif=exif)
    expected = displayed(result(daemon, file, model="fast"))[213:250, 231:281]
    assert np.array_equal(displayed(result(daemon, file, model="fast", region="231,213,50,37")), expected)
    preview = Image.open(io.BytesIO(result(daemon, file, model="fast", region="231,213,50,37", preview=True)))
    assert np.array_equal(preview, expected) and files.ORIENTATION not in preview.getexif()


@pytest.mark.parametrize("output", ["image", "residual", "weights", "uncertainty", "noise"])
def test_a_region_of_each_view_has_the_whole_pages_stretch(daemon, output):
    file = tiff((WIDE[:96, :, 0] * 4 + 500).astype("u2"))
    whole = denoised(daemon, file, output=output, preview=True)
    part = denoised(daemon, file, output=output, preview=True, region="370,60,30,36")
    assert np.array_equal(part, whole[60:, 370:])


@pytest.mark.parametrize("output", ["image", "residual"])
def test_a_region_of_a_raw_files_preview(daemon, output):
    file = raw_files.dng(raw_files.exposed(raw_files.to_light(scene(64, channels=3)), photons=800))
    whole = denoised(daemon, file, preview=True, output=output)
    assert whole.dtype == "u1" and np.ptp(whole) > 100
    part = denoised(daemon, file, preview=True, output=output, region=REGION)
    assert np.array_equal(part, whole[7:17, 5:25])


def test_a_page_is_that_page_of_the_whole_result(daemon):
    file = tiff(STACK)
    whole = opened_tiff(result(daemon, file)).asarray()
    assert np.array_equal(opened_tiff(result(daemon, file, page=4)).asarray(), whole[4])
    assert np.array_equal(denoised(daemon, file, page=5, region=REGION, format="png"), whole[5][INSIDE])


def test_jobs_and_the_command_give_the_same_excerpt(daemon, tmp_path):
    file = tiff(STACK)
    expected = result(daemon, file, page=2, region=REGION)
    job = daemon.post("/v1/denoise", file, page=2, region=REGION, **{"async": "true"}).json()["id"]
    wait_until(lambda: daemon.get(f"/v1/jobs/{job}").json()["state"] == "succeeded")
    assert daemon.get(f"/v1/jobs/{job}/result").checked().body == expected
    (tmp_path / "in.tif").write_bytes(file)
    run_mrfd("denoise", tmp_path / "in.tif", tmp_path / "out.tif", "--page", "2", "--region", REGION)
    assert (tmp_path / "out.tif").read_bytes() == expected


def test_one_page_is_inpainted(daemon):
    damaged, mask = np.full((2, 20, 30), [[[50]], [[150]]], "u1"), np.zeros((20, 30))
    damaged[:, 9:11, 9:11] = mask[9:11, 9:11] = 255
    parts = [("image", "a", tiff(damaged)), ("mask", "b", png(mask))]
    reply = daemon.post("/v1/inpaint", files=parts, model="rd", page=1, region=REGION).checked()
    assert np.array_equal(decode(reply.body), np.full((10, 20), 150))


def test_pages_of_other_sizes_have_regions_of_their_own(daemon):
    file = files.tiff_of_pages((STACK[0, :20, :30], {}), (STACK[1], {}))
    assert np.array_equal(denoised(daemon, file, sigma=0, page=1, region="40,30,9,8"), STACK[1, 30:38, 40:49])
    assert "needs page" in detail(daemon.post("/v1/denoise", file, region="0,0,4,4"), 400)


@pytest.mark.parametrize(
    "parameters, words",
    [({"region": text}, "X,Y,WIDTH,HEIGHT") for text in ("1,2,3", "1,2,3,4,5", "-1,0,4,4", "0,0,0,4", "a")]
    + [
        ({"region": "99999999999999999999,0,4,4"}, "X,Y,WIDTH,HEIGHT"),
        ({"region": "60,0,5,5"}, "64x48"),
        ({"region": "0,48,1,1"}, "64x48"),
        ({"page": 6}, "the last is 5"),
        ({"channel": 1, "preview": True}, "the last is 0"),
        ({"channel": 0}, "preview=true"),
        ({"max_side": 10}, "preview=true"),
    ],
)
def test_a_wrong_selection_is_explained(daemon, parameters, words):
    assert words in detail(daemon.post("/v1/denoise", tiff(STACK), **parameters), 400)


@pytest.mark.parametrize("kind", [{"imagej": True}, {"ome": True}, {"photometric": "minisblack"}])
def test_a_stacks_axes_stay_true(daemon, kind):
    samples = STACK.reshape(3, 2, 48, 64)
    file = tiff(samples, metadata={"axes": "TCYX"}, **kind)
    cropped = opened_tiff(result(daemon, file, sigma=0, region=REGION))
    assert cropped.series[0].axes == "TCYX" and np.array_equal(cropped.asarray(), samples[INSIDE])
    assert 'SizeX="64"' not in cropped.pages[0].description
    for page in (0, 3):
        single = opened_tiff(result(daemon, file, sigma=0, page=page))
        assert np.array_equal(single.asarray(), STACK[page])
        assert not re.search("images=|frames=|Size|shape", single.pages[0].description)
    parts = daemon.post("/v1/noise", file).json()["parts"]
    assert {(page, part["stack_channel"], part["rgb"]) for part in parts for page in part["pages"]} == {
        (page, page % 2, False) for page in range(6)
    }


def test_tifffiles_shape_of_a_colour_region(daemon):
    cropped = opened_tiff(result(daemon, tiff(WIDE), sigma=0, region=REGION))
    assert json.loads(cropped.pages[0].description)["shape"] == [10, 20, 3]


def test_a_later_page_keeps_imagejs_units(daemon):
    file = tiff(STACK, imagej=True, resolution=(4, 4), metadata={"unit": "um", "xorigin": 8, "axes": "ZYX"})
    single = opened_tiff(result(daemon, file, sigma=0, page=3, region=REGION))
    assert (single.imagej_metadata["unit"], single.imagej_metadata["xorigin"]) == ("um", 3)
    assert single.pages[0].tags["XResolution"].value == (4, 1)


SCALE, TIES, MATRIX = 33550, 33922, 34264


@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize(
    "before, after",
    [
        ({SCALE: (2, 3, 0), TIES: (0, 0, 0, 100, 900, 0)}, {TIES: (0, 0, 0, 110, 879, 0)}),
        ({TIES: (0, 0, 0, 1, 2, 0, 9, 9, 0, 3, 4, 0)}, {TIES: (-5, -7, 0, 1, 2, 0, 4, 2, 0, 3, 4, 0)}),
        (
            {MATRIX: (2, 1, 0, 100, 1, -3, 0, 900, *[0] * 7, 1)},
            {MATRIX: (2, 1, 0, 117, 1, -3, 0, 884, *[0] * 7, 1)},
        ),
    ],
)
def test_a_region_keeps_its_place_on_the_ground(daemon, before, after, byteorder):
    tags = [(code, "d", len(values), values) for code, values in before.items()]
    file = tiff(STACK[0], extratags=tags, byteorder=byteorder)
    found = opened_tiff(result(daemon, file, sigma=0, region=REGION)).pages[0].tags
    assert {code: tuple(found[code].value) for code in before} == before | after


def test_a_region_has_no_gain_map_and_no_stale_size(daemon):
    xmp = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/" xmlns:hdrgm="http://ns.adobe.com/hdr-gain-map/1.0/"
        xmlns:C="http://ns.google.com/photos/1.0/container/"><d hdrgm:Version="1.0"><title>kept</title>
        <C:Directory>GainMap</C:Directory></d></x:xmpmeta>"""
    exif = Image.Exif()
    exif[files.EXIF] = {0xA002: 48, files.EXPOSURE_TIME: 0.125}
    contents = [b"http://ns.adobe.com/xap/1.0/\0" + xmp, exif.tobytes()]
    segments = [files.jpeg_segment(0xE1, content) for content in contents]
    file = files.with_jpeg_segments(files.with_second_picture(), *segments)
    whole, part = result(daemon, file, sigma=0), result(daemon, file, sigma=0, region=REGION)
    for trace in (b"MPF\0", b"hdrgm:Version", b"GainMap"):
        assert trace in whole and trace not in part
    assert part.count(b"\xff\xd8\xff") == 1 and b"<title>kept</title>" in part
    assert Image.open(io.BytesIO(part)).getexif().get_ifd(files.EXIF) == {files.EXPOSURE_TIME: 0.125}


def test_a_preview_shrinks_to_the_mean_of_what_each_pixel_covers(daemon):
    samples = files.random_samples((20, 30, 3))
    means = samples.repeat(2, 0).repeat(2, 1).reshape(8, 5, 12, 5, 3).mean(axis=(1, 3))
    shrunk = denoised(daemon, png(samples), preview=True, sigma=0, max_side=12)
    assert shrunk == pytest.approx(means, abs=0.51)
    assert np.array_equal(denoised(daemon, png(samples), preview=True, sigma=0, max_side=99), samples)
    assert denoised(daemon, png(samples[:1]), preview=True, sigma=0, max_side=2).shape == (1, 2, 3)


def test_hidden_colours_stay_out_of_a_shrunk_preview(daemon):
    samples = np.tile([[200, 10, 10, 254], [0, 255, 0, 0]], (8, 4, 1))
    assert (denoised(daemon, png(samples), preview=True, sigma=0, max_side=4) == (200, 10, 10, 127)).all()


@pytest.mark.parametrize("output", ["image", "residual"])
def test_a_preview_shows_a_channel_on_its_own_scale(daemon, output):
    planes = np.stack([STACK[0] * 200, STACK[1] + 1000])
    file = tiff(planes, photometric="minisblack", planarconfig="separate")
    for channel, plane in enumerate(planes):
        alone = denoised(daemon, tiff(plane), preview=True, output=output)
        assert np.array_equal(denoised(daemon, file, preview=True, channel=channel, output=output), alone)


def test_screen_levels_are_the_previews(daemon):
    file = tiff(STACK[0] + 1000)
    preview = denoised(daemon, file, preview=True)
    assert np.ptp(preview) > 200 and denoised(daemon, file, format="jpeg").max() < 8
    assert np.array_equal(denoised(daemon, file, format="png", depth=8, levels="screen"), preview)
    assert denoised(daemon, file, levels="screen") / 257 == pytest.approx(preview, abs=1.01)
    assert np.abs(denoised(daemon, file, format="jpeg", levels="screen") - preview.astype(int)).mean() < 2


def test_a_later_page_is_costed_by_its_own_shape(start_daemon):
    daemon = start_daemon(memory_budget="120MB")
    small, long = (np.zeros((8, 8), "u1"), {}), (np.zeros((128, 30000), "u1"), {})
    for file in (files.tiff_of_pages(long), files.tiff_of_pages(small, long)):
        assert "memory" in detail(daemon.post("/v1/denoise", file), 413)
