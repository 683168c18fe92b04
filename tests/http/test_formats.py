"""Samples in and out of each format, against Pillow and tifffile. sigma=0 leaves them as they are."""

import io
import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image

from tests import image_files as files
from tests.daemon import detail
from tests.image_files import ramps, random_samples, saved, tiff


def passed_through(daemon, file, **parameters):
    return daemon.post("/v1/denoise", file, sigma=0, model="rd", **parameters).checked().body


def refusal(daemon, file, status, **parameters):
    return detail(daemon.post("/v1/denoise", file, sigma=0, model="rd", **parameters), status)


def opened(file):
    return Image.open(io.BytesIO(file))


def pixels(file, mode=None):
    return np.asarray(opened(file).convert(mode) if mode else opened(file))


def tiff_samples(file):
    return tifffile.imread(io.BytesIO(file))


def largest_difference(first, second):
    assert first.shape == second.shape
    return np.abs(first.astype(int) - second).max()


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA", "I;16"])
@pytest.mark.parametrize("format", ["png", "tiff"])
def test_pillow_modes_keep_their_samples(daemon, mode, format):
    image = Image.fromarray(random_samples((23, 17, 4)))
    image = Image.fromarray(random_samples((23, 17), "u2")) if mode == "I;16" else image.convert(mode)
    upload = saved(image, format)
    shown_as = {"1": "L", "P": "RGBA"}.get(mode)
    for result in (passed_through(daemon, upload, format=name) for name in ("png", "tiff")):
        assert np.array_equal(pixels(result, shown_as), pixels(upload, shown_as))


@pytest.mark.parametrize("flat_rows", [0, 150, 400])
@pytest.mark.parametrize("format", ["png", "tiff"])
def test_strips_of_both_codings_join_up(daemon, flat_rows, format):
    samples = random_samples((400, 301, 3)) // 16
    samples[:flat_rows] = 9
    result = passed_through(daemon, tiff(samples, compression="zlib"), format=format)
    assert np.array_equal(pixels(result), samples)
    assert len(result) < 0.7 * samples[flat_rows:].size + 5000
    if format == "png":
        opened(result).verify()
        assert len(zlib.decompress(b"".join(chunks_of(result, b"IDAT")))) == samples.size + len(samples)


def chunks_of(file, wanted):
    at = 8
    while at < len(file):
        size, kind = struct.unpack_from(">I4s", file, at)
        if kind == wanted:
            yield file[at + 8:at + 8 + size]
        at += size + 12


def test_pngsuite(daemon, shared):
    paths = sorted((shared / "data/formats/pngsuite").glob("*.png"))
    assert len(paths) > 150
    for path in paths:
        upload = path.read_bytes()
        if path.name.startswith("x"):
            assert daemon.post("/v1/denoise", upload, sigma=0, model="rd").status in (415, 422), path.name
            continue
        result, depth, is_grey = passed_through(daemon, upload), upload[24], upload[25] == 0
        assert result[24] == max(depth, 8), path.name
        assert list(chunks_of(result, b"gAMA")) == list(chunks_of(upload, b"gAMA")), path.name
        has_colour_key = upload[25] in (0, 2) and any(chunks_of(upload, b"tRNS"))
        if has_colour_key:  # Pillow applies a key only at 8 bits.
            assert result[25] == upload[25] + 4 and pixels(result, "RGBA")[0, 0, 3] == 0, path.name
        if depth == 8 or not has_colour_key:
            mode = "I" if depth == 16 and is_grey else "RGBA"
            assert np.array_equal(pixels(result, mode), pixels(upload, mode)), path.name


def test_sixteen_bit_colour_png_keeps_its_low_bits(daemon):
    samples = random_samples((9, 11, 4), "u2")
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in samples)
    header = files.png_chunk(b"IHDR", struct.pack(">IIBBBBB", 11, 9, 16, 6, 0, 0, 0))
    upload = b"\x89PNG\r\n\x1a\n" + header + files.png_chunk(b"IDAT", zlib.compress(rows))
    result = passed_through(daemon, upload + files.png_chunk(b"IEND", b""))
    assert np.array_equal(tiff_samples(passed_through(daemon, result, format="tiff")), samples)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"subsampling": 1}, {"optimize": True}])
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_jpeg_decodes_as_in_pillow(daemon, mode, options):
    upload = saved(Image.fromarray(random_samples((37, 53, 3))).convert(mode), "jpeg", **options)
    assert np.array_equal(pixels(passed_through(daemon, upload, format="png")), pixels(upload))


def test_jpeg_results_have_full_chroma_and_the_quality_asked_for(daemon):
    upload = saved(ramps(), "jpeg")
    for parameters, quality in ({}, 95), ({"jpeg_quality": 40}, 40):
        result = opened(passed_through(daemon, upload, **parameters))
        assert [layer[1:3] for layer in result.layer] == [(1, 1)] * 3
        assert result.quantization == opened(saved(ramps(), "jpeg", quality=quality)).quantization


def test_harmless_jpeg_faults_pass(daemon):
    upload = saved(ramps(), "jpeg")
    stray_bytes = upload.replace(b"\xff\xdb", b"abc\xff\xdb", 1)
    for faulty in stray_bytes, upload[:-2], upload + b"padding":
        assert np.array_equal(pixels(passed_through(daemon, faulty, format="png")), pixels(upload))


@pytest.mark.parametrize("source", ["jpeg", "tiff"])
def test_cmyk_stays_cmyk_or_becomes_the_same_colour(daemon, source):
    upload = saved(Image.merge("CMYK", [*ramps().split(), ramps("L").point(lambda v: v // 3)]), source)
    for format in "jpeg", "tiff":
        result = passed_through(daemon, upload, format=format)
        assert opened(result).mode == "CMYK" and largest_difference(pixels(result), pixels(upload)) <= 3
    light = 1 - pixels(upload) / 255
    expected = np.rint(255 * light[..., :3] * light[..., 3:])
    assert largest_difference(pixels(passed_through(daemon, upload, format="png")), expected) == 0


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "f2", "f4", "f8"])
@pytest.mark.parametrize(
    "options",
    [{}, {"byteorder": ">", "compression": "zlib", "rowsperstrip": 5}, {"tile": (16, 32), "bigtiff": True}],
)
def test_tiff_sample_types_and_layouts(daemon, dtype, options):
    for shape, planes in ((35, 41, 5), "contig"), ((2, 35, 41), "separate"):
        samples = random_samples(shape, dtype)
        upload = tiff(samples, photometric="minisblack", planarconfig=planes, **options)
        result = tiff_samples(passed_through(daemon, upload))
        assert result.dtype == ("f4" if dtype == "f2" else dtype)
        assert np.array_equal(result, samples)


@pytest.mark.parametrize(
    "mode, compression",
    [("RGB", "tiff_lzw"), ("RGB", "packbits"), ("RGB", "jpeg"), ("YCbCr", "jpeg"), ("1", "group4")],
)
def test_tiff_compressions(daemon, mode, compression):
    upload = saved(ramps(mode), "tiff", compression=compression)
    assert np.array_equal(pixels(passed_through(daemon, upload), "RGB"), pixels(upload, "RGB"))


def test_tiff_ycbcr_becomes_rgb(daemon):
    upload = tiff(np.asarray(ramps("YCbCr")), photometric="ycbcr", subsampling=(1, 1), tile=(16, 32))
    assert largest_difference(pixels(passed_through(daemon, upload)), np.asarray(ramps())) <= 3


def test_tiff_log_luv_becomes_linear_rgb(daemon):
    # Four planes of one literal byte each: a luminance of 1, and nearly the u and v of white.
    strip = tiff(np.array([[1, 0x40, 1, 0, 1, 81, 1, 192] + [0] * 4], "u1").view("f4").reshape(1, 1, 3),
                 photometric="rgb", metadata=None)
    upload = files.with_tiff_tags(strip, Compression=34676, PhotometricInterpretation=32845)
    assert tiff_samples(passed_through(daemon, upload)).ravel() == pytest.approx([1, 1, 1], abs=0.03)


def test_tiff_packed_samples_keep_their_values(daemon):
    packed = tiff(np.array([[0xAB, 0xC1, 0x23]] * 2, "u1"), metadata=None)
    twelve_bits = files.with_tiff_tags(packed, ImageWidth=2, BitsPerSample=12)
    assert tiff_samples(passed_through(daemon, twelve_bits)).tolist() == [[0xABC, 0x123]] * 2
    four_bits = files.with_tiff_tags(packed, ImageWidth=5, BitsPerSample=4)
    assert tiff_samples(passed_through(daemon, four_bits)).tolist() == [[0xAA, 0xBB, 0xCC, 0x11, 0x22]] * 2


def test_min_is_white_looks_the_same_in_every_format(daemon):
    samples = random_samples((9, 11), "u2")
    upload = tiff(samples, photometric="miniswhite")
    page = tifffile.TiffFile(io.BytesIO(passed_through(daemon, upload))).pages[0]
    assert page.photometric.name == "MINISWHITE" and np.array_equal(page.asarray(), samples)
    assert np.array_equal(pixels(passed_through(daemon, upload, format="png")), 65535 - samples)


def test_premultiplied_alpha_is_kept_or_divided_out(daemon):
    samples = np.full((4, 4, 4), (10, 20, 51, 51), "u1")
    upload = tiff(samples, photometric="rgb", extrasamples=["assocalpha"])
    page = tifffile.TiffFile(io.BytesIO(passed_through(daemon, upload))).pages[0]
    assert page.extrasamples == (1,) and np.array_equal(page.asarray(), samples)
    assert pixels(passed_through(daemon, upload, format="png"))[0, 0].tolist() == [50, 100, 255, 51]


@pytest.mark.parametrize("planes, axis", [("contig", 2), ("separate", 0)])
def test_alpha_is_exact_wherever_it_is_stored(daemon, planes, axis):
    samples = np.moveaxis(random_samples((20, 20, 5)), 2, axis)
    upload = tiff(samples, photometric="rgb", planarconfig=planes, extrasamples=["unassalpha", "unspecified"])
    result = daemon.post("/v1/denoise", upload, sigma=50, model="rd").checked().body
    unchanged = [np.array_equal(tiff_samples(result).take(c, axis), samples.take(c, axis)) for c in range(5)]
    assert unchanged == [False, False, False, True, False]
    assert tifffile.TiffFile(io.BytesIO(result)).pages[0].extrasamples == (2, 0)


def test_pages_may_differ_and_a_preview_is_no_page(daemon):
    grey, colour = random_samples((9, 11)), random_samples((20, 14, 3), "u2")
    upload = files.tiff_of_pages((colour, {}), (grey, {"photometric": "miniswhite"}))
    pages = tifffile.TiffFile(io.BytesIO(passed_through(daemon, upload))).pages
    assert np.array_equal(pages[0].asarray(), colour) and np.array_equal(pages[1].asarray(), 255 - grey)
    assert "use tiff" in refusal(daemon, upload, 400, format="png")
    with_preview = files.tiff_of_pages((grey, {}), (grey[::2, ::2], {"subfiletype": 1}))
    assert np.array_equal(pixels(passed_through(daemon, with_preview, format="png")), grey)


def test_webp_stays_lossless_or_lossy(daemon):
    samples = random_samples((23, 17, 4))
    samples[:5, :, 3] = 0
    lossless = passed_through(daemon, saved(Image.fromarray(samples), "webp", lossless=True, exact=True))
    assert np.array_equal(pixels(lossless), samples)
    upload = saved(Image.merge("RGBA", [*ramps().split(), ramps("L")]), "webp")
    assert np.array_equal(pixels(passed_through(daemon, upload, format="png")), pixels(upload))
    lossy = passed_through(daemon, upload)
    assert b"VP8 " in lossy and np.array_equal(pixels(lossy)[..., 3], pixels(upload)[..., 3])
    assert largest_difference(pixels(lossy), pixels(upload)) < 10


def test_animations_and_hidden_pages_are_refused(daemon):
    for format in "png", "webp", "gif":
        upload = saved(ramps(), format, save_all=True, append_images=[ramps().rotate(180)])
        assert "animat" in refusal(daemon, upload, 415)
    assert "several views" in refusal(daemon, files.with_second_picture(0x020002), 415)
    for kind in {"imagej": True}, {"photometric": "minisblack"}:
        assert "first page" in refusal(daemon, tiff(random_samples((5, 8, 8)), truncate=True, **kind), 415)


def test_other_formats_are_named(daemon):
    grey = random_samples((8, 8))
    preview = tiff(grey, subfiletype=1, extratags=[(65000, "I", 1, 8)])  # tifffile will not write SubIFDs so.
    uploads = {
        "JPEG XL": b"\xff\x0a" + bytes(20),
        "BMP": saved(ramps(), "bmp"),
        "PDF": saved(ramps(), "pdf"),
        "JPEG 2000": saved(ramps(), "jpeg2000"),
        "raw file (such as NEF": preview.replace(struct.pack("<HH", 65000, 4), struct.pack("<HH", 330, 4)),
        "complex": tiff(grey.astype("c8")),
        "more than 8 bits": saved(ramps(), "jpeg").replace(b"\xff\xc0\0\x11\x08", b"\xff\xc1\0\x11\x0c"),
        "is not a PNG, JPEG, TIFF": b"plain words",
    }
    for name, upload in uploads.items():
        assert name in refusal(daemon, upload, 415)


def test_samples_may_spell_the_mark_of_a_raw_file(daemon):
    samples = np.array([list(b"CR\2\0CR\2\0")], "u1")
    result = passed_through(daemon, tiff(samples, extratags=[(files.MAKE, "s", 0, "Canon")]))
    assert result[8:11] == b"CR\2" and np.array_equal(tiff_samples(passed_through(daemon, result)), samples)


def test_truncated_files_are_refused(daemon):
    image = Image.fromarray(random_samples((40, 40, 3)))
    progressive = saved(image, "jpeg", progressive=True)
    uploads = [saved(image, format) for format in ("png", "jpeg", "tiff", "webp")]
    uploads += [progressive, files.tiff_of_pages(*[(np.asarray(image), {})] * 3)]
    for upload in uploads:
        for kept in 0.02, 0.34, 0.5, 0.98:
            assert "truncated" in refusal(daemon, upload[:int(kept * len(upload))], 422)
    assert "truncated" in refusal(daemon, progressive[:progressive.rindex(b"\xff\xc4")], 422)


def test_limits_on_pixels_pages_and_scans(start_daemon):
    daemon = start_daemon(max_pixels=48 * 32, max_pages=3, max_jpeg_scans=6)
    for format in "png", "jpeg", "tiff", "webp":
        passed_through(daemon, saved(ramps(), format))
        assert "max_pixels" in refusal(daemon, saved(ramps(width=49), format), 413)
    grey = {"photometric": "minisblack"}
    passed_through(daemon, tiff(random_samples((3, 16, 32)), **grey))
    assert "max_pixels" in refusal(daemon, tiff(random_samples((3, 16, 33)), **grey), 413)
    assert "max_pixels" in refusal(daemon, tiff(random_samples((32, 48, 5)), planarconfig=1, **grey), 413)
    assert "max_pages" in refusal(daemon, tiff(random_samples((4, 2, 2)), **grey), 413)
    passed_through(daemon, saved(ramps("L"), "jpeg", progressive=True))
    assert "max_jpeg_scans" in refusal(daemon, saved(ramps(), "jpeg", progressive=True), 413)


def test_small_files_that_claim_much_are_refused(daemon):
    png = saved(ramps(), "png")
    header = files.png_chunk(b"IHDR", struct.pack(">IIBBBBB", 2**31 - 1, 2**31 - 1, 16, 6, 0, 0, 0))
    assert "max_pixels" in refusal(daemon, png[:8] + header + png[33:], 413)
    text = files.png_chunk(b"zTXt", b"Title\0\0" + zlib.compress(bytes(2**20)))
    assert "metadata" in refusal(daemon, files.with_png_chunks(png, *[text] * 40), 413)
    tiled = tiff(random_samples((16, 16)), tile=(16, 16))
    for claims in {"TileWidth": 2**13, "TileLength": 2**13}, {"TileWidth": 2**20, "ImageLength": 10**6}:
        assert "tiles" in refusal(daemon, files.with_tiff_tags(tiled, **claims), 413)
