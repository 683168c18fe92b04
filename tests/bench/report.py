"""Results as Markdown tables, and their places in the manual.

A page marks a place with `<!-- bench:NAME -->` and `<!-- /bench -->`. What lies between is rewritten."""

import math
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from tests.bench.peers import BF16, FLOAT32, INT8, MODULES, NLM, ONNX
from tests.bench.plan import PAPER, SIGMA
from tests.bench.quality import quality_case
from tests.bench.results import Results, Row
from tests.bench.speed import speed_case
from tests.bench.targets import speed_up, targets

ABSENT = "–"


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{1000 * seconds:.{2 if seconds < 0.001 else 1 if seconds < 0.1 else 0}f} ms"


def megabytes(count: float) -> str:
    return f"{count / 1e6:.0f} MB"


COLUMNS: dict[str, tuple[str, Callable[[float], str]]] = {
    "psnr": ("PSNR", "{:.2f} dB".format),
    "worst_psnr": ("lowest", "{:.2f} dB".format),
    "ssim": ("SSIM", "{:.4f}".format),
    "coverage": ("within two deviations", "{:.1%}".format),
    "error_ratio": ("error, top quarter ÷ bottom", "{:.2f}".format),
    "images": ("images", "{:.0f}".format),
    "solve_seconds": ("solve", duration),
    "request_seconds": ("HTTP request", duration),
    "job_seconds": ("as a job", duration),
    "command_seconds": ("command line", duration),
    "peer_seconds": ("OpenCV", duration),
    "slowness": ("request ÷ OpenCV", "{:.2f}".format),
    "seconds": ("time", duration),
    "pixel_rate": ("pixels a second", "{:,.0f}".format),
    "requests_a_second": ("requests a second", "{:,.0f}".format),
    "jobs_a_second": ("jobs a second", "{:,.1f}".format),
    "ready_seconds": ("ready after", duration),
    "resident_bytes": ("idle memory", megabytes),
    "peak_bytes": ("peak memory", megabytes),
}


def cell(value: float, show: Callable[[float], str]) -> str:
    return ABSENT if math.isnan(value) else show(value)


def markdown(header: list[str], lines: Iterable[list[str]], text_columns: int) -> str:
    body = list(lines)
    rule = ["---" if index < text_columns else "--:" for index in range(len(header))]
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, rule, *body]) if body else "Not measured."


def table(rows: list[Row]) -> str:
    names = [name for name in COLUMNS if any(name in row.values for row in rows)]
    lines = (
        [row.case, row.subject, *(cell(row.values.get(name, math.nan), COLUMNS[name][1]) for name in names)]
        for row in rows
    )
    return markdown(["case", "what", *(COLUMNS[name][0] for name in names)], lines, 2)


def by_case(rows: list[Row]) -> list[Row]:
    order = list(dict.fromkeys(row.case for row in rows))
    return sorted(rows, key=lambda row: order.index(row.case))


def side_by_side(rows: list[Row]) -> str:
    """PSNR, with a column for each subject."""
    scores = {(row.case, row.subject): row.values["psnr"] for row in rows}
    cases, subjects = (list(dict.fromkeys(key[part] for key in scores)) for part in (0, 1))
    lines = (
        [case, *(cell(scores.get((case, subject), math.nan), "{:.2f}".format) for subject in subjects)]
        for case in cases
    )
    return markdown(["case", *subjects], lines, 1)


def ranking(rows: list[Row]) -> list[Row]:
    """Each feature at the largest size at which OpenCV ran too, the slowest beside it first."""
    largest = {row.subject: row for row in rows if "peer_seconds" in row.values}
    times = {
        subject: (row.values["request_seconds"], row.values["peer_seconds"])
        for subject, row in largest.items()
    }
    ranked = [
        Row(
            subject,
            largest[subject].case,
            {"request_seconds": ours, "peer_seconds": peer, "slowness": ours / peer},
        )
        for subject, (ours, peer) in times.items()
    ]
    return sorted(ranked, key=lambda row: -row.values["slowness"])


def ratios(results: Results, section: str) -> str:
    rows = by_case(results.rows(section))
    rivals = [peer for peer in (NLM, ONNX, BF16, INT8, FLOAT32) if any(row.subject == peer for row in rows)]

    def both(row: Row, peer: str) -> str:
        found = (
            speed_up(results, section, row.subject, stage, peer, row.case) for stage in ("solve", "request")
        )
        return " / ".join(cell(ratio, "{:.1f}×".format) for ratio in found)

    ours = (row for row in rows if row.subject not in MODULES)
    lines = ([row.case, row.subject, *(both(row, peer) for peer in rivals)] for row in ours)
    return markdown(["case", "model", *rivals], lines, 2)


def quality_and_time(results: Results, subject: str, colour: bool) -> tuple[float, float]:
    """PSNR at the usual sigma, and the solve's time at the papers' size. PyTorch runs ONNX's network."""
    section, scored = (
        ("peer-quality", ONNX if subject == INT8 else subject) if subject in MODULES else ("quality", subject)
    )
    psnr = results.value(section, scored, quality_case("cbsd68" if colour else "bsd68", SIGMA), "psnr")
    return psnr, results.value("speed", subject, speed_case(PAPER, colour), "solve_seconds")


def headline(results: Results) -> str:
    def line(subject: str) -> list[str]:
        pairs = [quality_and_time(results, subject, colour) for colour in (False, True)]
        cells = [
            text for psnr, time in pairs for text in (cell(psnr, COLUMNS["psnr"][1]), cell(time, duration))
        ]
        return [subject if subject in MODULES else f"**mrfd `{subject}`**", *cells]

    return markdown(
        ["", "grey", "time", "colour", "time"], map(line, ["quality", "fast", ONNX, INT8, NLM]), 1
    )


def target_table(results: Results) -> str:
    lines = (
        [
            target.what,
            f"{'≤' if target.is_ceiling else '≥'} {target.form.format(target.goal)}",
            cell(target.measured, target.form.format),
            "not measured" if math.isnan(target.measured) else "met" if target.is_met else "**missed**",
        ]
        for target in targets(results)
    )
    return markdown(["what", "target", "measured", ""], lines, 1)


def blocks(results: Results) -> dict[str, str]:
    machines = ([name, section.machine] for name, section in results.items())
    return {
        "headline": headline(results),
        "quality": table(by_case(results.rows("quality", "peer-quality"))),
        **{
            name: table(by_case(results.rows(name)))
            for name in ("speed", "avx2", "solvers", "service", "training", "jobs", "real", "large")
        },
        **{
            name: table(by_case(results.rows(name)))
            for name in ("uncertainty", "raw", "raw-cost", "frames", "frames-memory")
        },
        "uploads": side_by_side(results.rows("uploads", "peer-uploads")),
        **{f"{name}-ratios": ratios(results, name) for name in ("speed", "avx2")},
        "features": table(results.rows("features")),
        "features-ranking": table(ranking(results.rows("features"))),
        "targets": target_table(results),
        "machines": markdown(["section", "measured on"], machines, 2),
    }


def rewrite(page: Path, results: Results) -> None:
    made = blocks(results)
    place = re.compile(r"(<!-- bench:([\w-]+) -->).*?(<!-- /bench -->)", re.DOTALL)
    text = place.sub(
        lambda found: f"{found[1]}\n{made[found[2]]}\n{found[3]}", page.read_text(encoding="utf-8")
    )
    page.write_text(text, encoding="utf-8")
