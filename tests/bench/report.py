"""Results as Markdown tables, and their places in the manual.

A page marks a place with `<!-- bench:NAME -->` and `<!-- /bench -->`. What lies between is rewritten."""

import math
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from tests.bench import real
from tests.bench.peers import INT8, MODULES, NLM, ONNX
from tests.bench.plan import PAPER, SCREEN, SIGMA
from tests.bench.quality import quality_case
from tests.bench.results import Results, Row
from tests.bench.speed import speed_case
from tests.bench.targets import targets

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
    "coverage": ("within two deviations", "{:.1%}".format),
    "error_ratio": ("error, top quarter ÷ bottom", "{:.2f}".format),
    "images": ("images", "{:.0f}".format),
    "solve_seconds": ("solve", duration),
    "request_seconds": ("HTTP request", duration),
    "job_seconds": ("as a job", duration),
    "command_seconds": ("command line", duration),
    "peer_seconds": ("OpenCV", duration),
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


def grid(rows: list[Row], figure: Callable[[Row], str]) -> str:
    """One figure of each row, with a line for each case and a column for each subject."""
    figures = {(row.case, row.subject): figure(row) for row in rows}
    cases, subjects = (list(dict.fromkeys(key[part] for key in figures)) for part in (0, 1))
    lines = ([case, *(figures.get((case, subject), ABSENT) for subject in subjects)] for case in cases)
    return markdown(["", *subjects], lines, 1)


def transposed(rows: list[Row]) -> list[Row]:
    return [Row(row.case, row.subject, row.values) for row in rows]


def decibels(row: Row) -> str:
    return f"{row.values['psnr']:.2f}"


def waiting_time(row: Row) -> str:
    """A peer has no request."""
    return duration(row.values.get("request_seconds") or row.values["solve_seconds"])


def real_table(results: Results) -> str:
    columns = [(real.AUTOMATIC, "psnr"), (real.AUTOMATIC, "worst_psnr"), (real.FAST, "psnr")]
    lines = (
        [case, *(cell(results.value("real", who, case, name), "{:.2f}".format) for who, name in columns)]
        for case in (*real.REAL_SETS, real.CLIPPED_CASE, real.CLEAN_CASE)
    )
    return markdown(["", "`quality`", "its worst picture", "`fast`"], lines, 1)


def large_table(results: Results) -> str:
    lines = (
        [
            row.case,
            "`quality`" if row.subject == real.AUTOMATIC else row.subject,
            duration(row.values.get("request_seconds") or row.values["command_seconds"]),
            megabytes(row.values["peak_bytes"]),
        ]
        for row in results.rows("large", "raw-cost", "frames-memory")
    )
    return markdown(["", "model", "time", "peak memory"], lines, 2)


def service_table(results: Results) -> str:
    lines = (
        [f"{row.subject}, {row.case}: {COLUMNS[name][0]}", COLUMNS[name][1](value)]
        for row in results.rows("service")
        for name, value in row.values.items()
    )
    return markdown(["", "measured"], lines, 1)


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
    sizes = [speed_case(size, colour) for size in (PAPER, SCREEN) for colour in (False, True)]
    return {
        "headline": headline(results),
        "machine": f"Times are from {results['speed'].machine}." if "speed" in results else "",
        "quality": grid(transposed(results.rows("quality", "peer-quality")), decibels),
        "real": real_table(results),
        "uploads": grid(results.rows("uploads", "peer-uploads"), decibels),
        "raw": grid(results.rows("raw"), decibels),
        "frames": grid(results.rows("frames"), decibels),
        "uncertainty": table(results.rows("uncertainty")),
        "speed": grid(transposed([row for row in results.rows("speed") if row.case in sizes]), waiting_time),
        "large": large_table(results),
        "service": service_table(results),
    }


def rewrite(page: Path, results: Results) -> None:
    made = blocks(results)
    place = re.compile(r"(<!-- bench:([\w-]+) -->).*?(<!-- /bench -->)", re.DOTALL)
    text = place.sub(
        lambda found: f"{found[1]}\n{made[found[2]]}\n{found[3]}", page.read_text(encoding="utf-8")
    )
    page.write_text(text, encoding="utf-8")
