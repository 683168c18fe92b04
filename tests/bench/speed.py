"""Time and memory beside the peers, and the default solver beside the exact one."""

import statistics
from collections.abc import Iterator

from tests.bench import peers
from tests.bench.daemon import Client, serve
from tests.bench.images import add_noise, decode, encode, psnr
from tests.bench.plan import PAPER, SCREEN, SIGMA, Plan, Size
from tests.bench.results import Row, Values, medians

MODELS = ["quality", "fast", "rd", "foe-5x5"]
SOLVER_CASE = "three of bsd68, σ 25"


def speed_case(size: Size, colour: bool) -> str:
    return f"{size} {'colour' if colour else 'grey'}"


def request_times(client: Client, file: bytes, model: str) -> Values:
    reply = client.denoise(file, model=model)
    return {"solve_seconds": reply.stage_seconds("solve"), "request_seconds": reply.seconds}


def side_by_side(plan: Plan, sizes: list[Size], isa: str, rivals: list[str]) -> Iterator[Row]:
    environment = peers.WITHOUT_AVX512 if isa == "avx2" else {}
    for colour in (False, True):
        pictures = {speed_case(size, colour): plan.noisy_picture(size, colour) for size in sorted(sizes)}
        with serve(plan.program, isa=isa) as daemon:
            for case, picture in pictures.items():
                file = encode(picture)
                for model in plan.models or MODELS:
                    options: dict[str, object] = {"model": model, "isa": isa}
                    yield Row(
                        model,
                        case,
                        {
                            **medians(lambda: request_times(daemon, file, model), plan.seconds),
                            **medians(
                                lambda: plan.command_line(file, "png", None, options), plan.seconds / 2
                            ),
                        },
                    )
        for peer in rivals:
            timings = peers.time_apart(plan, peer, list(pictures.values()), environment)
            yield from (Row(peer, case, values) for case, values in zip(pictures, timings))


def speed(plan: Plan) -> Iterator[Row]:
    rivals = peers.available(plan, peers.NLM, peers.ONNX, peers.BF16, peers.INT8)
    return side_by_side(plan, plan.sizes or [Size(128, 128), PAPER, SCREEN], "auto", rivals)


def speed_with_avx2(plan: Plan) -> Iterator[Row]:
    rivals = peers.available(plan, peers.NLM, peers.INT8, peers.FLOAT32)
    return side_by_side(plan, plan.sizes or [PAPER], "avx2", rivals)


def solvers(plan: Plan) -> Iterator[Row]:
    images = plan.image_set("bsd68")[:3]
    if plan.sizes:
        images = [image[: plan.sizes[0].height, : plan.sizes[0].width] for image in images]
    files = [encode(add_noise(clean, SIGMA, seed) / 255, "float") for seed, clean in enumerate(images)]
    with serve(plan.program) as daemon:
        for model in plan.models or ["foe-5x5"]:
            daemon.denoise(files[0], model=model)
            for solver in ("auto", "cholesky"):
                replies = [
                    daemon.denoise(file, model=model, sigma=SIGMA / 255, solver=solver) for file in files
                ]
                results = [255 * decode(reply.body) for reply in replies]
                yield Row(
                    f"{model}, solver={solver}",
                    SOLVER_CASE,
                    {
                        "psnr": statistics.mean(map(psnr, results, images)),
                        "solve_seconds": statistics.mean(reply.stage_seconds("solve") for reply in replies),
                    },
                )
