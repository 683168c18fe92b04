"""Reproduces the poster of Schmidt, Gao and Roth, and measures the sampler and inpainting.

    python3 -m tests.bench.poster [SECTION...] [--data DIR] [--every N] [--crop N]

It prints Markdown tables, and writes the plots to --out."""

import argparse
import hashlib
import json
import resource
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import skimage.restoration

from tests.bench.daemon import DEFAULT_PROGRAM, flag
from tests.bench.images import Array, encode, load, middle, psnr, to_bytes
from tests.bench.poster_plots import Histogram, plot_marginals, plot_sweep
from tests.bench.report import markdown

Filler = Callable[[Array, Array], Array]  # of a damaged image and its mask

FOE = "5x5.foe"
LARGE_FILTERS = (FOE, "foe-15x15")
HOLE_MARGIN = 32
TEN_IMAGES = 7  # every seventh of the 68
PLAIN_MAP = {"method": "map", "lambda": 1, "steps": 100}
METHODS: dict[str, dict[str, object]] = {
    "MAP": PLAIN_MAP,
    "MAP with λ": {"method": "map"},
    "MMSE": {"method": "mmse"},
}
# For each method in turn, at σ 10 and 20.
PUBLISHED_TABLE_1 = {
    "marginal-fit": [28.35, 23.96, 30.98, 26.92, 29.70, 24.72],
    "generalized-laplacian": [27.35, 22.97, 31.54, 27.59, 28.64, 23.92],
    "laplacian": [29.36, 24.27, 31.91, 28.11, 30.34, 25.47],
    "gsm-pairwise": [30.27, 26.48, 30.41, 26.55, 32.09, 28.32],
    FOE: [27.92, 23.81, 32.63, 28.92, 29.38, 24.95],
    "foe-15x15": [22.51, 20.45, 32.27, 28.47, 23.22, 21.47],
    "gsm-3x3": [30.33, 25.15, 32.19, 27.98, 32.85, 28.91],
}
PUBLISHED_TABLE_2 = [
    (FOE, "MAP with λ", 27.44),
    ("foe-5x5", "MAP with λ", 27.86),
    ("gsm-pairwise", "MMSE", 27.54),
    ("gsm-3x3", "MMSE", 27.95),
]


@dataclass(frozen=True)
class Study:
    program: Path
    data: Path
    out: Path
    scratch: Path
    kept: Path | None
    every: int
    slow_every: int
    crop: int | None
    max_samples: int | None
    models: list[str]  # empty for all

    def wants(self, model: str) -> bool:
        return not self.models or model in self.models

    def run(self, *words: object, **options: object) -> str:
        flags = [f"{flag(name)}={value}" for name, value in options.items() if value is not None]
        done = subprocess.run([str(self.program), *map(str, words), *flags], capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(done.stderr)
        return done.stdout

    def evaluate(self, model: str, every: int, folder: Path | None = None, **options: object) -> Any:
        defaults = {"every": 1 if folder else every * self.every, "crop": self.crop, "prior_patches": 0}
        if options.get("method") == "mmse":
            defaults["max_samples"] = self.max_samples
        name = self.data / "foe" / model if model == FOE else model
        folder, options = folder or self.data / "test" / "bsd68", {"model": name} | defaults | options
        if self.kept is None or self.scratch in (folder.parent, Path(model).parent):
            return json.loads(self.run("evaluate", folder, **options))
        path = self.kept / f"{hashlib.sha256(repr((folder, options)).encode()).hexdigest()[:16]}.json"
        if not path.exists():
            self.kept.mkdir(parents=True, exist_ok=True)
            path.write_text(self.run("evaluate", folder, **options))
        return json.loads(path.read_text())

    def inpaint(self, damaged: Array, mask: Array, **options: object) -> Array:
        source, marks, result = (self.scratch / name for name in ("damaged.png", "mask.png", "filled.tif"))
        source.write_bytes(encode(damaged))
        marks.write_bytes(encode(255 * mask))
        result.unlink(missing_ok=True)
        self.run("denoise", source, result, mask=marks, **options)
        return load(result)

    def paths(self, every: int) -> list[Path]:
        return sorted((self.data / "test" / "bsd68").glob("*.png"))[:: every * self.every]


def table_1(study: Study) -> str:
    cases = [(method, sigma) for method in METHODS for sigma in (10, 20)]

    def cell(model: str, method: str, sigma: int, published: float) -> str:
        every = study.slow_every if model in LARGE_FILTERS and method != "MAP with λ" else 1
        got = study.evaluate(model, TEN_IMAGES * every, None, sigma=sigma, **METHODS[method])
        return f"{got['psnr']:.2f}{'†' if every > 1 else ''} ({published:.2f})"

    def line(model: str) -> list[str]:
        return [
            f"`{model}`",
            *(cell(model, *case, was) for case, was in zip(cases, PUBLISHED_TABLE_1[model])),
        ]

    header = ["model", *(f"{method}, σ {sigma}" for method, sigma in cases)]
    return markdown(header, map(line, filter(study.wants, PUBLISHED_TABLE_1)), 1)


def table_2(study: Study) -> str:
    def line(model: str, method: str, published: float) -> list[str]:
        got = study.evaluate(model, 1, None, sigma=25, **METHODS[method])
        sampling = ["", "", ""]
        if method == "MMSE":
            runs = got["images"]
            sampling = [
                f"{got['coverage']:.1%}",
                f"{np.mean([run['samples'] for run in runs]):.0f}",
                f"{sum(run['converged'] for run in runs)} of {len(runs)}",
            ]
        return [
            f"`{model}`",
            method,
            f"{got['psnr']:.2f}",
            f"{published:.2f}",
            f"{got['ssim']:.3f}",
            *sampling,
        ]

    header = [
        "model",
        "method",
        "PSNR",
        "published",
        "SSIM",
        "truth within 2 deviations",
        "mean samples",
        "converged",
    ]
    return markdown(header, (line(*row) for row in PUBLISHED_TABLE_2 if study.wants(row[0])), 2)


def marginals(study: Study) -> str:
    """Only the prior samples count here, so the denoising is a single step."""
    options = {"method": "map", "steps": 1, "crop": None, "prior_patches": 136, "histograms": "true"}
    priors = {
        model: study.evaluate(model, 1, None, **options)["prior"]
        for model in PUBLISHED_TABLE_1
        if study.wants(model)
    }
    panels = {
        model: [Histogram(pair["clean"], pair["samples"]) for pair in prior["filters"]]
        for model, prior in priors.items()
    }
    plot_marginals(panels, "prior samples", study.out / "prior-marginals.png")
    lines = (
        [f"`{model}`", f"{prior['kl']:.3f}", f"{prior['derivatives']['kl']:.3f}"]
        for model, prior in priors.items()
    )
    return markdown(["model", "KL, own filters", "KL, first differences"], lines, 1)


def derivatives(study: Study) -> str:
    results = {
        name: study.evaluate("gsm-3x3", TEN_IMAGES, None, sigma=10, histograms="true", **options)[
            "derivatives"
        ]
        for name, options in METHODS.items()
    }
    panels = {name: [Histogram(pair["clean"], pair["result"])] for name, pair in results.items()}
    plot_marginals(panels, "denoised", study.out / "denoised-marginals.png")
    return markdown(
        ["`gsm-3x3`, σ 10", "KL"], ([name, f"{pair['kl']:.3f}"] for name, pair in results.items()), 1
    )


def laplacian_model(exponent: float, energy_at_10: float) -> str:
    sharpness = 4
    potential = {
        "potential": "laplacian",
        "alpha": energy_at_10 / (10 * sharpness) ** exponent,
        "beta": sharpness,
        "exponent": exponent,
    }
    experts = [potential | {"filter": taps} for taps in ([[-1, 1]], [[-1], [1]])]
    return json.dumps({"version": 1, "kind": "gsm", "experts": experts})


def sweep(study: Study) -> str:
    path, points = study.scratch / "swept.json", []
    for exponent in (0.4, 0.6, 0.8, 1.0):
        for energy in (0.3, 0.5, 0.8, 1.3, 2.0):
            path.write_text(laplacian_model(exponent, energy))
            mode = study.evaluate(str(path), TEN_IMAGES, None, sigma=10, prior_patches=40, **PLAIN_MAP)
            mean = study.evaluate(str(path), TEN_IMAGES, None, sigma=10, method="mmse")
            points.append((mode["prior"]["derivatives"]["kl"], mode["psnr"], mean["psnr"]))
    divergence, *psnrs = np.array(points).T
    by_method = dict(zip(["MAP", "MMSE"], psnrs))
    plot_sweep(divergence, by_method, study.out / "laplacian-sweep.png")
    lines = (
        [
            name,
            f"{np.corrcoef(divergence, got)[0, 1]:.2f}",
            f"{got[divergence.argmin()]:.2f}",
            f"{got.max():.2f}",
        ]
        for name, got in by_method.items()
    )
    return markdown(["method", "correlation of KL and PSNR", "PSNR at the least KL", "best PSNR"], lines, 1)


def solvers(study: Study) -> str:
    folder = study.scratch / "three"
    folder.mkdir()
    for path in study.paths(23):
        shutil.copy(path, folder)

    def line(solver: str) -> list[str]:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        got = study.evaluate("gsm-3x3", 1, folder, sigma=25, method="mmse", solver=solver)
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        each = ", ".join(f"{image['psnr']:.2f}" for image in got["images"])
        return [f"`{solver}`", f"{got['psnr']:.3f}", each, f"{seconds / len(got['images']):.2f}"]

    return markdown(
        ["solver", "mean PSNR", "each image", "core seconds an image"], map(line, ["auto", "cholesky"]), 1
    )


def text_mask(height: int, width: int) -> Array:
    mask = np.zeros((height, width), np.uint8)
    words = "Markov random fields fill in what the lettering hides. "
    for line, baseline in enumerate(range(20, height, 30)):
        first = 7 * line % len(words)
        cv2.putText(mask, words[first:] + words, (2, baseline), cv2.FONT_HERSHEY_SIMPLEX, 0.7, 255, 2)
    return mask > 0


def inpainting(study: Study) -> str:
    def ours(method: str) -> Filler:
        return lambda damaged, mask: study.inpaint(damaged, mask, method=method)

    def opencv(method: int) -> Filler:
        return lambda damaged, mask: np.asarray(cv2.inpaint(damaged, to_bytes(mask), 3, method))

    fillers: dict[str, Filler] = {
        "`gsm-3x3`, MMSE": ours("mmse"),
        "`gsm-3x3`, MAP": ours("map"),
        "OpenCV, Telea": opencv(cv2.INPAINT_TELEA),
        "OpenCV, Navier-Stokes": opencv(cv2.INPAINT_NS),
        "scikit-image, biharmonic": lambda damaged, mask: to_bytes(
            255 * skimage.restoration.inpaint_biharmonic(damaged, mask)
        ),
    }
    masks: dict[str, Callable[[int, int], Array]] = {
        "half the pixels": lambda height, width: np.random.default_rng(0).random((height, width)) < 0.5,
        "text": text_mask,
    }
    images = [middle(load(path), study.crop) for path in study.paths(TEN_IMAGES)]

    def score(fill: Filler, make_mask: Callable[[int, int], Array]) -> str:
        cases = ((clean, make_mask(*clean.shape)) for clean in images)
        return f"{np.mean([psnr(fill(to_bytes(clean * ~mask), mask), clean) for clean, mask in cases]):.2f}"

    lines = ([name, *(score(fill, mask) for mask in masks.values())] for name, fill in fillers.items())
    return markdown(["PSNR", *masks], lines, 1)


def holes(study: Study) -> str:
    def line(side: int) -> list[str]:
        mask = np.pad(np.ones((side, side), bool), HOLE_MARGIN)
        crops = [middle(load(path), len(mask)) for path in study.paths(2)]
        errors = np.array([(study.inpaint(clean * ~mask, mask) - clean)[mask] for clean in crops])
        deviations = np.array(
            [study.inpaint(clean * ~mask, mask, output="uncertainty", depth="float")[mask] for clean in crops]
        )
        within = np.mean(abs(errors) <= 2 * deviations, axis=1)
        sizes = (f"{np.sqrt(np.mean(values**2)):.1f}" for values in (errors, deviations))
        return [str(side), f"{within.mean():.1%}", f"{within.min():.1%}", *sizes]

    header = ["side", "truth within 2 deviations", "in the worst hole", "RMS error", "RMS deviation"]
    return markdown(header, map(line, (10, 30, 60, 100)), 1)


SECTIONS = {
    "table-1": table_1,
    "table-2": table_2,
    "marginals": marginals,
    "derivatives": derivatives,
    "sweep": sweep,
    "solvers": solvers,
    "inpainting": inpainting,
    "holes": holes,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}; by default all"
    )
    parser.add_argument("--program", type=Path, default=DEFAULT_PROGRAM)
    parser.add_argument(
        "--data", type=Path, default=Path("../shared/data"), help="holds test/bsd68 and foe/5x5.foe"
    )
    parser.add_argument("--out", type=Path, default=Path("build/poster"), help="the folder for the plots")
    parser.add_argument("--every", type=int, default=1, help="take one in so many of each section's images")
    parser.add_argument(
        "--slow-every", type=int, default=1, help="likewise for Table 1's slowest cells, which get a †"
    )
    parser.add_argument(
        "--resume", type=Path, help="a folder that keeps each evaluation; empty it when the program changes"
    )
    parser.add_argument("--crop", type=int, help="take a square of this side from the middle of each image")
    parser.add_argument("--max-samples", type=int, help="end MMSE denoising after so many samples")
    parser.add_argument(
        "--model", action="append", default=[], help="only this row of the tables; repeatable"
    )
    given = parser.parse_args()
    if unknown := set(given.sections) - set(SECTIONS):
        parser.error(f"there is no section {', '.join(sorted(unknown))}")
    given.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        study = Study(
            given.program,
            given.data,
            given.out,
            Path(scratch),
            given.resume,
            given.every,
            given.slow_every,
            given.crop,
            given.max_samples,
            given.model,
        )
        for name in given.sections or SECTIONS:
            print(f"## {name}\n\n{SECTIONS[name](study)}\n", flush=True)


if __name__ == "__main__":
    main()
