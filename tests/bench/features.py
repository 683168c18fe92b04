"""Times every feature by request, as a job and by command line, beside OpenCV's nearest counterpart."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from tests.bench import peers
from tests.bench.daemon import Client, Reply, serve
from tests.bench.images import Array, encode
from tests.bench.plan import CAMERA, PAPER, SIGMA, THUMBNAIL, Plan, Size
from tests.bench.results import Row, Values, medians, seconds_for
from tests.bench.speed import speed_case

# A size is left out if a request would take longer than this many times --seconds, going by the size before.
PATIENCE = 5


@dataclass(frozen=True)
class Feature:
    name: str
    route: str
    parameters: dict[str, object]
    colour: bool = False
    format: str = "png"


def list_features(plan: Plan, client: Client) -> Iterator[Feature]:
    for model in client.request("GET", "/v1/models").checked().json()["models"]:
        name, is_cascade = model["name"], model["kind"] == "cascade"
        for method in model["methods"] if plan.wants(name) else []:
            parameters = {"model": name, "method": method}
            yield Feature(f"{name}, {method}", "denoise", parameters, colour=is_cascade)
            if name == "gsm-3x3":
                yield Feature(f"inpainting, {method}", "inpaint", parameters)
    yield Feature("noise measurement", "noise", {}, colour=True)
    for format in ("png", "jpeg", "tiff", "webp"):
        yield Feature(f"{format.upper()} in and out", "denoise", {"strength": 0}, True, format)


def scratches(size: Size) -> Array:
    """Diagonal lines over a twentieth of the picture."""
    return np.asarray(255 * (np.add.outer(np.arange(size.height), np.arange(size.width)) % 60 < 3), np.uint8)


def counterpart(feature: Feature, picture: Array, file: bytes, mask: Array) -> Callable[[], object]:
    if feature.route == "inpaint":
        return lambda: cv2.inpaint(picture, mask, 3, cv2.INPAINT_TELEA)

    def decoded() -> Array:
        return np.asarray(cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_UNCHANGED))

    if feature.route == "noise":
        return lambda: np.median(np.abs(cv2.Laplacian(decoded(), cv2.CV_32F)))
    if "model" in feature.parameters:
        return lambda: peers.non_local_means(picture, SIGMA)
    quality = [cv2.IMWRITE_WEBP_QUALITY, 95] if feature.format == "webp" else []
    return lambda: cv2.imencode(f".{feature.format}", decoded(), quality)


def time_feature(plan: Plan, client: Client, feature: Feature, file: bytes, mask: bytes | None) -> Values:
    def send(**more: object) -> Reply:
        files = [("image", "image", file), *([("mask", "mask", mask)] if mask else [])]
        return client.post_form(f"/v1/{feature.route}", files, **feature.parameters, **more)

    def as_job() -> None:
        job = client.wait(send(**{"async": "true"}))
        client.request("GET", f"/v1/jobs/{job['id']}/result").checked()

    repeat = functools.partial(medians, seconds=plan.seconds / 5)
    values = repeat(lambda: {"request_seconds": send().seconds})
    if feature.route != "noise" and values["request_seconds"] < PATIENCE * plan.seconds / 3:
        values |= repeat(lambda: {"job_seconds": seconds_for(as_job)})
        values |= repeat(lambda: plan.command_line(file, feature.format, mask, feature.parameters))
    return values


def features(plan: Plan) -> Iterator[Row]:
    picture_of = functools.cache(plan.noisy_picture)

    @functools.cache
    def file_of(size: Size, colour: bool, format: str) -> bytes:
        return encode(picture_of(size, colour), format)

    peer_times: dict[object, Values] = {}
    with serve(plan.program) as daemon:
        for feature in list(list_features(plan, daemon)):
            seconds_a_pixel = 0.0
            for size in sorted(plan.sizes or [THUMBNAIL, PAPER, CAMERA]):
                if seconds_a_pixel * size.pixels > PATIENCE * plan.seconds:
                    break
                file, mask = file_of(size, feature.colour, feature.format), scratches(size)
                values = time_feature(
                    plan, daemon, feature, file, encode(mask) if feature.route == "inpaint" else None
                )
                seconds_a_pixel = values["request_seconds"] / size.pixels
                key = (size, feature.route, feature.colour, feature.format, "model" in feature.parameters)
                # Non-local means takes many seconds on a camera's picture, as the service section shows.
                if key not in peer_times and not (key[-1] and size.pixels >= CAMERA.pixels):
                    run = counterpart(feature, picture_of(size, feature.colour), file, mask)
                    peer_times[key] = medians(lambda: {"peer_seconds": seconds_for(run)}, plan.seconds / 5)
                yield Row(feature.name, speed_case(size, feature.colour), values | peer_times.get(key, {}))
