"""The daemon as a whole: start-up, idle memory, small requests under load, and a camera's JPEG."""

import re
import subprocess
import tempfile
from collections.abc import Iterator

import cv2
import numpy as np

from tests.bench import peers
from tests.bench.daemon import serve
from tests.bench.images import encode
from tests.bench.plan import CAMERA, CORES, SIGMA, THUMBNAIL, Plan
from tests.bench.results import Row, Values, medians, seconds_for
from tests.bench.speed import speed_case

LAUNCH_CASE = "launch"


def launch(plan: Plan) -> Values:
    with serve(plan.program) as daemon:
        return {"ready_seconds": daemon.ready_seconds, "resident_bytes": daemon.memory_bytes()}


def requests_a_second(port: int, file: bytes, model: str, seconds: float) -> float:
    """Apache's ab sends the load, from the same cores."""
    with tempfile.NamedTemporaryFile() as body:
        body.write(file)
        body.flush()
        options = f"-q -k -c {4 * CORES} -t {max(1, round(seconds))} -n 1000000 -T image/png".split()
        url = f"http://127.0.0.1:{port}/v1/denoise?model={model}"
        report = subprocess.check_output(["ab", *options, "-p", body.name, url], text=True)
    figures = dict(re.findall(r"^([\w -]+):\s+([\d.]+)", report, re.MULTILINE))
    if figures["Failed requests"] != "0" or "Non-2xx responses" in figures:
        raise RuntimeError(f"some requests failed:\n{report}")
    return float(figures["Requests per second"])


def opencv_whole_job(jpeg: bytes) -> None:
    image = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
    cv2.imencode(".jpg", peers.non_local_means(image, SIGMA))


def service(plan: Plan) -> Iterator[Row]:
    yield Row("mrfd serve", LAUNCH_CASE, medians(lambda: launch(plan), plan.seconds))
    model = (plan.models or ["fast"])[0]
    size = max(plan.sizes or [CAMERA])
    with serve(plan.program) as daemon:
        for colour in (False, True):
            file = encode(plan.noisy_picture(THUMBNAIL, colour))
            rate = requests_a_second(daemon.port, file, model, 3 * plan.seconds)
            yield Row(model, f"{speed_case(THUMBNAIL, colour)} PNG", {"requests_a_second": rate})
        jpeg = encode(plan.noisy_picture(size, True), "jpeg")
        times = medians(
            lambda: {"request_seconds": daemon.denoise(jpeg, model=model).seconds}, 3 * plan.seconds
        )
        yield Row(model, f"{size} JPEG", {**times, "peak_bytes": daemon.memory_bytes("VmHWM")})
    peers.non_local_means(plan.noisy_picture(THUMBNAIL, True), SIGMA)  # the first call builds colour tables
    yield Row(peers.NLM, f"{size} JPEG", {"request_seconds": seconds_for(lambda: opencv_whole_job(jpeg))})
