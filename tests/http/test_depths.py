"""What a change of depth does to highlights, and to pixels without data."""

import io

import numpy as np
import pytest
import tifffile

from tests.bench.images import add_noise, decode
from tests.pictures import scene, tiff

GDAL_NODATA = 42113
FLOATS = (add_noise(scene(96), 4, 1) / 255).astype("f4")


def test_highlights_beyond_the_nominal_range_are_not_clipped(daemon):
    samples = FLOATS.copy()
    samples[10:20, 10:20], samples[40:50, 40:50] = 4, 8
    reply = daemon.post("/v1/denoise", tiff(samples), format="png").checked()
    values = (decode(reply.body) - float(reply.headers["X-Offset"])) / float(reply.headers["X-Gain"])
    assert [values[15, 15], values[45, 45]] == pytest.approx([4, 8], rel=0.02)
    assert values[60:].mean() == pytest.approx(samples[60:].mean(), rel=0.01)


def test_noise_hot_pixels_and_codes_leave_the_nominal_range_alone(daemon):
    samples = (add_noise(np.minimum(scene(96) * 1.5, 255), 12, 1) / 255).astype("f4")
    samples[5, 5], samples[90:] = 30, -9999
    assert (samples > 1.05).sum() > 100
    reply = daemon.post("/v1/denoise", tiff(samples), format="png").checked()
    assert (float(reply.headers["X-Offset"]), float(reply.headers["X-Gain"])) == (0, 65535)


def with_holes(samples, nodata):
    holes = np.zeros(samples.shape, bool)
    holes[30:40, 50:70] = True
    marked = np.where(holes, nodata, samples).astype(samples.dtype)
    return tiff(marked, extratags=[(GDAL_NODATA, "s", 0, str(nodata))]), holes


def first_page(daemon, file, **parameters):
    reply = daemon.post("/v1/denoise", file, **parameters).checked()
    return tifffile.TiffFile(io.BytesIO(reply.body)).pages[0]


@pytest.mark.parametrize("strength", [0, 1])
@pytest.mark.parametrize(
    "samples, nodata, depth",
    [
        (FLOATS * 3000 + 70000, -9999, "16"),
        (FLOATS * 3000 + 70000, np.nan, "8"),
        ((FLOATS * 300).astype("u2"), 0, "8"),
        ((FLOATS * 60000).astype("u2"), 65535, "8"),
        ((FLOATS * 3000).astype("i2"), -9999, "16"),
        ((FLOATS * 3000).astype("i2"), -9999, "float"),
        ((FLOATS * 127).astype("u1") * 2, 129, "8"),
    ],
)
def test_just_the_pixels_without_data_have_the_tags_value(daemon, samples, nodata, depth, strength):
    file, holes = with_holes(samples, nodata)
    page = first_page(daemon, file, depth=depth, strength=strength)
    assert np.array_equal(page.asarray() == float(page.tags[GDAL_NODATA].value), holes)


def test_no_data_takes_no_part_in_the_stretch(daemon):
    file, holes = with_holes(FLOATS * 3000 + 200000, -9999)
    measured = first_page(daemon, file, depth="8", strength=0).asarray()[~holes]
    assert (measured.min(), measured.max()) == (1, 255)


@pytest.mark.parametrize("output", ["residual", "weights", "noise"])
def test_other_views_name_no_value_as_missing(daemon, output):
    file, _ = with_holes(FLOATS, 0)
    assert GDAL_NODATA not in first_page(daemon, file, output=output).tags
