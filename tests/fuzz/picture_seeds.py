"""Seeds for the fuzz targets of the image formats."""

import io
import struct
import sys
import zlib
from pathlib import Path

import numpy as np
from astropy.io import fits

sys.path.append(str(Path(__file__).resolve().parents[2]))

from tests import image_files as files  # noqa: E402
from tests import raw_files  # noqa: E402
from tests.heif_files import avif, converted, heic  # noqa: E402
from tests.image_files import ramps, random_samples, saved, tiff  # noqa: E402


def small(mode):
    return ramps(mode, 9, 7)


def png():
    plain = [saved(small(mode), "png") for mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I")]
    chunks = {
        b"gAMA": struct.pack(">I", 100000),
        b"cHRM": struct.pack(">8I", 31270, 32900, 30000, 60000, 64000, 33000, 15000, 6000),
        b"tEXt": b"Comment\0words",
        b"zTXt": b"Title\0\0" + zlib.compress(b"words"),
        b"iTXt": b"XML:com.adobe.xmp\0\0\0en\0\0<a tiff:Orientation='6'/>",
        b"eXIf": files.camera_exif(6)[6:],
    }
    described = [files.with_png_chunks(f, *map(files.png_chunk, chunks, chunks.values())) for f in plain]
    return [*plain, *described, saved(small("L"), "png", transparency=30)]


def jpeg():
    plain = [saved(small(mode), "jpeg", progressive=p) for mode in ("L", "RGB", "CMYK") for p in (0, 1)]
    commented = files.with_jpeg_segments(plain[0], files.jpeg_segment(0xFE, b"words"))
    inks = saved(small("CMYK"), "jpeg", icc_profile=files.cmyk_profile(), dpi=(72, 72))
    return [*plain, commented, inks, files.with_second_picture()]


def tiffs():
    compressions = {"1": "group4", "P": "tiff_lzw", "CMYK": "packbits", "YCbCr": "jpeg", "LAB": "raw"}
    layouts = [{"byteorder": ">", "compression": "zlib"}, {"tile": (16, 16), "bigtiff": True}]
    stacks = [{"imagej": True}, {"ome": True}, {"photometric": "miniswhite"}]
    alpha = {"photometric": "rgb", "planarconfig": "separate", "extrasamples": ["assocalpha", "unspecified"]}
    return [
        *(saved(small(mode), "tiff", compression=name) for mode, name in compressions.items()),
        *(tiff(random_samples((5, 6, 3), dtype), photometric="rgb", **layout)
          for dtype in ("u1", "i2", "f2", "f8") for layout in layouts),
        *(tiff(random_samples((2, 2, 5, 6), "u2"), metadata={"axes": "ZCYX"}, **kind) for kind in stacks),
        tiff(random_samples((5, 5, 6)), **alpha),
        tiff(random_samples((6, 6, 3)), photometric="ycbcr", subsampling=(1, 1)),
        tiff(random_samples((5, 6)), imagej=True, colormap=random_samples((3, 256), "u2")),
    ]


def webp():
    return [saved(small(mode), "webp", lossless=exact) for mode in ("RGB", "LA") for exact in (False, True)]


def heif():
    colour, clear = (np.asarray(ramps(mode, 128, 64)) for mode in ("RGB", "RGBA"))
    exif = files.camera_exif(6)[6:]
    return [
        heic(colour),
        heic(clear.astype("u2") * 257, "-b", 10),
        avif(clear, "--irot", 1, "--imir", 0, "--exif", "exif", exif=exif),
        avif(colour, "--grid", "2x1", "--depth", 10, "--cicp", "9/16/9"),
        avif(colour, "--yuv", 400, "--range", "limited", "--cicp", "12/4/6"),
    ]


def raw():
    """No X-Trans: a changed pattern crashes LibRaw, which only a separate process contains."""
    light = random_samples((24, 24, 3)) / 255
    crop = [(50719, "I", 2, (1, 1)), (50720, "I", 2, (20, 20)), (files.ORIENTATION, "H", 1, 6)]
    sensors = [(light, raw_files.RGGB), (light, None), (light[..., 0], None)]
    return [raw_files.dng(raw_files.exposed(*sensor), sensor[1], crop) for sensor in sensors]


def fits_files():
    """Only Rice's tiles: CFITSIO hangs or overruns on the others, which only a separate process contains."""
    scaled = fits.ImageHDU(random_samples((3, 5, 6), "i2"))
    scaled.header.update(BSCALE=0.5, BZERO=3, BLANK=7, ROWORDER="TOP-DOWN", BAYERPAT="RGGB")
    table = fits.BinTableHDU.from_columns([fits.Column("FLUX", "D", array=[1.5])])
    for unit in scaled, table:
        file = io.BytesIO()
        fits.HDUList([fits.PrimaryHDU(random_samples((2, 4, 5), "f4")), unit]).writeto(file)
        yield file.getvalue()
        yield converted(["fpack", "in.fits"], "in.fits.fz", {"in.fits": file.getvalue()})


def write_seeds(format):
    """Into the folder that the command line names."""
    by_pillow = {"png": png, "jpeg": jpeg, "tiff": tiffs, "webp": webp}
    seeds = list({**by_pillow, "heif": heif, "raw": raw, "fits": fits_files}[format]())
    seeds += [files.with_all_metadata(format, orientation=6)] if format in by_pillow else []
    for index, seed in enumerate(seeds):
        Path(sys.argv[1], f"seed-{index}").write_bytes(seed)
