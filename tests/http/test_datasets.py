"""Datasets, from uploads as people make them."""

import gzip
import io
import tarfile
import zipfile

import pytest

from tests.bench.images import encode
from tests.daemon import detail, wait_until
from tests.http.jobs import TWO_KEYS, noisy_png, upload_scenes
from tests.pictures import scene

A, B, C = (encode(scene(48, seed=seed)) for seed in range(3))


def zipped(files, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def tarred(files, compression="", **options):
    """A content that is text makes a link to it."""
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode=f"w:{compression}", **options) as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            if name.endswith("/") or isinstance(content, str):
                entry.type, entry.linkname = (tarfile.SYMTYPE, content) if content else (tarfile.DIRTYPE, "")
            else:
                entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content) if entry.size else None)
    return file.getvalue()


def names(entries):
    return sorted(entry["name"] for entry in entries)


def reasons(notes):
    return {note["name"]: note["reason"] for note in notes}


@pytest.mark.parametrize("kind", ["zip", "tar", "tar.gz", "tar.bz2", "tar.xz"])
def test_an_archive_gives_its_pictures_and_says_what_it_skipped(daemon, kind):
    pictures = {
        "set/a.png": A,
        "set/deep/zelle-ü細.PNG": B,
        "set/no-extension": encode(scene(48, seed=2), "jpeg"),
    }
    junk = {"__MACOSX/set/._a.png": b"\0\5\26\7", "set/Thumbs.db": b"x", "set/.cache/a.png": A}
    junk |= {"set/notes.txt": b"hello" * 2000, "set/cut.png": A[:-40], "set/empty.png": b""}
    files = {"set/": b"", **junk, **pictures}
    body = zipped(files) if kind == "zip" else tarred(files, kind[4:])
    reply = daemon.post(f"/v1/datasets/people-{kind}", body)
    assert reply.status == 201, reply.body
    dataset = reply.json()
    assert (dataset["kind"], dataset["images"], dataset["added"]) == ("clean", 3, 3)
    assert names(dataset["files"]) == sorted(pictures) and names(dataset["skipped"]) == sorted(junk)
    assert all(reasons(dataset["skipped"]).values())


def test_names_are_only_labels(start_daemon, store, tmp_path):
    daemon = start_daemon(data_dir=tmp_path / "data", **store)
    files = {"../outside.png": A, f"{tmp_path}/absolute.png": B, "old\\caf\xe9.png": C, "link.png": "a.png"}
    files["x" * 700 + ".png"] = A
    reply = daemon.post("/v1/datasets/labels", tarred(files, format=tarfile.GNU_FORMAT, encoding="latin-1"))
    dataset = reply.checked().json()
    assert names(dataset["files"]) == sorted(
        ["outside.png", f"{tmp_path}/absolute.png"[1:], "old/caf%E9.png"]
    )
    assert "link" in reasons(dataset["skipped"])["link.png"] and dataset["skipped_count"] == 2
    assert not list(tmp_path.rglob("*.png"))


def test_uploads_add_up_and_lose_nothing(start_daemon, store):
    daemon = start_daemon(**store)
    daemon.post("/v1/datasets/sum", files=[("image", "a.png", A), ("image", "a.png", B)]).checked()
    again = daemon.post("/v1/datasets/sum", files=[("image", "a.png", B), ("image", "a.png", A)])
    assert (again.status, again.json()["added"], again.json()["skipped_count"]) == (200, 0, 2)
    daemon.post("/v1/datasets/sum", C).checked()
    daemon.kill()
    daemon.start()
    size = len(A + B + C)
    assert daemon.get("/v1/datasets").json() == {"datasets": [{"name": "sum", "files": 3, "bytes": size}]}
    assert daemon.get("/v1/datasets/sum").json()["images"] == 3
    assert daemon.request("DELETE", "/v1/datasets/sum").status == 204
    detail(daemon.get("/v1/datasets/sum"), 404)
    detail(daemon.request("DELETE", "/v1/datasets/sum"), 404)


def test_pairs_are_matched_by_name_across_uploads_and_formats(daemon):
    files = {"cam/Noisy/a.jpg": encode(scene(48, seed=0), "jpeg"), "cam/clean/a.png": A, "preview.png": C}
    files |= {"cam/noisy/small.png": noisy_png(1, 20), "cam/clean/small.png": B, "noisy/b.png": noisy_png(1)}
    dataset = daemon.post("/v1/datasets/pairs", zipped(files)).checked().json()
    unused = reasons(dataset["unused"])
    assert (dataset["kind"], dataset["pairs"], len(unused)) == ("pairs", 1, 4)
    assert "size" in unused["cam/noisy/small.png"] and "same name" in unused["noisy/b.png"]
    assert daemon.post("/v1/datasets/pairs", files=[("clean", "b.png", B)]).json()["pairs"] == 2
    clash = daemon.post("/v1/datasets/pairs", files=[("clean", "b.png", C)])
    assert "another picture of this name" in detail(clash, 422)


def test_one_damaged_entry_is_skipped(daemon):
    body = zipped({"a.png": A, "b.png": B + b"trailer"}, zipfile.ZIP_STORED).replace(b"trailer", b"TRAILER")
    dataset = daemon.post("/v1/datasets/checksum", body).checked().json()
    assert names(dataset["files"]) == ["a.png"] and "CRC" in reasons(dataset["skipped"])["b.png"]


def test_a_refused_upload_adds_nothing(start_daemon):
    daemon = start_daemon(max_archive_entries=30, max_unpacked_bytes="200K")
    whole = {f"{seed}.png": noisy_png(seed, 80) for seed in range(25)}
    for body, status, words in [
        (zipped(whole)[:-200], 422, "cut short"),
        (tarred(whole)[:100000], 422, "cut short"),
        (tarred(whole, "gz")[:100000], 422, "cut short"),
        (gzip.compress(tarred(whole, "gz")), 422, "more than once"),
        (zipped({"a.png": A, **{str(number): b"" for number in range(30)}}), 413, "max_archive_entries"),
        (zipped({"a.png": A, "zeros": bytes(300000)}), 413, "max_unpacked_bytes"),
        (tarred({"a.png": A, "zeros": bytes(300000)}, "gz"), 413, "max_unpacked_bytes"),
        (zipped({"notes.txt": b"hello"}), 422, "notes.txt"),
        (b"just some text", 422, "no usable picture"),
        (b"", 400, "nothing to add"),
    ]:
        assert words in detail(daemon.post("/v1/datasets/refused", body), status)
    assert "name" in detail(daemon.post("/v1/datasets/Upper", A), 400)
    assert daemon.get("/v1/datasets").json() == {"datasets": []}
    upload_scenes(daemon, count=1)
    daemon.stop()
    daemon.start()  # which counts afresh
    wait_until(lambda: daemon.metric("mrfd_stored_bytes") == len(A))


def test_a_key_sees_only_its_own_datasets(start_daemon):
    daemon = start_daemon(api_keys=[*TWO_KEYS, {"name": "cy", "key": "cy-key", "can_train": True}])
    upload_scenes(daemon, key="ann-key")
    detail(daemon.get("/v1/datasets/scenes", key="cy-key"), 404)
    detail(daemon.request("DELETE", "/v1/datasets/scenes", key="cy-key"), 404)
    recipe = {"name": "mine", "kind": "rd", "dataset": "scenes"}
    assert "scenes" in detail(daemon.post("/v1/trainings", document=recipe, key="cy-key"), 404)
    assert upload_scenes(daemon, count=1, key="cy-key")["images"] == 1
    assert daemon.get("/v1/datasets/scenes", key="ann-key").json()["images"] == 4
    for method, path in (
        ("POST", "/v1/trainings"),
        ("PUT", "/v1/models/mine"),
        ("DELETE", "/v1/models/mine"),
    ):
        detail(daemon.request(method, path, b"{}", key="bob-key"), 403)
