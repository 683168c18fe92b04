"""FITS, made and read back by astropy."""

import io
import re

import numpy as np
import pytest
from astropy.io import fits
from PIL import ImageOps

from tests import image_files as files
from tests.bench.images import add_noise, psnr
from tests.heif_files import converted
from tests.http.test_formats import opened, passed_through, refusal, tiff_samples
from tests.image_files import random_samples

SKY = np.fromfunction(lambda y, x: 60 + x + 80 * (np.hypot(x - 40, y - 25) < 15), (64, 64))
TABLE = fits.BinTableHDU.from_columns([fits.Column("FLUX", "D", array=[1.5])])


def written(*units, **options):
    file = io.BytesIO()
    fits.HDUList(list(units)).writeto(file, **options)
    return file.getvalue()


def packed(file, *options):
    """By CFITSIO's own program: astropy 5.2 sometimes crashes as it packs."""
    return converted(["fpack", *options, "in.fits"], "in.fits.fz", {"in.fits": file})


def units_of(file, **options):
    units = fits.open(io.BytesIO(file), lazy_load_hdus=False, **options)
    units.verify("exception")
    return units


def primary(samples, **cards):
    unit = fits.PrimaryHDU(samples)
    unit.header.update(cards)
    return unit


def denoised(daemon, upload, **parameters):
    return daemon.post("/v1/denoise", upload, model="fast", **parameters).checked().body


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "f4", "f8", "i8"])
def test_every_type_comes_back_byte_for_byte(daemon, dtype):
    samples = random_samples((9, 14), "i4" if dtype == "i8" else dtype).astype(dtype)
    upload = written(primary(samples, OBJECT="M 31", HISTORY="flat-fielded"))
    reply = daemon.post("/v1/denoise", upload, sigma=0, model="rd").checked()
    assert reply.headers["Content-Type"] == "image/fits" and reply.body == upload
    assert np.array_equal(tiff_samples(passed_through(daemon, upload, format="tiff")), samples)


@pytest.mark.parametrize("cards", [{}, {"BSCALE": 0.01, "BZERO": 1000.0}, {"BZERO": 32768}])
def test_scaled_integers_are_denoised_around_their_blanks(daemon, cards):
    stored = np.rint(add_noise(SKY, 10, seed=0) * 50).astype("i2")
    stored[20:30, 20:30] = stored[::9, ::7] = -32768
    upload = written(primary(stored, BLANK=-32768, **cards))
    reply = daemon.post("/v1/denoise", upload, model="fast").checked()
    assert float(reply.headers["X-Sigma"]) == pytest.approx(500 * cards.get("BSCALE", 1), rel=0.25)
    assert reply.body[:2880] == upload[:2880]
    result, known = units_of(reply.body, do_not_scale_image_data=True)[0].data, stored != -32768
    assert np.array_equal(result != -32768, known)
    assert psnr(result[known] / 50, SKY[known]) > psnr(stored[known] / 50, SKY[known]) + 4


def test_depth_changes_the_coding(daemon):
    stored = random_samples((9, 14), "i2")
    upload = written(primary(stored, BSCALE=0.5, BZERO=7.0, BLANK=int(stored[0, 0]), OBJECT="M 31"))
    result = units_of(passed_through(daemon, upload, depth="float"))[0]
    assert result.header["BITPIX"] == -32 and result.header["OBJECT"] == "M 31"
    values = np.where(stored == stored[0, 0], np.nan, stored * 0.5 + 7)
    assert np.array_equal(result.data, values, equal_nan=True)


@pytest.mark.filterwarnings("error:.*(Checksum|Datasum)")
def test_pictures_are_denoised_and_all_else_is_kept(daemon):
    noisy = add_noise(SKY, 10, seed=0)
    noisy[5:9, 5:9], noisy[40, 40] = np.nan, np.inf
    cube = np.stack([add_noise(SKY[:40], 10, seed) for seed in range(4)]).reshape(2, 2, 40, 64)
    upload = written(
        primary(None, TELESCOP="Small"),
        fits.ImageHDU(noisy, fits.Header({"CRPIX1": 3.5}), name="SCI"),
        fits.ImageHDU(np.abs(noisy - SKY), name="ERR"),
        fits.ImageHDU(random_samples((64, 64), "i2"), name="DQ"),
        fits.BinTableHDU.from_columns([fits.Column("FLUX", "PD()", array=[[1.5], [2.5, 3.5]])]),
        fits.ImageHDU(noisy[0], name="SPECTRUM"),
        fits.ImageHDU(cube, name="SCI"),
        checksum=True,
    )
    result = denoised(daemon, upload)
    before, after = units_of(upload), units_of(result, checksum=True)
    assert len(result) == len(upload) and after[1].header["CRPIX1"] == 3.5
    for index in 0, 2, 3, 4, 5:
        place = before.fileinfo(index)
        span = slice(place["hdrLoc"], place["datLoc"] + place["datSpan"])
        assert result[span] == upload[span]
    known = np.isfinite(noisy)
    assert np.array_equal(after[1].data[~known], noisy[~known], equal_nan=True)
    assert psnr(after[1].data[known], SKY[known]) > 33 and psnr(after[6].data, SKY[:40]) > 33


@pytest.mark.parametrize("dtype, method", zip(["u2", "i4", "i2", "i2", "f4"], ["-r", "-g", "-h", "-p", "-r"]))
def test_tile_compression_is_kept_without_further_loss(daemon, dtype, method):
    samples = np.stack([add_noise(SKY, 10, seed) for seed in range(2)]).astype(dtype)
    if dtype == "f4":
        samples[0, 3, 4] = np.nan
    units = primary(samples, OBJECT="M 31", EXTNAME="SCI"), fits.ImageHDU(samples[1]), TABLE.copy()
    upload = packed(written(*units), method)
    before, after = units_of(upload), units_of(passed_through(daemon, upload))
    assert [type(unit) for unit in after] == [type(unit) for unit in before]
    assert after["SCI"].header["OBJECT"] == "M 31" and after["SCI"].data.dtype == before["SCI"].data.dtype
    known = ~np.isnan(samples)  # astropy 5.2 overlooks the blanks among fpack's rounded floats
    assert np.array_equal(after[1].data[known], before[1].data[known])
    assert np.isnan(after[1].data[~known]).all()
    assert np.array_equal(after[2].data, before[2].data) and after[3].data["FLUX"] == 1.5


def test_no_stale_memory_reaches_a_compressed_result(daemon, start_daemon):
    upload = packed(written(primary(SKY.astype("i2")), TABLE.copy()), "-C")
    littered = start_daemon(env={"MALLOC_PERTURB_": "77"})
    assert passed_through(littered, upload) == passed_through(daemon, upload)


def test_a_bayer_mosaic_keeps_its_pattern_and_colours(daemon):
    mosaic = SKY * np.tile([[0.4, 1], [1, 0.6]], (32, 32))
    noisy = add_noise(mosaic, 10, seed=0)
    upload = written(primary(np.rint(noisy * 100 + 5000).astype("u2"), BAYERPAT="RGGB", OBSERVER="Someone"))
    result = units_of(denoised(daemon, upload, metadata="strip"))[0]
    assert result.header["BAYERPAT"] == "RGGB" and "OBSERVER" not in result.header
    assert psnr((result.data - 5000.0) / 100, mosaic) > psnr(noisy, mosaic) + 3


@pytest.mark.parametrize("cards, step", [({}, -1), ({"ROWORDER": "TOP-DOWN"}, 1)])
def test_three_planes_are_colour_and_the_first_row_is_at_the_bottom(daemon, cards, step):
    colours = np.asarray(files.ramps())
    result = passed_through(daemon, written(primary(colours.transpose(2, 0, 1), **cards)), format="png")
    assert np.array_equal(ImageOps.exif_transpose(opened(result)), colours[::step])


def test_other_formats_become_fits(daemon):
    stack = random_samples((3, 5, 7), "u2")
    result = passed_through(daemon, files.tiff(stack, photometric="minisblack"), format="fits")
    assert np.array_equal(units_of(result)[0].data, stack)
    assert np.array_equal(tiff_samples(passed_through(daemon, result, format="tiff")), stack)
    turned = files.with_all_metadata("png", orientation=6)
    result = units_of(passed_through(daemon, turned, format="fits"))[0]
    assert result.header["ROWORDER"] == "TOP-DOWN"
    assert np.array_equal(result.data.transpose(1, 2, 0), ImageOps.exif_transpose(opened(turned)))
    assert "alpha" in refusal(daemon, files.saved(files.ramps("RGBA"), "png"), 400, format="fits")


def test_a_page_or_region_keeps_its_place_on_the_sky(daemon):
    cube = random_samples((4, 9, 14), "u2")
    places = {"CRPIX1": 5.5, "CRPIX2": 4.0, "CRPIX3": 1.0, "CRPIX1A": 20.0, "CTYPE3": "WAVE"}
    chips = [fits.ImageHDU(cube + chip, fits.Header({**places, "CHIP": chip})) for chip in (0, 1)]
    upload = written(primary(None, TELESCOP="Small"), *chips)
    first, part = units_of(passed_through(daemon, upload, page=6, region="3,2,8,5"))
    assert first.header["TELESCOP"] == "Small" and part.header["CHIP"] == 1
    assert np.array_equal(part.data, cube[2, 2:7, 3:11] + 1)
    assert [part.header[name] for name in places] == [2.5, 2, -1, 17, "WAVE"]
    for chip, part in enumerate(units_of(passed_through(daemon, upload, region="3,0,8,5"))[1:]):
        assert part.header["CHIP"] == chip and part.header["CRPIX2"] == 0
        assert np.array_equal(part.data, cube[:, 4:, 3:11] + chip)
    mosaic = written(primary(cube[0], BAYERPAT="RGGB", ROWORDER="TOP-DOWN"))
    assert units_of(passed_through(daemon, mosaic, region="1,2,4,4"))[0].header["BAYERPAT"] == "GRBG"


def test_a_last_block_without_its_padding_is_no_damage(daemon):
    upload = written(primary(random_samples((9, 14))))
    assert passed_through(daemon, upload[:2880 + 9 * 14]) == upload
    assert "truncated" in refusal(daemon, upload[:2880 + 9 * 14 - 1], 422)


def test_a_tile_on_which_cfitsio_never_returns_is_refused(daemon):
    upload = packed(written(primary(SKY.astype("i2"))), "-g")
    first_tiles_length = units_of(upload).fileinfo(1)["datLoc"]
    cut = upload[:first_tiles_length] + (20).to_bytes(4, "big") + upload[first_tiles_length + 4:]
    assert "damaged" in refusal(daemon, cut, 422)


def with_card(file, keyword, value):
    return re.sub(f"{keyword:8}= .{{20}}".encode(), f"{keyword:8}= {value:>20}".encode(), file)


def test_what_cannot_be_read_is_named(daemon, start_daemon):
    upload = written(primary(SKY), fits.ImageHDU(SKY))
    for kept in 500, 20000, len(upload) // 2 + 500, len(upload) - 2880:
        assert "truncated" in refusal(daemon, upload[:kept], 422)
    tiled = packed(written(primary(SKY.astype("i2"))))
    for keyword in "ZTILE1", "ZVAL1":
        assert "damaged" in refusal(daemon, with_card(tiled, keyword, 0), 422)
    assert "no image" in refusal(daemon, written(fits.PrimaryHDU(), TABLE.copy()), 415)
    small = start_daemon(max_pixels=5000, max_pages=4)
    assert "max_pixels" in refusal(small, upload, 413)
    assert "max_pages" in refusal(small, written(primary(np.zeros((5, 2, 2)))), 413)


@pytest.mark.filterwarnings("ignore:Invalid keyword")
def test_real_files_keep_their_headers_and_tables(daemon, shared):
    for path in (shared / "data/formats/fits").glob("*.fits"):
        upload = path.read_bytes()
        before, after = (fits.open(io.BytesIO(file)) for file in (upload, passed_through(daemon, upload)))
        assert fits.FITSDiff(before, after).identical
