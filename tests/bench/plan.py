"""What a run of the benchmark was asked to do, and the pictures that it works on."""

import itertools
import math
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import skimage.data

from tests.bench.daemon import flag
from tests.bench.images import Array, add_noise, load, to_bytes
from tests.bench.results import Values, seconds_for

SIGMA = 25
CORES = len(os.sched_getaffinity(0))


class Size(NamedTuple):
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}×{self.height}"

    @property
    def pixels(self) -> int:
        return self.width * self.height


THUMBNAIL, PAPER, SCREEN, CAMERA = Size(64, 64), Size(481, 321), Size(1600, 1200), Size(4000, 3000)


@dataclass(frozen=True)
class Plan:
    program: Path
    data: Path
    peers: Path
    models: list[str]  # empty for each section's own choice
    sizes: list[Size]  # likewise
    images: int | None  # the most to take from a set
    seconds: float  # spent on repeating one timing

    def wants(self, model: str) -> bool:
        return not self.models or model in self.models

    def image_set(self, name: str) -> list[Array]:
        paths = sorted((self.data / "test" / name).glob("*.png"))[: self.images]
        if not paths:
            raise FileNotFoundError(f"{self.data / 'test' / name} holds no PNG: see --data")
        return [load(path) for path in paths]

    def noisy_picture(self, size: Size, colour: bool) -> Array:
        """An 8-bit mosaic of test photographs, or without them of scikit-image's samples, with noise."""
        paths = sorted((self.data / "test" / "cbsd68").glob("*.png"))
        photographs = itertools.cycle(map(load, paths) if paths else [skimage.data.coffee()])
        tiles = (
            (photo if photo.shape[1] > photo.shape[0] else np.rot90(photo))[: PAPER.height, : PAPER.width]
            for photo in photographs
        )
        across, down = math.ceil(size.width / PAPER.width), math.ceil(size.height / PAPER.height)
        mosaic = np.vstack([np.hstack([next(tiles) for _ in range(across)]) for _ in range(down)])
        clean = mosaic[: size.height, : size.width]
        return to_bytes(add_noise(clean if colour else clean.mean(axis=2), SIGMA, seed=0))

    def command_line(
        self, file: bytes, suffix: str, mask: bytes | None, options: dict[str, object]
    ) -> Values:
        """The time and peak memory of `mrfd denoise`, from launch to exit."""
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / f"in.{suffix}").write_bytes(file)
            if mask:
                (folder / "mask.png").write_bytes(mask)
                options = {**options, "mask": "mask.png"}
            # GNU time is the parent because a child's peak would otherwise start from Python's own.
            command = ["time", "--format=%M", "--output=peak", str(self.program.resolve()), "denoise"]
            command += [f"in.{suffix}", f"out.{suffix}", *(f"{flag(key)}={options[key]}" for key in options)]
            seconds = seconds_for(
                lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True)
            )
            return {"command_seconds": seconds, "peak_bytes": 1024 * int((folder / "peak").read_text())}
