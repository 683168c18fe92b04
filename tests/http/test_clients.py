"""Forms and headers as different clients write them, and the names of results."""

import email.message
import email.utils
import io
import zipfile

import pytest

from tests.daemon import detail
from tests.http.jobs import QUICK, finished, noisy_png
from tests.http.support import status_from

PICTURE = noisy_png(1, 16)
TYPE = "multipart/form-data; boundary=cut"
IMAGE = 'Content-Disposition: form-data; name="image"; filename="a.png"'


def form(headers=IMAGE, before=b"", after=b"\r\n", padding=b"", content=PICTURE):
    parts = [(b"Content-Disposition: form-data; name=sigma", b"20"), (headers.encode(), content)]
    body = b"".join(
        b"--cut" + padding + b"\r\n" + head + b"\r\n\r\n" + text + b"\r\n" for head, text in parts
    )
    return before + body + b"--cut--" + after


def name_in(reply):
    """As Python's own parser reads it: the last name is the one in full."""
    message = email.message.Message()
    message["Content-Disposition"] = reply.headers["Content-Disposition"]
    return email.utils.collapse_rfc2231_value(message.get_params(header="Content-Disposition")[-1][1])


@pytest.mark.parametrize(
    "content_type, body",
    [
        (TYPE, form("Content-Type: image/png\r\nContent-Disposition: form-data; name=image; filename=a.png")),
        (TYPE, form('content-disposition:form-data;filename="x; name=mask";NAME="image"')),
        (TYPE, form('Content-Disposition: form-data;\r\n\tname="image"\r\nX-Other: a; filename=b')),
        (TYPE + "; charset=UTF-8", form()),
        ('Multipart/Form-Data;charset=UTF-8;Boundary="cut"', form()),
        (TYPE, form(after=b"")),
        (TYPE, form(after=b"\r\n\r\n")),
        (TYPE, form(before=b"a preamble\r\n", after=b"\r\nan epilogue\r\n--cut\r\n", padding=b" \t")),
    ],
    ids=range(8),
)
def test_every_valid_form_is_read(daemon, content_type, body):
    reply = daemon.post("/v1/denoise", body, headers={"Content-Type": content_type}, model="rd").checked()
    assert reply.body == daemon.post("/v1/denoise", PICTURE, **QUICK).body


def test_a_file_comes_through_a_form_exactly_however_it_is_cut_up(daemon):
    content = PICTURE + b"\r\n--cutlet\r\n--cu\r\nx--cut\r\n\r"
    body = form(content=content).split(b"20\r\n", 1)[1]
    pieces = (body[i:][:1] for i in range(len(body)))
    daemon.post("/v1/datasets/drip", pieces, headers={"Content-Type": TYPE}).checked()
    assert daemon.get("/v1/datasets/drip/file", path="a.png").body == content
    assert "b.png" in detail(daemon.get("/v1/datasets/drip/file", path="b.png"), 404)
    assert "path" in detail(daemon.get("/v1/datasets/drip/file"), 400)


@pytest.mark.parametrize(
    "body, words",
    [
        (form("Content-Disposition: form-data; filename=a.png"), "no name"),
        (b"--cut\r\n--cut--", "empty line"),
        (form().replace(b"\r\n", b"\n"), "CRLF"),
        (b"", "cut short"),
        (form("Content-Disposition: form-data; name=model", content=b"\xed\xa0\x80"), "UTF-8"),
    ],
    ids=range(5),
)
def test_a_broken_form_is_explained(daemon, body, words):
    assert words in detail(daemon.post("/v1/denoise", body, headers={"Content-Type": TYPE}), 400)


@pytest.mark.parametrize(
    "preferences, status",
    [(["wait=5", "respond-async"], 202), (["Respond-Async; a=b"], 202), (['x="a, respond-async"'], 200)],
)
def test_any_prefer_header_may_ask_for_a_job(daemon, preferences, status):
    head = "".join(f"Prefer: {preference}\r\n" for preference in preferences)
    peer = daemon.connect()
    peer.sendall(
        f"POST /v1/denoise HTTP/1.0\r\n{head}Content-Length: {len(PICTURE)}\r\n\r\n".encode() + PICTURE
    )
    assert status_from(peer) == status


@pytest.mark.parametrize(
    "given, kept, saved",
    [
        ('filename="IMG 1.PNG"', "IMG 1.PNG", "IMG 1-denoised.tif"),
        (r'filename="C:\shots\cells.ome.tiff"', "cells.ome.tiff", "cells-denoised.ome.tif"),
        (r'filename="../a\"; b=c"', 'a"; b=c', 'a"; b=c-denoised.tif'),
        ("filename=x; filename*=utf-8''%E7%8C%AB%0D%0A.png", "猫__.png", "猫__-denoised.tif"),
        ("filename*=utf-8''%FF.png", "_.png", "_-denoised.tif"),
        (f'filename="{"é" * 200}"', "é" * 127, "é" * 127 + "-denoised.tif"),
    ],
    ids=range(6),
)
def test_a_result_is_named_after_its_upload(daemon, given, kept, saved):
    body = form(f"Content-Disposition: form-data; name=image; {given}")
    options = {"headers": {"Content-Type": TYPE}, "model": "rd", "format": "tiff"}
    assert name_in(daemon.post("/v1/denoise", body, **options).checked()) == saved
    job = daemon.post("/v1/denoise", body, **options, **{"async": "true"}).json()["id"]
    assert finished(daemon, job)["file_name"] == kept
    assert name_in(daemon.get(f"/v1/jobs/{job}/result")) == saved


def test_a_bare_body_is_named_by_its_header_or_not_at_all(daemon):
    headers = {"Content-Disposition": "attachment; filename=cat.png"}
    reply = daemon.post("/v1/denoise", PICTURE, headers=headers, output="residual", **QUICK)
    assert name_in(reply) == "cat-residual.png"
    assert "Content-Disposition" not in daemon.post("/v1/denoise", PICTURE, **QUICK).checked().headers


def zipped(names):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name in names:
            archive.writestr(name, PICTURE)
    return file.getvalue()


def test_archives_in_the_fields_noisy_and_clean_make_pairs(daemon):
    files = [(half, "shots.zip", zipped(["a.png", "day/b.png"])) for half in ("noisy", "clean")]
    assert daemon.post("/v1/datasets/zipped-halves", files=files).checked().json()["pairs"] == 2
    assert "the zip is empty" in detail(daemon.post("/v1/datasets/nothing", zipped([])), 422)
