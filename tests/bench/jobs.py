"""The job queue: its own speed, two daemons against one, requests during a training, and fine-tuning."""

import contextlib
import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from tests.bench.daemon import Client, Daemon, serve
from tests.bench.images import Array, decode, encode, load, psnr
from tests.bench.plan import PAPER, SIGMA, THUMBNAIL, Plan, Size
from tests.bench.results import Row
from tests.postgres import Postgres

TINY_CASE, SCALING_CASE = "8×8 jobs", f"{PAPER} jobs on PostgreSQL"
LATENCY_CASE, STRIPES_CASE = f"{THUMBNAIL} request, 95th percentile", "stripes, on unseen pairs"
CLIENTS = 4


def jobs_a_second(daemons: list[Daemon], file: bytes, count: int, model: str) -> float:
    """From the first submission until the last result is stored."""

    def submit(index: int) -> None:
        client = Client(daemons[index % len(daemons)].port)
        for _ in range(count // CLIENTS):
            accepted = client.post("/v1/denoise", file, model=model, sigma=SIGMA, **{"async": "true"})
        client.wait(accepted)

    def listed(state: str) -> bool:
        return bool(daemons[0].request("GET", "/v1/jobs", state=state, limit=1).checked().json()["jobs"])

    start = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as threads:
        list(threads.map(submit, range(CLIENTS)))
    while listed("queued") or listed("running"):
        time.sleep(0.005)
    seconds = time.perf_counter() - start
    if listed("failed"):
        raise RuntimeError("a job failed")
    return count // CLIENTS * CLIENTS / seconds


@contextlib.contextmanager
def on_core(core: int) -> Iterator[None]:
    """A process that starts meanwhile stays there."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {core})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def throughput(plan: Plan) -> Iterator[Row]:
    tiny, photograph = (encode(plan.noisy_picture(size, True)) for size in (Size(8, 8), PAPER))
    with Postgres(durable=True) as postgres:
        for name in ("SQLite", "PostgreSQL"):
            settings = {"database": postgres.new_url()} if name == "PostgreSQL" else {}
            with serve(plan.program, **settings) as daemon:
                rate = jobs_a_second([daemon], tiny, round(1500 * plan.seconds), "rd")
            yield Row(name, TINY_CASE, {"jobs_a_second": rate})
        for count in (1, 2):
            url, daemons = postgres.new_url(), []
            with contextlib.ExitStack() as stack:
                for core in sorted(os.sched_getaffinity(0))[:count]:
                    with on_core(core):
                        daemons.append(stack.enter_context(serve(plan.program, database=url)))
                rate = jobs_a_second(daemons, photograph, round(50 * count * plan.seconds), "foe-5x5")
            yield Row(f"{count} × 1 core", SCALING_CASE, {"jobs_a_second": rate})


def slow_request_seconds(daemon: Daemon, file: bytes, model: str, count: int) -> float:
    """The pauses let a training take every core back between two requests."""
    times = []
    for index in range(count):
        time.sleep(0.005 + 0.0007 * (index % 13))
        times.append(daemon.denoise(file, model=model).seconds)
    return float(np.percentile(times, 95))


def with_stripes(clean: Array, seed: int) -> Array:
    """An offset for each row, as a sensor's read-out gives, over mild white noise."""
    random = np.random.default_rng(seed)
    return np.asarray(clean + random.normal(0, 12, (len(clean), 1)) + random.normal(0, 5, clean.shape))


def while_training(plan: Plan) -> Iterator[Row]:
    model = (plan.models or ["fast"])[0]
    scenes = [load(path) for path in sorted((plan.data / "train" / "gray400").glob("*.png"))[:60]]
    pairs = [(encode(with_stripes(clean, seed)), clean) for seed, clean in enumerate(scenes)]
    files = [("noisy", f"{index}.png", noisy) for index, (noisy, _) in enumerate(pairs[:40])]
    files += [("clean", f"{index}.png", encode(clean)) for index, (_, clean) in enumerate(pairs[:40])]
    small, count = encode(plan.noisy_picture(THUMBNAIL, True)), round(500 * plan.seconds)
    with serve(plan.program) as daemon:
        daemon.post_form("/v1/datasets/stripes", files)
        kind = daemon.request("GET", f"/v1/models/{model}").checked().json()["kind"]
        recipe = {"name": "tuned", "kind": kind, "dataset": "stripes", "from": model, "steps": 10**8}
        yield Row(
            "idle", LATENCY_CASE, {"request_seconds": slow_request_seconds(daemon, small, model, count)}
        )
        accepted = daemon.post_json("/v1/trainings", {**recipe, "max_seconds": 100 * plan.seconds})
        busy = slow_request_seconds(daemon, small, model, count)
        yield Row("during a training", LATENCY_CASE, {"request_seconds": busy})
        seconds = daemon.wait(accepted)["metrics"]["seconds"]

        def score(name: str) -> float:
            results = ((daemon.denoise(noisy, model=name).body, clean) for noisy, clean in pairs[40:])
            return float(np.mean([psnr(decode(result), clean) for result, clean in results]))

        yield Row("as shipped", STRIPES_CASE, {"psnr": score(model)})
        yield Row("fine-tuned", STRIPES_CASE, {"psnr": score("tuned"), "seconds": seconds})


def jobs(plan: Plan) -> Iterator[Row]:
    yield from throughput(plan)
    yield from while_training(plan)
