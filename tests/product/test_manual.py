"""Runs the examples in the manual, and follows the manual's links."""

import os
import re
import subprocess
import zipfile

import numpy as np
import pytest
import tifffile

from tests.bench.images import decode
from tests.daemon import PROGRAM, ROOT, clean_environment
from tests.pictures import rms
from tests.product.scenes import is_denoised, mask_file, noisy_file, scene

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    """The shell blocks that call the daemon or the program, in order."""
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    call = re.compile(r"^(\w+=\$\()?(curl|(build/)?mrfd) ", re.MULTILINE)
    return [block for block in blocks if call.search(block)]


def python_of(page):
    return "".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))


@pytest.mark.parametrize(
    "page",
    ["README.md", *(f"docs/{name}.md" for name in "api jobs models sampling photographs microscopy".split())],
)
def test_the_examples_run(start_daemon, tmp_path, page):
    daemon = start_daemon()
    for name in ("photos", "experiment", "build"):
        (tmp_path / name).mkdir()
    (tmp_path / "build/mrfd").symlink_to(PROGRAM)
    (tmp_path / ".curlrc").write_text("fail-with-body\nsilent\nshow-error\nnoproxy = *\n")
    for name in ("noisy.png", "scan.png", "photos/one.png"):
        (tmp_path / name).write_bytes(noisy_file())
    for name in ("cells.tif", "experiment/one.tif"):
        (tmp_path / name).write_bytes(noisy_file("tiff"))
    (tmp_path / "photo.jpg").write_bytes(noisy_file("jpeg"))
    (tmp_path / "scratches.png").write_bytes(mask_file())
    with zipfile.ZipFile(tmp_path / "pictures.zip", "w") as archive:
        archive.writestr("one.png", noisy_file())

    script = "\n".join(examples(page)).replace("localhost:8080", f"localhost:{daemon.port}")
    environment = clean_environment({"CURL_HOME": os.fspath(tmp_path)})
    environment["PATH"] = f"{tmp_path / 'build'}:{environment['PATH']}"
    subprocess.run(["bash", "-euo", "pipefail", "-c", script], cwd=tmp_path, env=environment, check=True)

    assert is_denoised(next(tmp_path.glob("clean.*")).read_bytes())
    for name in re.findall(r"-o (\S+)", script):
        assert decode((tmp_path / name).read_bytes()).shape[:2] == scene().shape[:2], name


def test_the_web_back_ends_code_runs(start_daemon, monkeypatch):
    daemon = start_daemon(api_key="secret")
    for name, value in {"DENOISER_URL": daemon.url, "MRFD_API_KEY": daemon.key, "no_proxy": "*"}.items():
        monkeypatch.setenv(name, value)
    code = {}
    exec(python_of("docs/web-back-end.md"), code)
    assert is_denoised(code["denoise"](noisy_file()))
    assert is_denoised(code["collect"](code["submit"](noisy_file(), "record-1")))
    with pytest.raises(code["Refused"], match="PNG"):
        code["denoise"](b"no picture")


def test_the_microscopists_code_runs(daemon, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "*")
    truth = np.stack([np.moveaxis(scene(), 2, 0)] * 2)
    noisy = np.random.default_rng(0).poisson(truth).astype(np.uint16)
    tifffile.imwrite("cells.tif", noisy, imagej=True, metadata={"axes": "ZCYX"})
    code = {}
    exec(python_of("docs/microscopy.md").replace("localhost:8080", f"localhost:{daemon.port}"), code)
    assert code["clean"].shape == code["uncertainty"].shape == truth.shape
    assert rms(code["clean"] - truth) < rms(noisy - truth) / 2
    assert 0 < rms(code["uncertainty"]) < rms(noisy - truth)
    with pytest.raises(RuntimeError, match="strength"):
        code["denoise"](noisy[0, 0], strength=-1)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_links_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"(docs/{page.name})" not in readme] == []
