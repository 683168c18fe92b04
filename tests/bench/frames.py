"""Stacks: quality and time beside each page alone and OpenCV's multi-frame non-local means, and memory."""

import io
import statistics
from collections.abc import Iterator

import cv2
import numpy as np
import tifffile

from tests.bench.daemon import Daemon, serve
from tests.bench.images import Array, add_noise, psnr, to_bytes
from tests.bench.plan import CORES, Plan, Size
from tests.bench.results import Row, Values, seconds_for

SIGMA = 20
WITH_NEIGHBOURS, ALONE, OF_THE_MEAN = "no parameters", "`frames=1`", "the frames' mean, denoised"
PEER = "OpenCV multi-frame non-local means"
PEER_STRENGTH = 0.8  # of sigma; tuned for PSNR
ALL_CLIPS, STILL = "mean of the clips", "a still series of nine"
LENGTHS, PAGE = (200, 2000), Size(128, 128)


def stack(frames: Array) -> bytes:
    file = io.BytesIO()
    tifffile.imwrite(file, frames, photometric="rgb" if frames.ndim == 4 else "minisblack")
    return file.getvalue()


def ours(daemon: Daemon, frames: Array, truth: Array, /, **parameters: object) -> Values:
    """The PSNR of the middle frame, and the time for one."""
    reply = daemon.denoise(stack(frames), **parameters)
    result = tifffile.imread(io.BytesIO(reply.body))[len(frames) // 2]
    return {"psnr": psnr(result, truth), "solve_seconds": reply.stage_seconds("solve") / len(frames)}


def peer(frames: Array, truth: Array) -> Values:
    cv2.setNumThreads(CORES)
    result = np.empty_like(frames[0])
    seconds = seconds_for(
        lambda: cv2.fastNlMeansDenoisingMulti(
            list(frames), len(frames) // 2, len(frames), result, PEER_STRENGTH * SIGMA
        )
    )
    return {"psnr": psnr(result, truth), "solve_seconds": seconds}


def compare(daemon: Daemon, clean: Array) -> dict[str, Values]:
    frames, truth = to_bytes(add_noise(clean, SIGMA, seed=0)), clean[len(clean) // 2]
    found = {
        WITH_NEIGHBOURS: ours(daemon, frames, truth),
        ALONE: ours(daemon, frames, truth, frames=1),
        PEER: peer(frames, truth),
    }
    if (clean == truth).all():
        found[OF_THE_MEAN] = {"psnr": ours(daemon, frames.mean(axis=0, dtype="f4")[None], truth)["psnr"]}
    return found


def frames(plan: Plan) -> Iterator[Row]:
    paths = sorted((plan.data / "validate" / "clips").glob("*.tif"))[: plan.images]
    if not paths:
        raise FileNotFoundError(f"{plan.data / 'validate' / 'clips'} holds no TIFF: see --data")
    clips = {f"`{path.stem}`": tifffile.imread(path).astype("f4") for path in paths}
    with serve(plan.program) as daemon:
        found = {case: compare(daemon, clean) for case, clean in clips.items()}
        found[ALL_CLIPS] = {
            subject: {"psnr": statistics.mean(clip[subject]["psnr"] for clip in found.values())}
            for subject in (WITH_NEIGHBOURS, ALONE, PEER)
        }
        found[STILL] = compare(daemon, np.stack([plan.image_set("cbsd68")[0]] * 9))
    for case, subjects in found.items():
        yield from (Row(subject, case, values) for subject, values in subjects.items())


def frames_memory(plan: Plan) -> Iterator[Row]:
    """The upload and the result are each held twice: as a file and as samples."""
    page = plan.noisy_picture(PAGE, colour=False).astype("f4")
    for length in LENGTHS:
        file = stack(to_bytes(add_noise(np.stack([page] * length), SIGMA, seed=0)))
        values = plan.command_line(file, "tif", None, {"model": "fast"})
        yield Row("`fast`", f"{length} pages of {PAGE}, {len(file) / 1e6:.1f} MB", values)
