"""What travels beside the samples, as Pillow and tifffile read it."""

import hashlib
import io
import struct

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from tests import image_files as files
from tests.http.test_formats import largest_difference, opened, passed_through, pixels
from tests.image_files import ramps, random_samples, saved, tiff

FORMATS = ["png", "jpeg", "tiff", "webp"]


def displayed(file):
    if file[:2] not in (b"II", b"MM"):
        return np.asarray(ImageOps.exif_transpose(opened(file)).convert("RGB"))
    page = tifffile.TiffFile(io.BytesIO(file)).pages[0]  # Pillow turns a TIFF twice.
    image = Image.fromarray(page.asarray())
    image.getexif()[files.ORIENTATION] = int(page.tags.valueof("Orientation", 1))
    return np.asarray(ImageOps.exif_transpose(image))


def resolution(file):
    image = opened(file)
    return [float(value) for value in image.info.get("dpi") or (image.getexif()[282], image.getexif()[283])]


@pytest.mark.parametrize("target", FORMATS)
@pytest.mark.parametrize("source", FORMATS)
def test_metadata_crosses_formats_unless_stripped(daemon, source, target):
    upload = files.with_all_metadata(source, orientation=6)
    kept, stripped = (passed_through(daemon, upload, format=target, metadata=m) for m in ("keep", "strip"))
    was_turned = target == "webp" and source != "webp"
    for result in kept, stripped:
        assert largest_difference(displayed(result), displayed(upload)) < 10
        assert opened(result).info["icc_profile"] == files.SRGB_PROFILE
        assert resolution(result) == pytest.approx([150, 300] if was_turned else [300, 150], abs=0.02)
    exif = opened(kept).getexif()
    assert exif[files.MAKE] == "secret maker" and files.XMP in kept
    assert exif.get_ifd(files.EXIF)[files.EXPOSURE_TIME] == 0.125
    assert exif.get_ifd(files.GPS)[2] == (48, 8, 15)
    assert b"secret" not in stripped and not {files.EXIF, files.GPS} & set(opened(stripped).getexif())


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_webp_from_another_format_is_stored_upright(daemon, orientation):
    xmp = PngImagePlugin.PngInfo()
    xmp.add_itxt("XML:com.adobe.xmp", f'<rdf:Description tiff:Orientation="{orientation}"/>')
    upload = saved(ramps(), "png", exif=files.camera_exif(orientation), pnginfo=xmp)
    result = passed_through(daemon, upload, format="webp")
    assert np.array_equal(pixels(result), displayed(upload))
    assert opened(result).getexif()[files.ORIENTATION] == 1 and b'tiff:Orientation="1"' in result


@pytest.mark.slow
def test_published_orientations(daemon, shared):
    paths = sorted((shared / "data/formats/exif").glob("*.jpg"))
    assert len(paths) == 8
    for path, format in zip(paths, ["jpeg", "png", "tiff", "jpeg", "webp", "jpeg", "png", "tiff"]):
        result = passed_through(daemon, path.read_bytes(), format=format)
        assert np.abs(displayed(result)[::9] - displayed(path.read_bytes())[::9].astype(int)).mean() < 2


def as_srgb(file):
    image = opened(file)
    profile = ImageCms.ImageCmsProfile(io.BytesIO(image.info["icc_profile"]))
    srgb = ImageCms.createProfile("sRGB")
    return np.asarray(ImageCms.profileToProfile(image, profile, srgb, outputMode="RGB"))


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("target", ["jpeg", "tiff", "webp"])
def test_png_gamma_becomes_a_profile(daemon, mode, target):
    linear = files.png_chunk(b"gAMA", struct.pack(">I", 100000))
    upload = files.with_png_chunks(saved(Image.new("L", (8, 8), 55).convert(mode), "png"), linear)
    result = passed_through(daemon, upload, format=target)
    assert np.abs(as_srgb(result) - 128.0).max() <= 1  # sRGB's 128 is 55/255 of white
    assert np.abs(as_srgb(passed_through(daemon, result, format="webp")) - 128.0).max() <= 1


def test_png_primaries_become_a_profile(daemon):
    red_and_green_swapped = struct.pack(">8I", 31270, 32900, 30000, 60000, 64000, 33000, 15000, 6000)
    red = saved(Image.new("RGB", (8, 8), "red"), "png")
    upload = files.with_png_chunks(red, files.png_chunk(b"cHRM", red_and_green_swapped))
    assert np.abs(as_srgb(passed_through(daemon, upload, format="tiff")) - [0, 255, 0]).max() <= 1


@pytest.mark.parametrize("source", ["jpeg", "tiff"])
def test_cmyk_becomes_srgb_through_its_profile(daemon, source):
    inks = Image.merge("CMYK", [*ramps().split(), ramps("L")])
    upload = saved(inks, source, icc_profile=files.cmyk_profile())
    assert opened(passed_through(daemon, upload)).info["icc_profile"] == files.cmyk_profile()
    result = passed_through(daemon, upload, format="png")
    assert largest_difference(pixels(result), as_srgb(upload)) <= 1
    assert "icc_profile" not in opened(result).info


def test_a_long_profile_spans_jpeg_segments(daemon):
    profile = files.SRGB_PROFILE + random_samples((150000,)).tobytes()
    result = passed_through(daemon, saved(ramps(), "jpeg", icc_profile=profile))
    assert opened(result).info["icc_profile"] == profile


@pytest.mark.parametrize("format", ["png", "jpeg", "tiff"])
def test_a_grey_view_has_no_colour_profile(daemon, format):
    reply = daemon.post("/v1/denoise", files.with_all_metadata(format), sigma=5, model="rd", output="weights")
    assert opened(reply.checked().body).mode == "L" and not opened(reply.body).info.get("icc_profile")


def test_texts_and_comments_travel(daemon):
    texts = PngImagePlugin.PngInfo()
    texts.add_text("Author", "someone", zip=True)
    texts.add_itxt("Title", "Fjörd")
    png = saved(ramps(), "png", pnginfo=texts)
    jpeg = files.with_jpeg_segments(saved(ramps(), "jpeg"), files.jpeg_segment(0xFE, b"Author: someone"))
    assert opened(passed_through(daemon, png)).text == {"Author": "someone", "Title": "Fjörd"}
    for upload, format in [(jpeg, "jpeg"), (jpeg, "png"), (png, "jpeg"), (png, "tiff"), (png, "webp")]:
        assert b"Author: someone" in passed_through(daemon, upload, format=format)
        assert b"someone" not in passed_through(daemon, upload, format=format, metadata="strip")


@pytest.mark.parametrize("name", [b"g\xfc\xff\xff", b"ab1d", b"abcd"])
def test_a_png_chunk_with_a_forbidden_name_stays_behind(daemon, name):
    png, private = saved(ramps(), "png"), files.png_chunk(b"abCd", b"kept")
    result = passed_through(daemon, png[:-12] + files.png_chunk(name, b"lost") + private + png[-12:])
    assert private in result and b"lost" not in result


def test_only_text_can_mark_a_tiff_as_imagejs(daemon):
    samples, table = random_samples((9, 11)), random_samples((3, 256), "u2")
    upload = tiff(samples, imagej=True, colormap=table, byteorder="<")
    as_text, as_offsets = struct.pack("<HH", 270, 2), struct.pack("<HH", 270, 13)
    assert upload.count(as_text) == 1
    assert pixels(passed_through(daemon, upload.replace(as_text, as_offsets))).shape == (9, 11, 3)


def test_tags_too_large_for_a_jpeg_give_way_to_the_rest(daemon):
    upload = tiff(np.asarray(ramps()), description="x" * 100000, extratags=[(files.ORIENTATION, "H", 1, 3)])
    assert opened(passed_through(daemon, upload, format="jpeg")).getexif()[files.ORIENTATION] == 3


def test_adobe_rgb_by_exif_survives_stripping(daemon):
    exif = Image.Exif()
    exif.update({files.MAKE: "secret", files.EXIF: {0xA001: 0xFFFF, 0xA005: {1: "R03"}}})
    result = passed_through(daemon, saved(ramps(), "jpeg", exif=exif.tobytes()), metadata="strip")
    assert opened(result).getexif().get_ifd(0xA005) == {1: "R03"} and b"secret" not in result


def test_a_gain_map_stays_where_its_index_says(daemon):
    upload = files.with_second_picture()
    before, after = opened(upload), opened(passed_through(daemon, upload))
    before.seek(1), after.seek(1)
    assert np.array_equal(np.asarray(before), np.asarray(after))
    assert passed_through(daemon, upload, metadata="strip").count(b"\xff\xd8") == 1


@pytest.mark.parametrize("parameters", [{}, {"depth": "float"}, {"metadata": "strip"}])
@pytest.mark.parametrize("kind", [{"imagej": True, "byteorder": ">"}, {"ome": True}, {"compression": "zlib"}])
def test_a_stack_keeps_its_axes(daemon, kind, parameters):
    samples = random_samples((2, 5, 3, 9, 11), "u2")
    notes = {"axes": "TZCYX", "Description" if "ome" in kind else "Info": "secret notes"}
    upload = tiff(samples, photometric="minisblack", metadata=notes, resolution=(2.5, 2.5), **kind)
    result = passed_through(daemon, upload, **parameters)
    stack = tifffile.TiffFile(io.BytesIO(result))
    assert stack.flags == tifffile.TiffFile(io.BytesIO(upload)).flags
    assert stack.series[0].axes == "TZCYX" and np.array_equal(stack.asarray(), samples)
    assert stack.pages[0].tags["XResolution"].value == (5, 2)
    told = str((stack.imagej_metadata, stack.ome_metadata, stack.shaped_metadata))
    assert ("secret notes" in told) == ("metadata" not in parameters)
    if "ome" in kind:
        assert f' Type="{parameters.get("depth", "uint16")}"' in stack.ome_metadata


def test_an_imagej_lookup_table_stays_over_grey_values(daemon):
    samples, table = random_samples((4, 9, 11)), random_samples((3, 256), "u2")
    result = passed_through(daemon, tiff(samples, imagej=True, colormap=table))
    stack = tifffile.TiffFile(io.BytesIO(result))
    assert np.array_equal(stack.asarray(), samples) and np.array_equal(stack.pages[0].colormap, table)


def test_private_tiff_tags_stay_on_their_page(daemon):
    pages = [(random_samples((4, 4)), {"extratags": [(33550, "d", 3, (scale, 1.5, 0))]}) for scale in (2, 3)]
    result = tifffile.TiffFile(io.BytesIO(passed_through(daemon, files.tiff_of_pages(*pages))))
    assert [page.tags[33550].value for page in result.pages] == [(2, 1.5, 0), (3, 1.5, 0)]


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_a_comment_keeps_its_letters(daemon, encoding):
    text = "Fjörd, 5 µm" + " 東京" * (encoding == "utf-8")
    jpeg = files.with_jpeg_segments(saved(ramps(), "jpeg"), files.jpeg_segment(0xFE, text.encode(encoding)))
    comment = files.png_chunk(b"tEXt", b"Comment\0" + text.encode(encoding))
    png = files.with_png_chunks(saved(ramps(), "png"), comment)
    assert opened(passed_through(daemon, jpeg, format="png")).text == {"Comment": text}
    assert opened(passed_through(daemon, png, format="jpeg")).info["comment"] == text.encode()


def test_long_xmp_goes_into_a_jpeg_and_out_again(daemon):
    description = b"<rdf:Description><history>%s</history></rdf:Description>" % (b"one more edit, " * 9000)
    xmp = b"<x:xmpmeta><rdf:RDF>%s</rdf:RDF></x:xmpmeta>" % description
    jpeg = passed_through(daemon, saved(ramps(), "webp", xmp=xmp), format="jpeg")
    digest = hashlib.md5(xmp).hexdigest().upper().encode()
    name = b"http://ns.adobe.com/xmp/extension/\0" + digest + struct.pack(">I", len(xmp))
    parts = [data[len(name) + 4:] for _, data in opened(jpeg).applist if data.startswith(name)]
    assert b"".join(parts) == xmp and b'HasExtendedXMP="%s"' % digest in jpeg
    assert description in passed_through(daemon, passed_through(daemon, jpeg), format="png")
