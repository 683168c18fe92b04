"""The project's targets, each with the way to work it out from a run's results."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

from tests.bench import frames, raw, real, uploads
from tests.bench.jobs import LATENCY_CASE, SCALING_CASE, STRIPES_CASE, TINY_CASE
from tests.bench.kinds import KINDS
from tests.bench.peers import INT8, NLM, ONNX
from tests.bench.plan import CAMERA, PAPER, THUMBNAIL, Size
from tests.bench.quality import IMPORTED, quality_case
from tests.bench.results import Results
from tests.bench.service import LAUNCH_CASE
from tests.bench.speed import SOLVER_CASE, speed_case
from tests.bench.training import PAPER_CASE

PSNR_GOALS = {
    ("quality", "bsd68"): {15: 31.65, 25: 29.20, 50: 26.30},
    ("quality", "cbsd68"): {15: 34.05, 25: 31.35, 50: 28.10},
    ("fast", "bsd68"): {25: 28.9},
    ("fast", "cbsd68"): {25: 31.0},
    ("rd", "bsd68"): {15: 30.55},
    ("foe-5x5", "bsd68"): {15: 30.9, 25: 28.4},
    (IMPORTED, "bsd68"): {25: 27.3},
}
SPEED_GOALS = [
    ("quality", "solve", ONNX, 4),
    ("quality", "request", INT8, 4),
    ("quality", "request", ONNX, 3),
    ("fast", "request", NLM, 10),
    ("rd", "request", NLM, 3),
]


class Target(NamedTuple):
    what: str
    measured: float  # NaN if it was not
    goal: float
    form: str  # how to print both
    is_ceiling: bool = False

    @property
    def is_met(self) -> bool:
        return self.measured <= self.goal if self.is_ceiling else self.measured >= self.goal


def speed_up(results: Results, section: str, model: str, stage: str, peer: str, case: str) -> float:
    ours = results.value(section, model, case, f"{stage}_seconds")
    return results.value(section, peer, case, "solve_seconds") / ours


def model_targets(results: Results) -> Iterator[Target]:
    for (model, image_set), goals in PSNR_GOALS.items():
        for sigma, goal in goals.items():
            case = quality_case(image_set, sigma)
            yield Target(
                f"`{model}`, {case}", results.value("quality", model, case, "psnr"), goal, "{:.2f} dB"
            )
    for model, stage, peer, goal in SPEED_GOALS:
        for case in (speed_case(PAPER, False), speed_case(PAPER, True)):
            ratio = speed_up(results, "speed", model, stage, peer, case)
            yield Target(f"`{model}`, {stage}, {case}, against {peer}", ratio, goal, "{:.1f}×")


def solver_targets(results: Results) -> Iterator[Target]:
    def both(name: str) -> list[float]:
        subjects = (f"foe-5x5, solver={solver}" for solver in ("auto", "cholesky"))
        return [results.value("solvers", subject, SOLVER_CASE, name) for subject in subjects]

    (quick, slow), (quick_psnr, exact_psnr) = both("solve_seconds"), both("psnr")
    yield Target("`foe-5x5`, solve, against `solver=cholesky`", slow / quick, 100, "{:.0f}×")
    yield Target(
        "`foe-5x5`, PSNR, from `solver=cholesky`", abs(quick_psnr - exact_psnr), 0.05, "{:.3f} dB", True
    )


def service_targets(results: Results) -> Iterator[Target]:
    value = functools.partial(results.value, "service")
    yield Target(
        "launch to ready", 1000 * value("mrfd serve", LAUNCH_CASE, "ready_seconds"), 100, "{:.0f} ms", True
    )
    yield Target(
        "idle memory", value("mrfd serve", LAUNCH_CASE, "resident_bytes") / 1e6, 50, "{:.0f} MB", True
    )
    for colour in (False, True):
        case = f"{speed_case(THUMBNAIL, colour)} PNG"
        yield Target(f"`fast`, {case}", value("fast", case, "requests_a_second"), 2000, "{:,.0f} a second")
    ours, theirs = (value(subject, f"{CAMERA} JPEG", "request_seconds") for subject in ("fast", NLM))
    yield Target(
        f"`fast`, {CAMERA} JPEG, against OpenCV reading, denoising, writing", theirs / ours, 20, "{:.1f}×"
    )


def real_targets(results: Results) -> Iterator[Target]:
    automatic = functools.partial(results.value, "real", real.AUTOMATIC)
    goals: dict[str, float] = {"cc15": 38.1, "confocal": 37.2, "polyu": 38.4, "w2s": 34.15}
    goals |= {real.CLIPPED_CASE: 29, real.CLEAN_CASE: 48}
    for case, goal in goals.items():
        yield Target(f"no parameters, {case}", automatic(case, "psnr"), goal, "{:.2f} dB")
    for case in ("cc15", "polyu"):
        loss = automatic(case, "psnr") - results.value("real", real.FAST, case, "psnr")
        yield Target(f"`fast` behind `quality`, {case}", loss, 0.5, "{:.2f} dB", True)
    worst = automatic(real.CLEAN_CASE, "worst_psnr")
    yield Target(f"no parameters, {real.CLEAN_CASE}, the lowest", worst, 40, "{:.2f} dB")
    for case in (real.white_case(*pair) for pair in real.WHITE_CASES):
        loss = results.value("real", real.TOLD, case, "psnr") - automatic(case, "psnr")
        yield Target(f"loss from measuring sigma, {case}", loss, 0.1, "{:.2f} dB", True)


def upload_targets(results: Results) -> Iterator[Target]:
    def lead(case: str) -> float:
        ours = results.value("uploads", "quality", case, "psnr")
        return ours - results.value("peer-uploads", uploads.PEER, case, "psnr")

    yield Target(f"lead over {uploads.PEER}, {uploads.MEAN_CASE}", lead(uploads.MEAN_CASE), 1.5, "{:.2f} dB")
    yield Target(f"lead over {uploads.PEER}, the least of any kind", min(map(lead, KINDS)), 0, "{:.2f} dB")
    for case in map(raw.shot_case, raw.PHOTONS):
        ours, theirs = (results.value("raw", who, case, "psnr") for who in (real.AUTOMATIC, raw.PEER))
        yield Target(f"lead over {raw.PEER}, {case}", ours - theirs, 1, "{:.2f} dB")
    cost = functools.partial(results.value, "raw-cost", real.AUTOMATIC)
    slowing = cost(raw.LARGE_RAW, "request_seconds") / cost(raw.LARGE_JPEG, "request_seconds")
    yield Target(f"{raw.LARGE_RAW} against a JPEG", slowing, 1.5, "{:.2f}×", True)


def frame_targets(results: Results) -> Iterator[Target]:
    merged = functools.partial(results.value, "frames", frames.WITH_NEIGHBOURS)
    yield Target(f"{frames.ALL_CLIPS}, with neighbours", merged(frames.ALL_CLIPS, "psnr"), 38.8, "{:.2f} dB")
    gain = merged("`street`", "psnr") - results.value("frames", frames.ALONE, "`street`", "psnr")
    yield Target("gain from neighbours, `street`", gain, 2.8, "{:.2f} dB")
    loss = results.value("frames", frames.OF_THE_MEAN, frames.STILL, "psnr") - merged(frames.STILL, "psnr")
    yield Target(f"{frames.STILL}, behind denoising their mean", loss, 0.3, "{:.2f} dB", True)


def size_targets(results: Results) -> Iterator[Target]:
    def a_pixel(size: Size, name: str) -> float:
        return results.value("large", real.AUTOMATIC, real.size_case(size), name) / size.pixels

    slowing = a_pixel(real.LARGE, "request_seconds") / a_pixel(real.MEDIUM, "request_seconds")
    yield Target("time a pixel, 24 against 2.4 megapixels", slowing, 1.2, "{:.2f}×", True)
    megapixels = real.LARGE.pixels / 1e6
    peak = a_pixel(real.LARGE, "peak_bytes") * megapixels
    yield Target("peak memory, 24 megapixels", peak, 100 + 16 * megapixels, "{:.0f} MB", True)


def job_targets(results: Results) -> Iterator[Target]:
    value = functools.partial(results.value, "jobs")
    for database in ("SQLite", "PostgreSQL"):
        rate = value(database, TINY_CASE, "jobs_a_second")
        yield Target(f"{TINY_CASE} on {database}", rate, 200, "{:,.0f} a second")
    one, two = (value(f"{count} × 1 core", SCALING_CASE, "jobs_a_second") for count in (1, 2))
    yield Target("two one-core daemons against one", two / one, 1.8, "{:.2f}×")
    idle, busy = (value(when, LATENCY_CASE, "request_seconds") for when in ("idle", "during a training"))
    yield Target(f"{LATENCY_CASE}, during a training against idle", busy / idle, 2, "{:.2f}×", True)
    before, after = (value(model, STRIPES_CASE, "psnr") for model in ("as shipped", "fine-tuned"))
    yield Target(f"gain from fine-tuning, {STRIPES_CASE}", after - before, 1, "{:.2f} dB")


def targets(results: Results) -> list[Target]:
    seconds = results.value("training", "rd", PAPER_CASE, "seconds")
    training = Target(f"training `rd` on {PAPER_CASE}", seconds, 60, "{:.0f} s", True)
    groups = [model_targets, real_targets, upload_targets, frame_targets, size_targets]
    groups += [solver_targets, service_targets, job_targets]
    return [*(target for group in groups for target in group(results)), training]
