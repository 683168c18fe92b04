"""TIFFs as print shops, GDAL and ImageJ save them, and TIFFs with damage that libtiff forgives."""

import io
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

from tests import image_files as files
from tests.http.test_formats import largest_difference, passed_through, pixels, refusal, tiff_samples
from tests.image_files import ramps, random_samples, saved, tiff

GDAL_NODATA = 42113
EXACTLY = 0x100  # tells Little CMS not to interpolate in a table


def pages_of(file):
    return tifffile.TiffFile(io.BytesIO(file)).pages


def with_bytes(file, at, replacement):
    return file[:at] + replacement + file[at + len(replacement):]


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize("photometric", ["cielab", "icclab"])
@pytest.mark.parametrize("planes", ["contig", "separate"])
def test_lab_becomes_the_same_colour(daemon, dtype, photometric, planes):
    lab = np.array([[(20, 0, 0), (60, 0, 0), (100, 0, 0), (60, 34, 58), (40, -5, -22)]])
    in_pillow = Image.frombytes("LAB", (5, 1), np.rint(lab * [2.55, 1, 1]).astype(int).astype("u1").tobytes())
    profiles = ImageCms.createProfile("LAB", 5000), ImageCms.createProfile("sRGB")
    srgb = np.asarray(ImageCms.profileToProfile(in_pillow, *profiles, outputMode="RGB", flags=EXACTLY))
    step, full, is_icc = 256 if dtype == "u2" else 1, np.iinfo(dtype).max, photometric == "icclab"
    stored = np.rint(lab * [(255 * step if is_icc else full) / 100, step, step]).astype(int)
    stored[..., 1:] += 128 * step * is_icc
    stored = np.dstack([stored, np.full((1, 5), 77)]).astype(dtype)
    upload = tiff(stored if planes == "contig" else np.moveaxis(stored, 2, 0), photometric="rgb",
                  planarconfig=planes, extrasamples=["unassalpha"])
    upload = files.with_tiff_tags(upload, PhotometricInterpretation=9 if is_icc else 8)
    result = tiff_samples(passed_through(daemon, upload))
    result = result if planes == "contig" else np.moveaxis(result, 0, 2)
    assert result.dtype == dtype and (result[..., 3] == 77).all()
    assert np.abs(result[..., :3] / full * 255 - srgb).max() < 2
    assert np.ptp(result[0, :3, :3], axis=1).max() <= 1


def test_a_palette_keeps_its_transparency(daemon):
    image = ramps().quantize(64).convert("PA")
    image.putalpha(ramps("L"))
    assert np.array_equal(pixels(passed_through(daemon, saved(image, "tiff"))), image.convert("RGBA"))
    indices, table = random_samples((9, 11)) // 64, random_samples((3, 256), "u2")
    result = passed_through(daemon, tiff(indices, colormap=table, extratags=[(GDAL_NODATA, "s", 0, "2")]))
    assert np.array_equal(pixels(result), np.dstack([table.T[indices] >> 8, 255 * (indices != 2)]))
    assert GDAL_NODATA not in pages_of(result)[0].tags


@pytest.mark.parametrize("dtype, nodata", [("u1", None), ("i2", -9999), ("f4", np.nan)])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_tile_that_is_left_out_holds_no_data(daemon, dtype, nodata, compression):
    samples = random_samples((40, 48), dtype)
    tags = [(GDAL_NODATA, "s", 0, str(nodata))] if nodata else []
    whole = tiff(samples, tile=(16, 16), compression=compression, extratags=tags)
    offsets, sizes = list(pages_of(whole)[0].dataoffsets), list(pages_of(whole)[0].databytecounts)
    too_few = files.with_tiff_tags(whole, TileOffsets=offsets[:4], TileByteCounts=sizes[:4])
    assert "damaged" in refusal(daemon, too_few, 422)
    offsets[4] = sizes[4] = 0
    result = passed_through(daemon, files.with_tiff_tags(whole, TileOffsets=offsets, TileByteCounts=sizes))
    samples[16:32, 16:32] = nodata or 0
    assert np.array_equal(tiff_samples(result), samples, equal_nan=True)


@pytest.mark.parametrize("dtype, text", [("i2", "-9999"), ("f4", "-3.40282e+38"), ("u1", "0")])
def test_the_value_for_no_data_survives_stripping(daemon, dtype, text):
    upload = tiff(random_samples((9, 11), dtype), extratags=[(GDAL_NODATA, "s", 0, text)])
    assert pages_of(passed_through(daemon, upload, metadata="strip"))[0].tags[GDAL_NODATA].value == text


@pytest.mark.parametrize(
    "shape, dtype, options",
    [((35, 41), "i2", {}), ((35, 41, 3), "u1", {"tile": (16, 16)}),
     ((3, 35, 41), "f4", {"photometric": "rgb", "planarconfig": "separate"})],
)
def test_a_mask_page_comes_back_as_one(daemon, shape, dtype, options):
    samples, mask = random_samples(shape, dtype), random_samples((35, 41)) > 50
    overview = random_samples((9, 11), dtype)
    upload = files.tiff_of_pages(
        (samples, options), (mask, {"photometric": "mask", "subfiletype": 4}), (overview, {"subfiletype": 1}),
        (mask[::4, ::4], {"photometric": "mask", "subfiletype": 5}))
    for before, after in zip(pages_of(upload), pages_of(passed_through(daemon, upload)), strict=True):
        assert (after.subfiletype, after.photometric) == (before.subfiletype, before.photometric)
        assert after.dtype == before.dtype and np.array_equal(after.asarray(), before.asarray())
    if dtype == "u1":
        as_png = passed_through(daemon, upload, format="png")
        assert np.array_equal(pixels(as_png), np.dstack([samples, 255 * mask]))


def test_a_wrong_bit_in_a_deflate_strip_is_noticed(daemon):
    samples = random_samples((40, 50)) // 32
    upload = tiff(samples, compression="zlib", rowsperstrip=20)
    page, refused = pages_of(upload)[0], 0
    for at in range(page.dataoffsets[0], page.dataoffsets[0] + page.databytecounts[0], 3):
        damaged = with_bytes(upload, at, bytes([upload[at] ^ 1 << at % 8]))
        reply = daemon.post("/v1/denoise", damaged, sigma=0, model="rd")
        refused += reply.status == 422
        assert reply.status == 422 or np.array_equal(tiff_samples(reply.body), samples)
    assert refused > 100


def test_a_padded_last_strip_is_no_damage(daemon):
    samples = random_samples((40, 50))
    upload = files.with_tiff_tags(tiff(samples, compression="zlib", rowsperstrip=20), ImageLength=23)
    assert np.array_equal(pages_of(passed_through(daemon, upload))[0].asarray(), samples[:23])


@pytest.mark.parametrize(
    "mode, compression",
    [("RGB", "jpeg"), ("YCbCr", "jpeg"), ("L", "tiff_adobe_deflate"), ("L", "tiff_lzw"), ("L", "packbits"),
     ("1", "group3"), ("1", "group4")],
)
def test_a_strip_cut_short_is_refused(daemon, mode, compression):
    image = Image.fromarray(random_samples((64, 64, 3))).convert(mode)
    upload = saved(image, "tiff", compression=compression)
    assert largest_difference(pixels(passed_through(daemon, upload), "RGB"), pixels(upload, "RGB")) == 0
    cut = files.with_tiff_tags(upload, StripByteCounts=pages_of(upload)[0].databytecounts[0] // 2)
    assert "truncated" in refusal(daemon, cut, 422)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize("shape", [(9, 11), (9, 11, 3)])
def test_no_predictor_is_added_that_imagej_would_misread(daemon, shape, dtype):
    samples = random_samples(shape, dtype)
    for had_one in False, True:
        page = pages_of(passed_through(daemon, tiff(samples, compression="zlib", predictor=had_one)))[0]
        assert (page.predictor == 2) == (had_one and (dtype == "u1" or len(shape) == 2))
        assert np.array_equal(page.asarray(), samples)
    for upload in saved(ramps(), "png"), saved(ramps(), "tiff", compression="tiff_lzw", tiffinfo={317: 2}):
        assert pages_of(passed_through(daemon, upload, format="tiff"))[0].predictor == 1


@pytest.mark.parametrize("order", ["<", ">"])
def test_imagejs_calibration_and_ranges_follow_the_depth(daemon, order):
    def at_eight_bits(dtype, **notes):
        upload = tiff(random_samples((2, 9, 11), dtype), imagej=True, byteorder=order,
                      metadata={"Info": "notes", "Ranges": (514, 2570, 0, 25700), "min": 514, **notes})
        return tifffile.TiffFile(io.BytesIO(passed_through(daemon, upload, depth=8))).imagej_metadata

    told = at_eight_bits("u2", max=2570, cf=1, c0=-7.5, c1=2, c2=0.001, vunit="HU")
    assert (told["min"], told["max"], told["Ranges"]) == (2, 10, pytest.approx((2, 10, 0, 100)))
    assert [told[name] for name in ("c0", "c1", "c2")] == pytest.approx([-7.5, 2 * 257, 0.001 * 257**2])
    assert (told["vunit"], told["Info"]) == ("HU", "notes")
    assert not {"cf", "c0", "vunit"} & set(at_eight_bits("u2", cf=4, c0=1, c1=2, vunit="OD"))
    told = at_eight_bits("f4")
    assert "min" not in told and told["Ranges"] == (0, 255, 0, 255)


def test_omes_xml_is_read_as_xml(daemon):
    xml = ("<?xml version='1.0'?><!-- note --><o:OME xmlns:o='urn:ome'><o:Image Name='a &amp; b > c'>"
           "<o:Description>secret</o:Description>"
           "<o:Pixels\nType = 'uint16' Unit='\xb5m' DimensionOrder='XYCZT'><o:TiffData/></o:Pixels>"
           "</o:Image></o:OME>")
    upload = tiff(random_samples((9, 11), "u2"), description=xml.encode("latin-1"), metadata=None)
    for metadata in "keep", "strip":
        result = pages_of(passed_through(daemon, upload, depth=8, metadata=metadata))[0].description
        image = ElementTree.fromstring(result).find("{urn:ome}Image")
        assert image.get("Name") == "a & b > c" and ("secret" in result) == (metadata == "keep")
        told = image.find("{urn:ome}Pixels").attrib
        assert told == {"Type": "uint8", "Unit": "µm", "DimensionOrder": "XYCZT"}


def test_a_stack_keeps_its_shape_beside_a_description(daemon):
    samples = random_samples((2, 5, 9, 11))
    upload = tiff(samples, description="day two", photometric="minisblack")
    for metadata in "keep", "strip":
        result = passed_through(daemon, upload, metadata=metadata)
        assert np.array_equal(tiff_samples(result), samples)
        assert (pages_of(result)[0].description == "day two") == (metadata == "keep")
    as_jpeg = passed_through(daemon, tiff(samples[0, 0], description="day two"), format="jpeg")
    assert Image.open(io.BytesIO(as_jpeg)).getexif()[270] == "day two"


def test_an_lsm_stack_keeps_its_axes_and_pixel_size(daemon):
    info = np.zeros(1, tifffile.TIFF.CZ_LSMINFO)
    fields = {"DimensionZ": 3, "DimensionTime": 4, "VoxelSizeX": 2e-7, "VoxelSizeY": 2.5e-7,
              "VoxelSizeZ": 1e-6, "TimeIntervall": 0.5}
    for name, value in fields.items():
        info[name] = value
    samples = random_samples((4, 3, 2, 9, 11), "u2")
    options = {"photometric": "minisblack", "planarconfig": "separate"}
    thumbnail = random_samples((4, 4, 3)), {"subfiletype": 1}
    pages = [page for planes in samples.reshape(-1, 2, 9, 11) for page in ((planes, options), thumbnail)]
    pages[0] = pages[0][0], {**options, "extratags": [(34412, "B", info.nbytes, info.tobytes())]}
    result = tifffile.TiffFile(io.BytesIO(passed_through(daemon, files.tiff_of_pages(*pages))))
    assert result.series[0].axes == "TZSYX" and np.array_equal(result.asarray(), samples)
    told = ElementTree.fromstring(result.ome_metadata).find(".//{*}Pixels")
    names = "PhysicalSizeX", "PhysicalSizeY", "PhysicalSizeZ", "TimeIncrement"
    assert [float(told.get(name)) for name in names] == [0.2, 0.25, 1, 0.5]
