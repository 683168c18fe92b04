"""Each kind of upload, with no parameters, beside FFDNet with its best sigma for each picture."""

import statistics
from collections.abc import Iterator

import numpy as np

from tests.bench import peers
from tests.bench.daemon import serve
from tests.bench.images import Array, add_noise, decode, encode, psnr
from tests.bench.kinds import KINDS
from tests.bench.plan import SIGMA, Plan
from tests.bench.raw import best_psnr, middle
from tests.bench.results import Row

PEER, MEAN_CASE = "FFDNet, best σ", "mean of all kinds"
MODELS = ("quality", "fast")
EVERY = 12  # of the test pictures


def uploads_of(plan: Plan, kind: str) -> list[tuple[bytes, Array]]:
    pictures = enumerate(plan.image_set("cbsd68")[::EVERY])
    return [KINDS[kind](middle(clean), np.random.default_rng(seed)) for seed, clean in pictures]


def rows(subject: str, scores: dict[str, list[float]]) -> Iterator[Row]:
    means = {kind: statistics.mean(values) for kind, values in scores.items()}
    for case, value in {**means, MEAN_CASE: statistics.mean(means.values())}.items():
        yield Row(subject, case, {"psnr": value})


def uploads(plan: Plan) -> Iterator[Row]:
    with serve(plan.program) as daemon:
        for model in filter(plan.wants, MODELS):

            def score(file: bytes, clean: Array) -> float:
                return psnr(decode(daemon.denoise(file, model=model, format="png").body), clean)

            scores = {kind: [score(*pair) for pair in uploads_of(plan, kind)] for kind in KINDS}
            yield from rows(model, scores)


def peer_uploads(plan: Plan) -> Iterator[Row]:
    for peer in peers.available(plan, peers.ONNX):
        by_axes = {axes: peers.denoiser(peer, plan.peers, axes == 3) for axes in (2, 3)}

        def score(file: bytes, clean: Array) -> float:
            return best_psnr(by_axes[clean.ndim], decode(file).astype(np.float32), clean)

        yield from rows(PEER, {kind: [score(*pair) for pair in uploads_of(plan, kind)] for kind in KINDS})


def uncertainty_case(image_set: str) -> str:
    return f"every 4th of {image_set}, σ {SIGMA}"


def uncertainty(plan: Plan) -> Iterator[Row]:
    with serve(plan.program) as daemon:
        for name in ("bsd68", "cbsd68"):
            covered, ratios = [], []
            for seed, clean in enumerate(plan.image_set(name)[::4]):
                file = encode(add_noise(clean, SIGMA, seed), "float")
                errors = np.abs(decode(daemon.denoise(file).body) - clean)
                expected = decode(daemon.denoise(file, output="uncertainty").body)
                low, high = np.quantile(expected, [0.25, 0.75])
                covered.append(np.mean(errors < 2 * expected))
                ratios.append(errors[expected >= high].mean() / errors[expected <= low].mean())
            values = {"coverage": float(np.mean(covered)), "error_ratio": float(np.mean(ratios))}
            yield Row("quality", uncertainty_case(name), values)
