"""A burst becomes one picture: by request, as a job and by command."""

import io

import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.bench.images import decode
from tests.daemon import detail, run_mrfd
from tests.http.jobs import finished
from tests.pictures import denoised, png, rms, tiff
from tests.series import decibels, handheld, noisy, restored

CLEAN = handheld(7)
SHOTS = [png(frame) for frame in noisy(CLEAN)]


def merge(daemon, shots, **parameters):
    files = [("image", f"shot{index}.png", shot) for index, shot in enumerate(shots)]
    return daemon.post("/v1/merge", files=files, **parameters)


@pytest.mark.parametrize("parameters, shown", [({}, 3), ({"reference": 0}, 0), ({"reference": 6}, 6)])
def test_the_result_shows_the_reference(daemon, parameters, shown):
    reply = merge(daemon, SHOTS, **parameters).checked()
    assert decibels(decode(reply.body), denoised(daemon, SHOTS[shown]), CLEAN[shown]) > 2
    assert f'filename="shot{shown}-merged.png"' in reply.headers["Content-Disposition"]


def test_a_stack_gives_what_its_pages_give_as_files(daemon):
    stack = tiff(np.array([decode(shot) for shot in SHOTS], np.uint8), imagej=True, metadata={"axes": "TYXS"})
    for parameters in ({}, {"reference": 1, "frames": 3}):
        result = restored(daemon, stack, "/v1/merge", **parameters)
        assert result.shape == CLEAN[0].shape
        assert rms(result - decode(merge(daemon, SHOTS, **parameters).checked().body).astype(float)) < 0.1


def test_it_keeps_the_references_metadata_alone(daemon):
    def shot(index):
        exif, file = Image.Exif(), io.BytesIO()
        exif.update({0x0112: 6, 0x010E: f"shot {index}"})
        Image.open(io.BytesIO(SHOTS[index])).save(file, "jpeg", quality=95, exif=exif)
        return file.getvalue()

    exif = Image.open(io.BytesIO(merge(daemon, map(shot, range(3)), reference=2).checked().body)).getexif()
    assert (exif[0x0112], exif[0x010E]) == (6, "shot 2")


def test_a_region_and_a_preview_are_of_the_merge(daemon):
    whole = decode(merge(daemon, SHOTS).checked().body)
    part = decode(merge(daemon, SHOTS, region="20,30,40,50").checked().body)
    assert np.abs(part - whole[30:80, 20:60].astype(float)).max() <= 1
    assert rms(decode(merge(daemon, SHOTS, preview="true").checked().body) - whole.astype(float)) < 1


def test_a_job_gives_the_same(daemon):
    shots = SHOTS + SHOTS[:5]
    job = merge(daemon, shots, reference=10, **{"async": "true"}).json()["id"]
    assert finished(daemon, job)["kind"] == "merge"
    reply = daemon.get(f"/v1/jobs/{job}/result").checked()
    assert reply.body == merge(daemon, shots, reference=10).checked().body
    assert "shot10-merged.png" in reply.headers["Content-Disposition"]
    assert job in [entry["id"] for entry in daemon.get("/v1/jobs", kind="merge").json()["jobs"]]


def test_refusals_name_their_cause(daemon, start_daemon):
    two_channels = tiff(noisy(np.zeros((3, 2, 32, 32))), imagej=True, metadata={"axes": "TCYX"})
    for shots, parameters, status, words in [
        ([png(CLEAN[0, :50]), *SHOTS], {}, 422, "frame 0, counted from 0: it is 96x50"),
        ([*SHOTS, png(CLEAN[0, ..., 0])], {}, 422, "its colours or its depth differ"),
        ([*SHOTS, b"no picture"], {}, 415, "frame 7"),
        ([*SHOTS, SHOTS[0][:2000]], {}, 422, "frame 7"),
        ([two_channels] * 2, {}, 422, "it is a stack"),
        ([two_channels], {}, 422, "several channels"),
        ([two_channels], {"reference": 6}, 400, "the last is 5"),
        (SHOTS, {"reference": 7}, 400, "the last is 6"),
        (SHOTS, {"page": 0}, 400, "with reference"),
        (SHOTS[:1] * 65, {}, 413, "up to 64"),
    ]:
        assert words in detail(merge(daemon, shots, **parameters), status)
    assert "for a merge" in detail(daemon.post("/v1/denoise", SHOTS[0], reference=0), 400)
    assert "max_pixels" in detail(merge(start_daemon(max_pixels=60000), SHOTS), 413)
    assert tifffile.imread(io.BytesIO(merge(daemon, [two_channels], reference=1).checked().body)).ndim == 2


def test_the_command(daemon, tmp_path):
    paths, out = [tmp_path / f"{index}.png" for index in range(7)], tmp_path / "merged.png"
    for path, shot in zip(paths, SHOTS):
        path.write_bytes(shot)
    assert run_mrfd("merge", *paths, "--out", out, "--reference", 2).returncode == 0
    assert out.read_bytes() == merge(daemon, SHOTS, reference=2).checked().body
    assert "--overwrite" in run_mrfd("merge", *paths, "--out", out).stderr
    assert run_mrfd("merge", *paths, "--out", out, "--overwrite").returncode == 0
    for taken in (paths[0], paths[3]):
        assert "replace the input" in run_mrfd("merge", *paths, "--out", taken, "--overwrite").stderr
    assert [path.read_bytes() for path in paths] == SHOTS
    assert "--out" in run_mrfd("merge", *paths).stderr
