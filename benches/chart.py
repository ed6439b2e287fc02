"""Draws the README's chart from the tables that `make bench` leaves: chart.py TSV... > SVG."""

import csv
import math
import sys
from collections import defaultdict
from html import escape
from statistics import geometric_mean

# The families that have another library as their peer: what to call each, and that peer.
FAMILIES = {
    "conv_i8": ("int8 convolution, raw weights", "oneDNN"),
    "conv_f32": ("f32 convolution, bit-exact", "oneDNN"),
    "fc_i8": ("int8 fully connected", "oneDNN"),
    "dw_i8": ("int8 depthwise", "oneDNN"),
    "dw_f32": ("f32 depthwise", "oneDNN"),
    "max_i8": ("int8 max pooling", "oneDNN"),
    "max_f32": ("f32 max pooling", "oneDNN"),
    "expert": ("KernelCblas experts", "oneDNN"),
    "gemm_small": ("GEMM, small", "oneDNN, OpenBLAS"),
    "gemm_few_rows": ("GEMM, few rows", "oneDNN, OpenBLAS"),
    "gemm_large": ("GEMM, large", "oneDNN, OpenBLAS"),
    "layer_conv_i8": ("Prepared int8 convolution", "oneDNN"),
    "layer_conv_f32_3x3": ("Prepared f32 3x3", "oneDNN"),
    "linear_int4": ("int4 linear layer", "ONNX Runtime"),
    "resnet50_int8": ("ResNet-50, int8", "OpenVINO, ONNX Runtime"),
    "mobilenet_int8": ("MobileNetV2, int8", "OpenVINO, ONNX Runtime"),
    "resnet18_f32": ("ResNet-18, f32", "OpenVINO, ONNX Runtime"),
}
TICKS = (0.25, 0.5, 1, 2, 4, 8, 16, 32)
LEFT, OCTAVE, TOP, LINE, WIDTH = 200, 56, 52, 19, 820


def read_ratios(paths: list[str]) -> dict[str, list[float]]:
    ratios = defaultdict(list)
    for path in paths:
        with open(path) as table:
            for row in csv.DictReader(table, delimiter="\t"):
                if row["threads"] == "1":
                    ratios[row["family"]].append(float(row["ratio"]))
    return {family: ratios[family] for family in FAMILIES if family in ratios}


def x_of(ratio: float) -> float:
    return round(LEFT + OCTAVE * math.log2(min(max(ratio, TICKS[0]), TICKS[-1]) / TICKS[0]), 1)


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x}" y="{y}" {style}>{escape(words)}</text>'


def draw(ratios: dict[str, list[float]]) -> list[str]:
    bottom, right = TOP + LINE * len(ratios), x_of(TICKS[-1])
    title = "Speed over the fastest peer, on one thread. Bars are geometric means; dots are single shapes."
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 10}" style="font:12px sans-serif">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(10, 20, title, 'font-weight="bold"'),
    ]
    for tick in TICKS:
        parts.append(f'<path d="M{x_of(tick)} {TOP - 4}V{bottom}" stroke="{"#333" if tick == 1 else "#ddd"}"/>')
        parts.append(text(x_of(tick), TOP - 9, f"{tick:g}x", 'text-anchor="middle"'))
    for index, (family, rows) in enumerate(ratios.items()):
        (name, peers), mean, y = FAMILIES[family], geometric_mean(rows), TOP + LINE * index + LINE // 2
        colour = "#7fb8e6" if mean >= 1 else "#f0a880"
        parts.append(f'<path d="M{x_of(1)} {y}H{x_of(mean)}" stroke="{colour}" stroke-width="13"/>')
        parts += [f'<circle cx="{x_of(ratio)}" cy="{y}" r="1.8" fill="#123" opacity="0.6"/>' for ratio in rows]
        parts.append(text(10, y + 4, name))
        parts.append(text(right + 48, y + 4, f"{mean:.2f}x", 'text-anchor="end" font-weight="bold"'))
        parts.append(text(right + 58, y + 4, peers, 'fill="#555"'))
    return [*parts, "</svg>"]


if __name__ == "__main__":
    print("\n".join(draw(read_ratios(sys.argv[1:]))))
