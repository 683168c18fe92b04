"""HEIC and AVIF, against libavif, Pillow and the formulas of ITU-R BT.2100."""

import io

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps

from tests import image_files as files
from tests.heif_files import avif, avif_as_png, avif_description, deep_png, heic
from tests.http.test_formats import largest_difference, opened, passed_through, pixels, refusal, tiff_samples
from tests.image_files import ramps, saved
from tests.raw_files import to_srgb

SCENE = np.asarray(ramps("RGB", 128, 64))
DEEP = (SCENE * 256.0 + np.arange(128)[:, None]).astype("u2")
ALPHA = np.tile(np.arange(128, dtype="u1") * 2, (64, 1))


def as_tiff(daemon, upload):
    return tiff_samples(passed_through(daemon, upload, format="tiff"))


def as_srgb(file):
    image = opened(file)
    profile = ImageCms.ImageCmsProfile(io.BytesIO(image.info["icc_profile"]))
    return np.asarray(ImageCms.profileToProfile(image, profile, ImageCms.createProfile("sRGB")))


@pytest.mark.parametrize(
    "samples, options, kind",
    [(SCENE, [], "jpeg"), (np.dstack([SCENE, ALPHA]), [], "png"), (DEEP, ["-b", 10], "png")],
)
def test_heic_comes_back_as_jpeg_unless_that_would_lose_something(daemon, samples, options, kind):
    reply = daemon.post("/v1/denoise", heic(samples, *options), sigma=0, model="rd").checked()
    assert reply.headers["Content-Type"] == f"image/{kind}"
    result = as_tiff(daemon, reply.body)
    assert result.dtype == samples.dtype
    assert largest_difference(result, samples) <= 6 * 257 ** (samples.itemsize - 1)


@pytest.mark.parametrize(
    "options",
    [
        ["--yuv", 420, "--range", "limited"],
        ["--cicp", "1/13/1"],
        ["--cicp", "1/13/9", "--depth", 10],
        ["--cicp", "1/13/0", "--depth", 12],
        ["--grid", "2x1"],
    ],
)
def test_avif_of_each_coding_is_read(daemon, options):
    result = as_tiff(daemon, avif(SCENE, *options))
    assert result.dtype == ("u2" if "--depth" in options else "u1")
    assert largest_difference(result // (257 if "--depth" in options else 1), SCENE) <= 5


@pytest.mark.parametrize("options", [["--range", "limited"], ["--depth", 10]])
def test_monochrome_avif_spans_black_to_white(daemon, options):
    result = passed_through(daemon, avif(ALPHA, "--yuv", 400, *options), format="png", depth=8)
    assert largest_difference(pixels(result, "L"), ALPHA) <= 2


@pytest.mark.parametrize("bits", [8, 10, 12])
def test_avif_keeps_its_depth_and_alpha(daemon, bits):
    samples = np.dstack([DEEP, ALPHA.astype("u2") * 257])
    reply = daemon.post("/v1/denoise", avif(samples, "--depth", bits), sigma=0, model="rd").checked()
    assert reply.headers["Content-Type"] == "image/avif"
    assert avif_description(reply.body)["Bit Depth"] == ("8" if bits == 8 else "12")
    result = pixels(avif_as_png(reply.body))
    assert largest_difference(result[..., :3], SCENE) <= 5 and largest_difference(result[..., 3], ALPHA) <= 1


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA"])
def test_a_lossless_upload_gives_a_lossless_avif(daemon, mode):
    image = Image.fromarray(files.random_samples((17, 23, 4))).convert(mode)
    result = avif_as_png(passed_through(daemon, saved(image, "png"), format="avif"))
    assert np.array_equal(pixels(result, mode), np.asarray(image))


def test_sixteen_bits_become_twelve(daemon):
    result = passed_through(daemon, deep_png(DEEP), format="avif")
    assert largest_difference(as_tiff(daemon, avif_as_png(result)), DEEP) <= 9


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("mirror", [[], ["--imir", 1]])
def test_the_picture_is_turned_once(daemon, turns, mirror):
    exif = Image.Exif()
    exif.update({files.ORIENTATION: 6, files.MAKE: "Phone"})
    options = ["--exif", "exif", "--xmp", "xmp", "--irot", turns, *mirror]
    upload = avif(SCENE, *options, exif=exif.tobytes()[6:], xmp=b'<a tiff:Orientation="6"/>')
    expected = np.rot90(SCENE, turns)[:, ::-1 if mirror else 1]
    for file in upload, passed_through(daemon, upload):
        result = opened(passed_through(daemon, file, format="jpeg"))
        assert largest_difference(np.asarray(ImageOps.exif_transpose(result)), expected) <= 8
        assert result.getexif()[files.MAKE] == "Phone"
        assert b'tiff:Orientation="1"' in b"".join(data for _, data in result.applist)


def test_an_avif_from_a_turned_jpeg_is_upright_and_has_its_profile(daemon):
    exif = Image.Exif()
    exif[files.ORIENTATION] = 6
    upload = saved(Image.fromarray(SCENE), "jpeg", quality=95, exif=exif, icc_profile=files.SRGB_PROFILE)
    result = opened(avif_as_png(passed_through(daemon, upload, format="avif")))
    assert largest_difference(np.asarray(result), np.rot90(SCENE, -1)) <= 8
    assert result.info["icc_profile"] == files.SRGB_PROFILE


def test_stated_primaries_and_curves_become_a_profile(daemon):
    flat = np.full((16, 16, 3), (200, 100, 50), "u1")
    for cicp, shown in {"12/13/6": (215, 93, 31), "1/8/6": to_srgb(flat[0, 0] / 255)}.items():
        upload = avif(flat, "--cicp", cicp)
        assert np.abs(as_srgb(passed_through(daemon, upload, format="png")) - np.array(shown)).max() <= 3
        kept = avif_description(passed_through(daemon, upload))
        assert cicp.startswith(f"{kept['Color Primaries']}/{kept['Transfer Char.']}/")


# The signals for 18% grey, for paper and for the peak, from ITU-R BT.2408.
@pytest.mark.parametrize("transfer, signals", [(16, (0.38, 0.58, 0.75)), (18, (0.38, 0.75, 1))])
def test_high_dynamic_range_is_kept_or_tone_mapped(daemon, transfer, signals):
    steps = (np.repeat(signals, 16)[None, :, None] * np.full((16, 1, 3), 65535)).astype("u2")
    upload = avif(steps, "--cicp", f"9/{transfer}/9", "--depth", 10)
    kept = passed_through(daemon, upload)
    assert avif_description(kept)["Transfer Char."] == str(transfer)
    assert largest_difference(pixels(avif_as_png(kept)), steps // 257) <= 2
    for parameters in {"format": "jpeg"}, {"preview": "true"}:
        grey, paper, peak = pixels(passed_through(daemon, upload, **parameters))[8, 8::16].astype(float)
        assert np.abs(grey - to_srgb(np.array(26 / 203))).max() <= 3
        assert 225 < paper.min() and paper.max() + 10 < peak.min() and np.ptp(paper) <= 2


def test_what_cannot_be_read_is_named(daemon, start_daemon):
    for upload in heic(SCENE), avif(SCENE):
        for kept in 0.05, 0.3, 0.98:
            assert "truncated" in refusal(daemon, upload[:int(kept * len(upload))], 422)
    assert "animat" in refusal(daemon, avif(SCENE, "in.png"), 415)
    ictcp = avif(SCENE, "--cicp", "1/13/6").replace(b"nclx\0\1\0\x0d\0\6", b"nclx\0\1\0\x0d\0\x0e")
    assert "colour matrix" in refusal(daemon, ictcp, 415)
    assert "128x64" in refusal(start_daemon(max_pixels=8000), heic(SCENE), 413)


def test_real_files(daemon, shared):
    folder = shared / "data/formats/heif"
    turned = [passed_through(daemon, path.read_bytes()) for path in sorted(folder.glob("orientation?.heic"))]
    shown = [np.asarray(ImageOps.exif_transpose(opened(file)), float) for file in turned]
    assert len(shown) == 8 and all(np.abs(picture - shown[0]).mean() < 4 for picture in shown)
    phone = opened(passed_through(daemon, (folder / "IMG_3578.HEIC").read_bytes()))
    assert "P3" in ImageCms.getProfileDescription(io.BytesIO(phone.info["icc_profile"]))
    assert phone.getexif()[files.MAKE] == "Apple" and phone.getexif()[files.ORIENTATION] == 1
