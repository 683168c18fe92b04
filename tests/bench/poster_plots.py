"""The poster's plots."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from tests.bench.images import Array

GREY, ORANGE = "#777777", "#e8890c"
SHOWN_RESPONSES = 100


class Histogram(NamedTuple):
    """Counts in unit bins, centred on 0."""

    clean: list[int]
    other: list[int]


def panels(count: int) -> tuple[Any, list[Any]]:
    columns = min(count, 3)
    rows = -(-count // columns)
    figure = Figure(figsize=(3.3 * columns, 2.7 * rows), layout="constrained")
    return figure, list(figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).flat)


def plot_marginals(histograms: dict[str, list[Histogram]], other: str, path: Path) -> None:
    """One panel for each name, with the histograms of its filters pooled."""
    figure, axes = panels(len(histograms))
    for axis, (name, pairs) in zip(axes, histograms.items()):
        for counts, label, colour in zip(
            np.sum(np.array(pairs), axis=0), ("clean images", other), (GREY, ORANGE)
        ):
            responses = np.arange(len(counts)) - len(counts) // 2
            axis.semilogy(responses, np.where(counts > 0, counts / counts.sum(), np.nan), colour, label=label)
        axis.set(title=name, xlim=(-SHOWN_RESPONSES, SHOWN_RESPONSES), ylim=(1e-5, 1))
    axes[0].legend(fontsize="small", frameon=False, loc="upper left")
    figure.supxlabel("response")
    figure.supylabel("probability")
    figure.savefig(path, dpi=90)


def plot_sweep(divergence: Array, psnrs: dict[str, Array], path: Path) -> None:
    figure, axes = panels(len(psnrs))
    for axis, (name, values) in zip(axes, psnrs.items()):
        axis.semilogx(divergence, values, "o", color=ORANGE)
        axis.set(title=name)
    figure.supxlabel("KL of the prior's first differences")
    figure.supylabel("PSNR in dB")
    figure.savefig(path, dpi=90)
