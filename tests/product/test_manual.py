"""Runs the examples in the manual, and follows the manual's links."""

import os
import re
import subprocess
import zipfile

import pytest

from tests.bench.images import decode
from tests.daemon import PROGRAM, ROOT, clean_environment
from tests.product.scenes import is_denoised, mask_file, noisy_file, scene

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    """The shell blocks that call the daemon or the program, in order."""
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    return [block for block in blocks if re.search(r"^(\w+=\$\()?(curl|build/mrfd) ", block, re.MULTILINE)]


@pytest.mark.parametrize("page", ["README.md", "docs/api.md", "docs/jobs.md"])
def test_the_examples_run(start_daemon, tmp_path, page):
    daemon = start_daemon()
    for name in ("photos", "build"):
        (tmp_path / name).mkdir()
    (tmp_path / "build/mrfd").symlink_to(PROGRAM)
    (tmp_path / ".curlrc").write_text("fail-with-body\nsilent\nshow-error\nnoproxy = *\n")
    for name in ("noisy.png", "scan.png", "photos/one.png"):
        (tmp_path / name).write_bytes(noisy_file())
    (tmp_path / "cells.tif").write_bytes(noisy_file("tiff"))
    (tmp_path / "scratches.png").write_bytes(mask_file())
    with zipfile.ZipFile(tmp_path / "pictures.zip", "w") as archive:
        archive.writestr("one.png", noisy_file())

    script = "\n".join(examples(page)).replace("localhost:8080", f"localhost:{daemon.port}")
    environment = clean_environment({"CURL_HOME": os.fspath(tmp_path)})
    subprocess.run(["bash", "-euo", "pipefail", "-c", script], cwd=tmp_path, env=environment, check=True)

    assert is_denoised((tmp_path / "clean.png").read_bytes())
    for name in re.findall(r"-o (\S+)", script):
        assert decode((tmp_path / name).read_bytes()).shape[:2] == scene().shape[:2], name


def test_the_web_back_ends_code_runs(start_daemon, monkeypatch):
    daemon = start_daemon(api_key="secret")
    for name, value in {"DENOISER_URL": daemon.url, "MRFD_API_KEY": daemon.key, "no_proxy": "*"}.items():
        monkeypatch.setenv(name, value)
    code = {}
    exec(
        "".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/web-back-end.md").read_text(), re.DOTALL)),
        code,
    )
    assert is_denoised(code["denoise"](noisy_file()))
    assert is_denoised(code["collect"](code["submit"](noisy_file(), "record-1")))
    with pytest.raises(code["Refused"], match="PNG"):
        code["denoise"](b"no picture")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_links_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"(docs/{page.name})" not in readme] == []
