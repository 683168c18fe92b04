"""The benchmark, on tiny settings."""

import subprocess
import sys

import pytest

from tests.bench.results import Results, Row, Section
from tests.daemon import PROGRAM, ROOT

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def peers():
    for module in ("cv2", "skimage"):
        pytest.importorskip(module, reason="`make bench` installs the benchmark's libraries")


def test_a_run_saves_our_times_beside_a_peers(tmp_path):
    options = "--sections speed --models fast --sizes 32x24 --seconds 0".split()
    command = [
        sys.executable,
        "-m",
        "tests.bench",
        *options,
        "--mrfd",
        PROGRAM,
        "--results",
        tmp_path / "r.json",
    ]
    subprocess.run(command, cwd=ROOT, check=True)
    results = Results.load(tmp_path / "r.json")
    ours = [
        results.value("speed", "fast", "32×24 grey", f"{stage}_seconds") for stage in ("solve", "request")
    ]
    assert 0 < ours[0] < ours[1]
    assert results.value("speed", "OpenCV non-local means", "32×24 colour", "solve_seconds") > 0


def test_publishing_keeps_the_prose_and_targets_are_marked(tmp_path):
    from tests.bench.report import rewrite, target_table

    rows = [Row("rd", "bsd68, σ 15", {"psnr": 30.6}), Row("fast", "bsd68, σ 25", {"psnr": 28.89})]
    results = Results(quality=Section("a machine", rows))
    page = tmp_path / "page.md"
    page.write_text("Before.\n<!-- bench:quality -->\nstale\n<!-- /bench -->\nAfter.\n")
    rewrite(page, results)
    lines = page.read_text().splitlines()
    assert (lines[0], lines[-1]) == ("Before.", "After.") and "stale" not in lines
    assert lines[4:6] == ["| rd | 30.60 | – |", "| fast | – | 28.89 |"]
    lines = target_table(results).splitlines()
    assert "| `rd`, bsd68, σ 15 | ≥ 30.55 dB | 30.60 dB | met |" in lines
    assert "| `fast`, bsd68, σ 25 | ≥ 28.90 dB | 28.89 dB | **missed** |" in lines
    assert "| idle memory | ≤ 50 MB | – | not measured |" in lines
