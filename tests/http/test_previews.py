"""No second copy of the pixels survives inpainting, and the rest of the metadata does."""

import base64
import io
import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image, IptcImagePlugin

from tests import image_files as files
from tests.http.test_formats import opened, passed_through
from tests.image_files import jpeg_segment, png_chunk, ramps, saved, tiff

THUMBNAIL = saved(ramps().resize((24, 16)), "jpeg")
BASE64 = base64.encodebytes(THUMBNAIL)
TRACES = [THUMBNAIL[-40:], BASE64.split()[-3], THUMBNAIL[-40:-20].hex().encode()]
MASK = saved(Image.fromarray(np.eye(32, 48, dtype=bool)), "png")


def xmp(content):
    return b"<x:xmpmeta><rdf:RDF><rdf:Description>%s</rdf:Description></rdf:RDF></x:xmpmeta>" % content


ESCAPED = BASE64.replace(b"\n", b"&#xA;")
XMP = xmp(b"<dc:title>kept title</dc:title><xmpGImg:image>%s</xmpGImg:image>" % ESCAPED)


def exif():
    """A maker's name, a maker note with a preview, and a second directory with the thumbnail."""
    size, data_at = len(THUMBNAIL), 98
    main = struct.pack("<H HHII HHII I", 2, files.MAKE, 2, 11, 86, files.EXIF, 4, 1, 38, 56)
    private = struct.pack("<H HHII I", 1, 0x927C, 7, size, data_at, 0)
    second = struct.pack("<H HHII HHII I", 2, 0x201, 4, 1, data_at + size, 0x202, 4, 1, size, 0)
    return b"II*\0\x08\0\0\0" + main + private + second + b"kept maker\0\0" + 2 * THUMBNAIL


def photoshop_resources():
    def resource(number, data):
        return b"8BIM" + struct.pack(">HHI", number, 0, len(data)) + data + b"\0" * (len(data) % 2)

    iptc = b"".join(struct.pack(">BBBH", 0x1C, 2, number, len(data)) + data
                    for number, data in [(202, THUMBNAIL), (120, b"kept caption")])
    return resource(0x40C, bytes(28) + THUMBNAIL) + resource(0x404, iptc) + resource(0x409, THUMBNAIL)


def jpeg_with_previews():
    extension = xmp(b'<GImage:Data rdf:value="%s"/>' % BASE64.replace(b"\n", b""))
    segments = [
        (0xE0, b"JFXX\0\x10" + THUMBNAIL), (0xE1, b"Exif\0\0" + exif()), (0xE1, b"Exif\0\0" + exif()),
        (0xE1, b"http://ns.adobe.com/xap/1.0/\0" + XMP), (0xE2, b"FPXR\0" + THUMBNAIL),
        (0xE1, b"http://ns.adobe.com/xmp/extension/\0" + b"0" * 32 + struct.pack(">II", len(extension), 0)
         + extension),
        (0xEB, b"JP" + THUMBNAIL), (0xED, b"Photoshop 3.0\0" + photoshop_resources()),
        (0xFE, THUMBNAIL), (0xFE, b"kept comment " + BASE64),
    ]
    first = files.with_second_picture()
    return files.with_jpeg_segments(first, *(jpeg_segment(*each) for each in segments)) + THUMBNAIL


def png_with_previews():
    profile = b"\nexif\n 999\n" + exif().hex("\n", 36).encode()
    return files.with_png_chunks(
        saved(ramps(), "png"), png_chunk(b"eXIf", exif()), png_chunk(b"prVw", THUMBNAIL),
        png_chunk(b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + XMP),
        png_chunk(b"zTXt", b"Raw profile type exif\0\0" + zlib.compress(profile)),
        png_chunk(b"tEXt", b"Comment\0kept comment"), png_chunk(b"tEXt", b"Thumb\0" + BASE64))


def tiff_with_previews():
    blobs = {700: XMP, 34377: photoshop_resources(), 37724: THUMBNAIL, 50740: THUMBNAIL, 65000: THUMBNAIL}
    tags = [(number, 7, len(data), data) for number, data in blobs.items()]
    tags += [(files.MAKE, "s", 0, "kept maker"), (33922, "d", 24, tuple(range(24)))]
    small = np.frombuffer(THUMBNAIL[-400:], "u1").reshape(20, 20)
    description = b"kept comment <BinData>%s</BinData>" % BASE64
    first = np.asarray(ramps()), {"extratags": tags, "subifds": 1, "description": description}
    return files.tiff_of_pages(first, (small, {"subfiletype": 1}), (small, {"subfiletype": 1}))


def webp_with_previews():
    return saved(ramps(), "webp", exif=exif(), xmp=XMP)


def inpainted(daemon, upload, **parameters):
    form = [("image", "image", upload), ("mask", "mask", MASK)]
    return daemon.post("/v1/inpaint", files=form, model="rd", **parameters).checked().body


@pytest.mark.parametrize("target", ["png", "jpeg", "tiff", "webp"])
@pytest.mark.parametrize(
    "make", [jpeg_with_previews, png_with_previews, tiff_with_previews, webp_with_previews]
)
def test_inpainting_leaves_no_preview(daemon, make, target):
    assert any(trace in passed_through(daemon, make(), format=target) for trace in TRACES)
    result = inpainted(daemon, make(), format=target)
    assert not any(trace in result for trace in TRACES) and b"Raw profile" not in result
    assert getattr(opened(result), "n_frames", 1) == 1
    assert opened(result).getexif()[files.MAKE] == "kept maker"
    assert b"<dc:title>kept title</dc:title><xmpGImg:image>" in result
    assert b"kept comment" in result or make is webp_with_previews


def test_captions_and_places_outlive_inpainting(daemon):
    result = inpainted(daemon, jpeg_with_previews())
    assert IptcImagePlugin.getiptcinfo(opened(result)) == {(2, 120): b"kept caption"}
    assert result.count(b"\xff\xd8") == 1 and b"MPF\0" not in result
    result = inpainted(daemon, tiff_with_previews())
    assert b"kept caption" in result
    assert len(tifffile.TiffFile(io.BytesIO(result)).pages[0].tags[33922].value) == 24


@pytest.mark.parametrize("subtype", [0, 4])
def test_an_imagej_overlay_goes_if_it_is_a_picture(daemon, subtype):
    roi = b"Iout".ljust(48, b"\0") + struct.pack(">H", subtype) + THUMBNAIL
    upload = tiff(np.asarray(ramps("L")), imagej=True, metadata={"Info": "notes", "Overlays": [roi]})
    assert (roi in inpainted(daemon, upload)) == (subtype == 0)
