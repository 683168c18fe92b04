"""Small image files of many kinds, made by programs other than mrfd. Tests and fuzz seeds share them."""

import io
import struct
import zlib
from typing import Any

import numpy as np
import numpy.typing as npt
import tifffile
from PIL import Image, ImageCms, PngImagePlugin

Array = npt.NDArray[Any]

ORIENTATION, MAKE, EXIF, GPS, EXPOSURE_TIME = 0x112, 0x10F, 0x8769, 0x8825, 0x829A
XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><title>secret title</title></x:xmpmeta>'
SRGB_PROFILE: bytes = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def random_samples(shape: tuple[int, ...], dtype: str = "u1") -> Array:
    """Over the whole range of an integer type, or of both signs for a float."""
    generator = np.random.default_rng(0)
    if np.dtype(dtype).kind == "f":
        return np.asarray(generator.normal(0, 100, shape), dtype)
    limits = np.iinfo(dtype)
    return np.asarray(generator.integers(limits.min, limits.max, shape, endpoint=True), dtype)


def ramps(mode: str = "RGB", width: int = 48, height: int = 32) -> Any:
    """Smooth, so that lossy formats keep it, and different in every corner."""
    y, x = np.mgrid[0:1:height * 1j, 0:1:width * 1j]
    return Image.fromarray((np.dstack([x, y, x * y]) * 200 + 30).astype("u1")).convert(mode)


def saved(image: Any, format: str, **options: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def tiff(samples: Array, **options: Any) -> bytes:
    file = io.BytesIO()
    tifffile.imwrite(file, samples, **options)
    return file.getvalue()


def tiff_of_pages(*pages: tuple[Array, dict[str, Any]]) -> bytes:
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        for samples, options in pages:
            writer.write(samples, metadata=None, **options)
    return file.getvalue()


def pyramid(samples: Array) -> bytes:
    """A page with a level of half its size in a sub-directory."""
    return tiff_of_pages((samples, {"subifds": 1}), (samples[::2, ::2], {"subfiletype": 1}))


def with_tiff_tags(file: bytes, **values: Any) -> bytes:
    """Overwrites tags of the first page."""
    stream = io.BytesIO(file)
    with tifffile.TiffFile(stream) as opened:
        for name, value in values.items():
            opened.pages[0].tags[name].overwrite(value)
    return stream.getvalue()


def png_chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def with_png_chunks(file: bytes, *chunks: bytes) -> bytes:
    after_header = 33
    return file[:after_header] + b"".join(chunks) + file[after_header:]


def jpeg_segment(marker: int, data: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, marker, len(data) + 2) + data


def with_jpeg_segments(file: bytes, *segments: bytes) -> bytes:
    return file[:2] + b"".join(segments) + file[2:]


def camera_exif(orientation: int) -> bytes:
    exif = Image.Exif()
    exif.update({ORIENTATION: orientation, MAKE: "secret maker"})
    exif.update({EXIF: {EXPOSURE_TIME: 0.125}, GPS: {1: "N", 2: (48.0, 8.0, 15.0)}})
    return bytes(exif.tobytes())


def with_all_metadata(format: str, orientation: int = 1) -> bytes:
    """The ramps with a profile, 300 by 150 pixels an inch, EXIF and XMP."""
    options = {"icc_profile": SRGB_PROFILE, "dpi": (300, 150), "exif": camera_exif(orientation)}
    if format == "png":
        texts = PngImagePlugin.PngInfo()
        texts.add_itxt("XML:com.adobe.xmp", XMP.decode(), zip=True)
        return saved(ramps(), format, pnginfo=texts, **options)
    if format == "jpeg":
        xmp = jpeg_segment(0xE1, b"http://ns.adobe.com/xap/1.0/\0" + XMP)
        return with_jpeg_segments(saved(ramps(), format, quality=98, subsampling=0, **options), xmp)
    exif = Image.Exif()
    exif.load(options.pop("exif"))
    exif.update({EXIF: exif.get_ifd(EXIF), GPS: exif.get_ifd(GPS)})
    if format == "tiff":
        return saved(ramps(), format, tiffinfo={**exif, 700: XMP}, **options)
    exif.update({282: 300.0, 283: 150.0, 296: 2})
    return saved(ramps(), format, lossless=True, xmp=XMP, exif=exif.tobytes(), **options)


def with_second_picture(kind: int = 0) -> bytes:
    """A JPEG whose index lists a second one, of a type of the Multi-Picture Format."""
    first, second = saved(ramps(), "jpeg"), saved(ramps().rotate(180), "jpeg")
    directory = b"II*\0" + struct.pack("<IH HHII HHII I", 8, 2, 0xB001, 4, 1, 2, 0xB002, 7, 32, 38, 0)
    index_start = 10
    size = len(first) + 8 + len(directory) + 32
    entries = struct.pack("<8I", 0x030000, size, 0, 0, kind, len(second), size - index_start, 0)
    return with_jpeg_segments(first, jpeg_segment(0xE2, b"MPF\0" + directory + entries)) + second


def cmyk_profile() -> bytes:
    """Inks that no formula would guess: a table of L, a and b at the 16 corners."""
    ramp = bytes(range(256))
    corners = [(250 - 30 * c - 50 * m - 20 * y - 120 * k, 128 + 30 * (m - c), 128 + 40 * y)
               for c, m, y, k in np.ndindex(2, 2, 2, 2)]
    table = struct.pack(">4sI4B9I", b"mft1", 0, 4, 3, 2, 0, *[65536, 0, 0, 0] * 2, 65536)
    table += ramp * 4 + bytes(value for corner in corners for value in corner) + ramp * 3
    header = struct.pack(">I4xI12s12x4s", 144 + len(table), 0x02100000, b"scnrCMYKLab ", b"acsp")
    return header.ljust(128, b"\0") + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table
