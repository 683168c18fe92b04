"""PSNR over whole test sets, by the papers' protocol: unclipped noise, with its level given."""

import functools
import statistics
from collections.abc import Iterator

from tests.bench import peers
from tests.bench.daemon import Client, serve
from tests.bench.images import Array, add_noise, decode, encode, psnr
from tests.bench.plan import SIGMA, Plan
from tests.bench.results import Row

IMPORTED = "imported-5x5"
EVERY_CASE = [(name, sigma) for name in ("bsd68", "cbsd68") for sigma in (15, 25, 50)]
USUAL_CASES = [("bsd68", SIGMA), ("cbsd68", SIGMA)]
CASES = {
    "quality": EVERY_CASE,
    "fast": USUAL_CASES,
    "rd": [("bsd68", 15), ("bsd68", 25)],
    "foe-5x5": [("bsd68", 15), ("bsd68", 25)],
    IMPORTED: [("bsd68", 25)],
}


def quality_case(image_set: str, sigma: float) -> str:
    return f"{image_set}, σ {sigma}"


def score(plan: Plan, subject: str, denoise: peers.Denoiser, image_set: str, sigma: float) -> Row:
    images = plan.image_set(image_set)
    pairs = [(denoise(add_noise(clean, sigma, seed), sigma), clean) for seed, clean in enumerate(images)]
    return Row(
        subject,
        quality_case(f"{len(images)} of {image_set}" if plan.images else image_set, sigma),
        {"psnr": statistics.mean(psnr(*pair) for pair in pairs), "images": len(pairs)},
    )


def through_http(client: Client, model: str, noisy: Array, sigma: float) -> Array:
    """Floats from 0 to 1 go both ways, so that nothing is rounded or clipped."""
    return 255 * decode(client.denoise(encode(noisy / 255, "float"), model=model, sigma=sigma / 255).body)


def our_quality(plan: Plan) -> Iterator[Row]:
    with serve(plan.program) as daemon:
        for model in plan.models or CASES:
            if model == IMPORTED:
                published = (plan.data / "foe" / "5x5.foe").read_bytes()
                daemon.request("PUT", f"/v1/models/{IMPORTED}", published).checked()
            for image_set, sigma in CASES.get(model, [("bsd68", SIGMA)]):
                yield score(plan, model, functools.partial(through_http, daemon, model), image_set, sigma)


def peer_quality(plan: Plan) -> Iterator[Row]:
    for peer in peers.available(plan, peers.NLM, peers.ONNX):
        for image_set, sigma in EVERY_CASE if peer == peers.ONNX else USUAL_CASES:
            yield score(plan, peer, peers.denoiser(peer, plan.peers, image_set == "cbsd68"), image_set, sigma)
