"""Quality against time, as SVG."""

import html
import math
from collections.abc import Iterator

from tests.bench.peers import INT8, MODULES, NLM, ONNX
from tests.bench.plan import PAPER, SIGMA
from tests.bench.report import quality_and_time
from tests.bench.results import Results
from tests.bench.speed import MODELS

PANEL_WIDTH, HEIGHT = 440, 350
LEFT, RIGHT, TOP, BOTTOM = 48, PANEL_WIDTH - 20, 48, HEIGHT - 52
LABELS = {NLM: "OpenCV NLM", ONNX: "FFDNet ONNX", INT8: "FFDNet int8"}
CROWDED_LABELS = {ONNX: (0, 20, "middle"), INT8: (-12, -11, "start")}
STYLE = """
text { font: 12px system-ui, sans-serif; fill: #626262 } line { stroke: #e4e4e4 }
.title { font-size: 14px; font-weight: 600; fill: #1a1a1a }
.ours circle { fill: #e8890c } .ours text { font-weight: 600; fill: #9a5200 } .peer circle { fill: #777 }
"""


def text(x: float, y: float, content: str, anchor: str = "middle", style: str = "") -> str:
    return (
        f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" class="{style}">{html.escape(content)}</text>'
    )


def panel(results: Results, colour: bool) -> Iterator[str]:
    measured = {name: quality_and_time(results, name, colour) for name in [*MODELS, *LABELS]}
    points = {
        name: (psnr, math.log10(1000 * time)) for name, (psnr, time) in measured.items() if psnr * time > 0
    }
    yield text(LEFT, 26, f"{'Colour' if colour else 'Grey'}: PSNR in dB at σ {SIGMA}", "start", "title")
    yield text((LEFT + RIGHT) / 2, HEIGHT - 12, f"milliseconds for {PAPER}" if points else "Not measured")
    if not points:
        return
    psnrs, decades = zip(*points.values())
    low, high = math.floor(min(psnrs) - 0.2), math.ceil(max(psnrs) + 0.2)
    first, last = math.floor(min(decades)), math.ceil(max(decades) + 0.01)

    def place(psnr: float, decade: float) -> tuple[float, float]:
        x = LEFT + (RIGHT - LEFT) * (decade - first) / (last - first)
        return x, BOTTOM + (TOP - BOTTOM) * (psnr - low) / (high - low)

    for psnr in range(low, high + 1):
        y = place(psnr, first)[1]
        yield f'<line x1="{LEFT}" x2="{RIGHT}" y1="{y:.0f}" y2="{y:.0f}"/>' + text(
            LEFT - 8, y + 4, str(psnr), "end"
        )
    for decade in range(first, last + 1):
        x = place(low, decade)[0]
        yield f'<line x1="{x:.0f}" x2="{x:.0f}" y1="{TOP}" y2="{BOTTOM}"/>' + text(
            x, BOTTOM + 18, f"{10**decade:g}"
        )
    for name, point in points.items():
        x, y = place(*point)
        right, down, anchor = CROWDED_LABELS.get(name, (0, -11, "middle"))
        label = text(x + right, y + down, LABELS.get(name, name), anchor)
        style = "peer" if name in MODULES else "ours"
        yield f'<g class="{style}"><circle cx="{x:.1f}" cy="{y:.1f}" r="5"/>{label}</g>'


def plot(results: Results) -> str:
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {2 * PANEL_WIDTH} {HEIGHT}">',
        f'<style>{STYLE}</style><rect width="100%" height="100%" rx="10" fill="#fff"/>',
    ]
    for colour in (False, True):
        lines += [f'<g transform="translate({colour * PANEL_WIDTH})">', *panel(results, colour), "</g>"]
    return "\n".join([*lines, "</svg>\n"])
