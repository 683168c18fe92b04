"""Raw files: quality on simulated Bayer shots, and the cost of a large one beside a JPEG."""

import contextlib
import functools
import statistics
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np

from tests.bench import peers
from tests.bench.daemon import memory_bytes, serve
from tests.bench.images import Array, encode, psnr
from tests.bench.plan import Plan
from tests.bench.real import AUTOMATIC, LARGE
from tests.bench.results import Row
from tests.raw_files import developed, dng, exposed, to_light

NOISY, PEER = "not denoised", "FFDNet after development, best σ"
PHOTONS = (150, 800)
SHOTS, SIDE = 8, 256  # FFDNet runs several times on each
SIGMA_STEP = 1.15
SAMPLING_SECONDS = 0.02
LARGE_RAW, LARGE_JPEG = f"{LARGE} DNG", f"{LARGE} JPEG"


def shot_case(photons: int) -> str:
    return f"Bayer, {photons} photons at white"


def middle(image: Array) -> Array:
    top, left = (image.shape[0] - SIDE) // 2, (image.shape[1] - SIDE) // 2
    return image[top:top + SIDE, left:left + SIDE]


def best_psnr(denoise: peers.Denoiser, noisy: Array, clean: Array) -> float:
    """The score has one peak over sigma, which is climbed from the size of the error."""

    @functools.cache
    def score(step: int) -> float:
        return psnr(denoise(noisy, float(np.std(noisy - clean)) * SIGMA_STEP**step), clean)

    step = 0
    for direction in 1, -1:
        while score(step + direction) > score(step):
            step += direction
    return score(step)


def raw_quality(plan: Plan) -> Iterator[Row]:
    """LibRaw develops every picture, and the truth is the photograph that the shot was made from."""
    photographs = plan.image_set("cbsd68")
    truths = [middle(image) for image in photographs[:: max(len(photographs) // SHOTS, 1)][:SHOTS]]
    ffdnet = [peers.denoiser(peer, plan.peers, colour=True) for peer in peers.available(plan, peers.ONNX)]
    with serve(plan.program) as daemon:
        for photons in PHOTONS:
            scores: dict[str, list[float]] = {}
            for seed, truth in enumerate(truths):
                shot = dng(exposed(to_light(truth), photons=photons, seed=seed))
                noisy, ours = developed(shot), developed(daemon.denoise(shot).body)
                found = {NOISY: psnr(noisy, truth), AUTOMATIC: psnr(ours, truth)}
                found |= {PEER: best_psnr(denoise, noisy, truth) for denoise in ffdnet}
                for subject, score in found.items():
                    scores.setdefault(subject, []).append(score)
            for subject, each in scores.items():
                yield Row(subject, shot_case(photons), {"psnr": statistics.mean(each), "images": len(each)})


def resident_with_children(pid: int) -> int:
    """A raw file is read by a child process."""
    total = memory_bytes(pid, "VmRSS")
    with contextlib.suppress(OSError, StopIteration):  # one may end meanwhile
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                total += memory_bytes(int(child), "VmRSS")
    return total


def raw_cost(plan: Plan) -> Iterator[Row]:
    picture = plan.noisy_picture(LARGE, colour=True)
    shot = dng(exposed(to_light(picture.astype("f4"))))
    for case, file in {LARGE_JPEG: encode(picture, "jpeg"), LARGE_RAW: shot}.items():
        with serve(plan.program) as daemon:
            with ThreadPoolExecutor(1) as sender:
                request, peak = sender.submit(daemon.denoise, file), 0
                while wait([request], SAMPLING_SECONDS).not_done:
                    peak = max(peak, resident_with_children(daemon.process.pid))
            peak = max(peak, daemon.memory_bytes("VmHWM"))
            yield Row(AUTOMATIC, case, {"request_seconds": request.result().seconds, "peak_bytes": peak})
