"""The denoisers that mrfd is measured beside. They get pictures in memory, and all cores.

As a program, it times one of them in a process of its own, which gives its peak memory and lets the
environment cap its instruction set."""

import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from tests.bench.daemon import memory_bytes
from tests.bench.images import Array, to_bytes
from tests.bench.plan import CORES, SIGMA, Plan
from tests.bench.results import Values, medians, seconds_for

NLM = "OpenCV non-local means"
ONNX = "FFDNet, ONNX Runtime"
BF16 = "FFDNet, PyTorch bf16"
INT8 = "FFDNet, PyTorch int8"
FLOAT32 = "FFDNet, PyTorch float32"
MODULES = {NLM: "cv2", ONNX: "onnxruntime", BF16: "torch", INT8: "torch", FLOAT32: "torch"}

# ONNX Runtime reads the processor's features itself, and has no such switch.
WITHOUT_AVX512 = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENCV_CPU_DISABLE": "AVX512-SKX",
}

Denoiser = Callable[[Array, float], Array]


def non_local_means(noisy: Array, sigma: float) -> Array:
    """With the default windows, and a strength tuned for PSNR at σ 25."""
    import cv2

    cv2.setNumThreads(CORES)
    image = noisy if noisy.dtype == np.uint8 else to_bytes(noisy)
    # On RGB this scores 1.5 dB above fastNlMeansDenoisingColored at its best, in about the same time.
    return np.asarray(cv2.fastNlMeansDenoising(image, None, 0.88 * sigma))


def as_tensor(image: Array) -> Array:
    """1 × channels × height × width, from 0 to 1, with even sides."""
    planes = np.atleast_3d(image).transpose(2, 0, 1)
    even = np.pad(planes, ((0, 0), (0, image.shape[0] % 2), (0, image.shape[1] % 2)), "edge")
    return np.ascontiguousarray(even[None], np.float32) / np.float32(255)


def ffdnet_onnx(folder: Path, colour: bool) -> Denoiser:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CORES
    session = onnxruntime.InferenceSession(
        str(folder / f"ffdnet-{'color' if colour else 'gray'}.onnx"), options
    )
    sigma_shape = session.get_inputs()[1].shape

    def denoise(noisy: Array, sigma: float) -> Array:
        inputs = {"image": as_tensor(noisy), "sigma": np.full(sigma_shape, sigma / 255, np.float32)}
        planes = session.run(None, inputs)[0][0, :, : noisy.shape[0], : noisy.shape[1]]
        return np.asarray(255 * planes.transpose(1, 2, 0)).reshape(noisy.shape)

    return denoise


def ffdnet_layers(colour: bool, peer: str) -> Denoiser:
    """FFDNet's convolutions, channels last, with random weights: only the time means anything."""
    import torch

    torch.set_num_threads(CORES)
    channels, width, depth = (3, 96, 12) if colour else (1, 64, 15)
    widths = [4 * channels + 1, *[width] * (depth - 1), 4 * channels]
    layers = [
        layer
        for inputs, outputs in zip(widths, widths[1:])
        for layer in (torch.nn.Conv2d(inputs, outputs, 3, padding=1), torch.nn.ReLU(inplace=True))
    ]
    form = {"dtype": torch.bfloat16 if peer == BF16 else torch.float32, "memory_format": torch.channels_last}
    network = torch.nn.Sequential(*layers[:-1]).to(**form)
    if peer == INT8:
        from torch.ao import quantization

        pairs = [[str(index), str(index + 1)] for index in range(0, len(layers) - 2, 2)]
        network = quantization.QuantWrapper(quantization.fuse_modules(network.eval(), pairs))
        network.qconfig = quantization.get_default_qconfig("x86")
        network = quantization.prepare(network)
        network(torch.rand(1, widths[0], 32, 32))
        network = quantization.convert(network)

    def denoise(noisy: Array, sigma: float) -> Array:
        with torch.inference_mode():
            phases = torch.pixel_unshuffle(torch.from_numpy(as_tensor(noisy)), 2)
            inputs = torch.cat([phases, torch.full_like(phases[:, :1], sigma / 255)], 1).to(**form)
            return np.asarray(torch.pixel_shuffle(network(inputs), 2).float())

    return denoise


def denoiser(peer: str, folder: Path, colour: bool) -> Denoiser:
    if peer == NLM:
        return non_local_means
    return ffdnet_onnx(folder, colour) if peer == ONNX else ffdnet_layers(colour, peer)


def available(plan: Plan, *peers: str) -> list[str]:
    """Those that can run here. It says why the others can't."""
    usable = []
    for peer in peers:
        if not importlib.util.find_spec(MODULES[peer]):
            print(f"Skipping {peer}: this Python has no {MODULES[peer]}; see docs/benchmarks.md.")
        elif peer == BF16 and "avx512_bf16" not in Path("/proc/cpuinfo").read_text():
            print(f"Skipping {peer}: this processor would only emulate bfloat16.")
        elif peer == ONNX and not list(plan.peers.glob("ffdnet-*.onnx")):
            print(f"Skipping {peer}: {plan.peers} does not hold its weights; see --peers.")
        else:
            usable.append(peer)
    return usable


def time_apart(plan: Plan, peer: str, pictures: list[Array], environment: dict[str, str]) -> list[Values]:
    """The pictures go from small to large, so that each one's peak is the process's peak so far."""
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, *pictures)
        python = [sys.executable, "-W", "ignore"]
        command = [*python, "-m", __name__, peer, str(plan.peers), file.name, str(plan.seconds)]
        lines = subprocess.check_output(command, env={**os.environ, **environment}).splitlines()
    return [json.loads(line) for line in lines]


def main(peer: str, folder: str, pictures_file: str, seconds: str) -> None:
    pictures = list(np.load(pictures_file).values())
    denoise = denoiser(peer, Path(folder), pictures[0].ndim == 3)
    for picture in pictures:
        denoise(picture, SIGMA)  # a new size is compiled or planned first, however long that takes
        values = medians(
            lambda: {"solve_seconds": seconds_for(lambda: denoise(picture, SIGMA))}, float(seconds)
        )
        print(json.dumps({**values, "peak_bytes": memory_bytes(os.getpid(), "VmHWM")}))


if __name__ == "__main__":
    main(*sys.argv[1:])
