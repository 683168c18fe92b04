"""Measures mrfd beside its peers. docs/benchmarks.md gives the method."""

import argparse
import datetime
import platform
import re
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

from tests.bench import features, frames, jobs, quality, raw, real, report, service, speed, training, uploads
from tests.bench.daemon import DEFAULT_PROGRAM
from tests.bench.plan import CORES, Plan, Size
from tests.bench.plot import plot
from tests.bench.results import Results, Row, Section

ROOT = Path(__file__).resolve().parents[2]
PUBLISHED = ROOT / "docs" / "benchmarks.json"
SECTIONS: dict[str, Callable[[Plan], Iterator[Row]]] = {
    "speed": speed.speed,
    "avx2": speed.speed_with_avx2,
    "service": service.service,
    "quality": quality.our_quality,
    "real": real.real,
    "uploads": uploads.uploads,
    "uncertainty": uploads.uncertainty,
    "raw": raw.raw_quality,
    "raw-cost": raw.raw_cost,
    "frames": frames.frames,
    "frames-memory": frames.frames_memory,
    "large": real.large,
    "features": features.features,
    "training": training.training,
    "jobs": jobs.jobs,
    "solvers": speed.solvers,
    "peer-quality": quality.peer_quality,
    "peer-uploads": uploads.peer_uploads,
}
USUAL = ["speed", "avx2", "service", "quality", "features"]
# Their rows don't depend on the machine's state, so those of several runs may stand side by side.
TIMELESS = ["quality", "real", "uploads", "uncertainty", "raw", "peer-quality", "peer-uploads"]


def size(text: str) -> Size:
    return Size(*map(int, text.split("x")))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m tests.bench", description=__doc__)
    add = parser.add_argument
    add("--sections", nargs="*", choices=SECTIONS, default=USUAL, help=f"by default: {' '.join(USUAL)}")
    add("--models", nargs="+", default=[], help="only these models")
    add("--sizes", nargs="+", type=size, default=[], metavar="WxH", help="in place of each section's sizes")
    add("--images", type=int, help="only the first so many of each test set")
    add("--seconds", type=float, default=0.6, help="how long one timing is repeated")
    add("--data", type=Path, default=ROOT.parent / "shared" / "data", help="holds test/, train/ and foe/")
    add("--peers", type=Path, default=ROOT.parent / "shared" / "peers", help="holds ffdnet-{gray,color}.onnx")
    add("--mrfd", type=Path, default=DEFAULT_PROGRAM, help="the program")
    add("--results", type=Path, default=ROOT / "build" / "bench.json", help="where this run's results go")
    add(
        "--publish",
        action="store_true",
        help="puts the results into docs/benchmarks.json, and rewrites the tables and the plot from that; "
        "with an empty --sections, those of the last run",
    )
    return parser.parse_args()


def machine() -> str:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{CORES} cores of {names[0] if names else platform.machine()}, {datetime.date.today()}"


def run(name: str, plan: Plan, results: Results) -> bool:
    """A section that fails keeps its rows so far, and does not stop the others."""
    start, section = time.monotonic(), Section(machine())
    print(f"\n## {name}\n", flush=True)
    try:
        section.rows.extend(SECTIONS[name](plan))
        return True
    except Exception:
        traceback.print_exc()
        return False
    finally:
        if section.rows:
            results[name] = section
        print(
            f"{report.table(report.by_case(section.rows))}\n\n({time.monotonic() - start:.0f} s)", flush=True
        )


def publish(results: Results) -> None:
    published = Results.load(PUBLISHED)
    for name, section in results.items():
        rows = {(row.subject, row.case): row for row in [*published.rows(name), *section.rows]}
        published[name] = Section(section.machine, list(rows.values())) if name in TIMELESS else section
    published.save(PUBLISHED)
    for page in (ROOT / "README.md", ROOT / "docs" / "benchmarks.md"):
        report.rewrite(page, published)
    (ROOT / "docs" / "quality-and-time.svg").write_text(plot(published), encoding="utf-8")


def main() -> int:
    given = parse_arguments()
    plan = Plan(given.mrfd, given.data, given.peers, given.models, given.sizes, given.images, given.seconds)
    results = Results() if given.sections else Results.load(given.results)
    succeeded = True
    for name in given.sections:
        succeeded &= run(name, plan, results)
        results.save(given.results)
    print(f"\n## targets\n\n{report.target_table(results)}")
    if given.publish:
        publish(results)
    return 0 if succeeded else 1


sys.exit(main())
