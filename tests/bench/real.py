"""What a user gets with no parameters: real noise, measured noise, clean pictures and large ones."""

import statistics
from collections.abc import Iterable, Iterator

import numpy as np

from tests.bench.daemon import Client, serve
from tests.bench.images import Array, add_noise, decode, encode, load, psnr
from tests.bench.plan import SIGMA, Plan, Size
from tests.bench.results import Row, medians

AUTOMATIC, TOLD = "no parameters", "sigma given"
REAL_SETS = {"cc15": "test", "confocal": "test", "polyu": "validate", "w2s": "validate"}
SCALED_APART = "w2s"  # so a gain and an offset are fitted before scoring
FAST = "no parameters, `fast`"
WHITE_CASES = [(name, sigma) for name in ("bsd68", "cbsd68") for sigma in (5, 15, 25, 50)]
CLIPPED_CASE, CLEAN_CASE = f"bsd68, σ {SIGMA}, 8-bit PNG", "cbsd68, no noise"
HIGHEST_PSNR = 60  # a picture that comes back unchanged would outweigh all others in a mean
MEDIUM, LARGE = Size(1900, 1264), Size(6000, 4000)


def white_case(image_set: str, sigma: int) -> str:
    return f"{image_set}, σ {sigma}, unclipped"


def fitted(result: Array, truth: Array) -> Array:
    line = np.polyfit(result.ravel().astype(float), truth.ravel().astype(float), 1)
    return np.asarray(np.polyval(line, result))


def score(client: Client, case: str, pairs: Iterable[tuple[bytes, Array]], **parameters: object) -> Row:
    results = ((decode(client.denoise(file, **parameters).body), truth) for file, truth in pairs)
    if case == SCALED_APART:
        results = ((fitted(result, truth), truth) for result, truth in results)
    scores = [min(psnr(*result), HIGHEST_PSNR) for result in results]
    values = {"psnr": statistics.mean(scores), "worst_psnr": min(scores), "images": len(scores)}
    return Row(TOLD if "sigma" in parameters else FAST if "model" in parameters else AUTOMATIC, case, values)


def real_pairs(plan: Plan, name: str) -> list[tuple[bytes, Array]]:
    shots = sorted((plan.data / REAL_SETS[name] / name).glob("*_real.*"))[: plan.images]
    return [(shot.read_bytes(), load(shot.with_name(shot.name.replace("_real", "_mean")))) for shot in shots]


def noisy_pairs(plan: Plan, name: str, sigma: int, format: str) -> list[tuple[bytes, Array]]:
    images = enumerate(plan.image_set(name))
    return [(encode(add_noise(clean, sigma, seed), format), clean) for seed, clean in images]


def real(plan: Plan) -> Iterator[Row]:
    with serve(plan.program) as daemon:
        for name in REAL_SETS:
            yield score(daemon, name, real_pairs(plan, name), format="png")
            yield score(daemon, name, real_pairs(plan, name), format="png", model="fast")
        yield score(daemon, CLIPPED_CASE, noisy_pairs(plan, "bsd68", SIGMA, "png"))
        yield score(daemon, CLEAN_CASE, noisy_pairs(plan, "cbsd68", 0, "png"))
        for name, sigma in WHITE_CASES:
            pairs = noisy_pairs(plan, name, sigma, "float")
            yield score(daemon, white_case(name, sigma), pairs)
            yield score(daemon, white_case(name, sigma), pairs, sigma=sigma)


def size_case(size: Size) -> str:
    return f"{size} colour PNG"


def large(plan: Plan) -> Iterator[Row]:
    for size in (MEDIUM, LARGE):
        file = encode(plan.noisy_picture(size, colour=True), "png")
        with serve(plan.program) as daemon:
            times = medians(lambda: {"request_seconds": daemon.denoise(file).seconds}, plan.seconds)
            yield Row(AUTOMATIC, size_case(size), {**times, "peak_bytes": daemon.memory_bytes("VmHWM")})
