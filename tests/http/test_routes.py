"""The ways to send a picture, and the routes that read models."""

import numpy as np
import pytest

from tests.bench.daemon import multipart
from tests.bench.images import decode, encode, psnr
from tests.daemon import detail
from tests.http.jobs import noisy_png
from tests.pictures import scene

QUICK = {"model": "rd", "sigma": 20}


def form(fields, boundary="cut"):
    """Parts without file names, as curl -F name=value sends them."""
    parts = [
        f'--{boundary}\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n'.encode() + value + b"\r\n"
        for name, value in fields
    ]
    headers = {"Content-Type": f'Multipart/Form-Data; boundary="{boundary}"'}
    return {"body": b"".join(parts) + f"--{boundary}--\r\n".encode(), "headers": headers}


def test_a_picture_comes_back_cleaner_with_its_headers(daemon):
    pixels = daemon.metric("mrfd_pixels_total")
    reply = daemon.post("/v1/denoise", noisy_png(), **QUICK).checked()
    assert psnr(decode(reply.body), scene(48)) > psnr(decode(noisy_png()), scene(48)) + 6
    assert reply.headers["Content-Type"] == "image/png"
    assert (reply.headers["X-Model"], reply.headers["X-Method"]) == ("rd", "map")
    assert float(reply.headers["X-Sigma"]) == 20
    assert all(reply.stage_seconds(stage) >= 0 for stage in ("queue", "decode", "solve", "encode"))
    assert daemon.metric("mrfd_pixels_total") == pixels + 48 * 48


def test_every_way_of_sending_gives_the_same_bytes(daemon):
    picture = noisy_png(side=200)
    pieces = [picture[start:start + 999] for start in range(0, len(picture), 999)]
    as_curl_labels_it = {"Content-Type": "application/x-www-form-urlencoded"}
    replies = [
        daemon.post("/v1/denoise", picture, headers=as_curl_labels_it, **QUICK),
        daemon.post("/v1/denoise", iter(pieces), **QUICK),
        daemon.post("/v1/denoise", files=[("image", "été.png", picture)], **QUICK),
        daemon.post("/v1/denoise", **form([("model", b"rd"), ("image", picture), ("sigma", b"20")])),
    ]
    assert len({reply.checked().body for reply in replies}) == 1


def test_a_form_may_arrive_in_any_pieces(daemon):
    picture = noisy_png(side=12)
    sent = form([("model", b"rd"), ("image", picture), ("sigma", b"20")])
    whole = daemon.post("/v1/denoise", picture, **QUICK).checked().body
    for size in (1, 2, 7, 50):
        pieces = (sent["body"][start:start + size] for start in range(0, len(sent["body"]), size))
        assert daemon.post("/v1/denoise", pieces, headers=sent["headers"]).checked().body == whole


@pytest.mark.parametrize(
    "query, fields, named",
    [
        ("?sgima=2", [("image", b"x")], "sgima"),
        ("?sigma=-1", [("image", b"x")], "sigma"),
        ("?sigma=2%00x", [("image", b"x")], "sigma"),
        ("?sigma", [("image", b"x")], "sigma"),
        ("?model=%ff", [("image", b"x")], "UTF-8"),
        ("?model=unheard", [("image", b"x")], "foe-5x5"),
        ("?sigma=2", [("sigma", b"3"), ("image", b"x")], "twice"),
        ("", [("image", b"x"), ("image", b"y")], "twice"),
        ("", [("sigma", b"3")], "no picture"),
        ("", [("file", b"x" * 5000)], "'image'"),
    ],
)
def test_a_wrong_request_is_explained(daemon, query, fields, named):
    assert named in detail(daemon.post("/v1/denoise" + query, **form(fields)), 400)


def test_a_broken_form_is_refused(daemon):
    body, headers = multipart([("image", "a.png", noisy_png())])
    assert "cut short" in detail(daemon.post("/v1/denoise", body[:-60], headers=headers), 400)
    headers = {"Content-Type": "multipart/form-data"}
    assert "boundary" in detail(daemon.post("/v1/denoise", body, headers=headers), 400)
    assert "no picture" in detail(daemon.post("/v1/denoise", b""), 400)


def test_noise_is_measured_and_a_mask_is_filled(daemon):
    assert daemon.post("/v1/noise", noisy_png(side=128)).checked().json()["sigma"] == pytest.approx(
        20, rel=0.15
    )
    mask = np.zeros((48, 48))
    mask[10:12] = 255
    files = [("image", "a.png", encode(np.maximum(scene(48), mask))), ("mask", "m.png", encode(mask))]
    assert psnr(decode(daemon.post("/v1/inpaint", files=files, model="rd").checked().body), scene(48)) > 35


def test_a_synchronous_request_writes_nothing(start_daemon):
    daemon = start_daemon()

    def files():
        return {path: path.stat().st_mtime_ns for path in daemon.data_dir.rglob("*")}

    before = files()
    daemon.post("/v1/denoise", noisy_png(), **QUICK).checked()
    assert files() == before


def test_exact_solves_share_their_analysis(daemon):
    daemon.post("/v1/denoise", noisy_png(side=17), solver="cholesky", **QUICK).checked()
    hits = daemon.metric("mrfd_structure_cache_hits_total")
    daemon.post("/v1/denoise", noisy_png(side=17, seed=1), solver="cholesky", **QUICK).checked()
    assert daemon.metric("mrfd_structure_cache_hits_total") > hits


def test_models_are_listed_and_shown(daemon):
    listed = {model["name"]: model for model in daemon.get("/v1/models").json()["models"]}
    assert listed["rd"]["kind"] == daemon.get("/v1/models/rd").json()["kind"] == "rd"
    assert decode(daemon.get("/v1/models/rd/picture").checked().body).ndim == 3
    for suffix in ("", "/picture", "/sample"):
        assert "foe-5x5" in detail(daemon.get(f"/v1/models/unheard{suffix}"), 404)


def test_a_prior_sample_follows_its_size_and_seed(daemon):
    path = "/v1/models/rd/sample"
    first, again, other = (
        daemon.get(path, width=20, height=12, seed=seed).checked().body for seed in (1, 1, 2)
    )
    assert first == again != other and decode(first).shape == (12, 20)
    assert "width" in detail(daemon.get(path, width=10**6), 400)
