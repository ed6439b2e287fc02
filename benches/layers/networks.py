"""usage: networks.py NAME f32|int8 FOLDER

Writes a network with random weights: as examples/resnet/network.c reads it, and as ONNX models for the peers.
"""

import sys
from pathlib import Path

import numpy as np
from graphs import onnx_model
from network import (
    AVERAGE_POOL,
    CONVERT,
    CONVOLVE,
    IMAGE_SHAPE,
    MAX_POOL,
    RELU,
    RELU6,
    UNBOUNDED,
    Layer,
    calibrate,
    in_order,
    serialise,
)

random = np.random.default_rng(1)
# MobileNetV2: expansion, channels, blocks, and the first block's stride.
STAGES = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)]


def convolve(x: Layer, shape: tuple[int, int, int], stride: int = 1, clamp: tuple[float, float] = RELU) -> Layer:
    """`shape` is the filters, the channels that each reads, and the kernel."""
    weights = random.standard_normal((*shape, shape[2]), np.float32)
    bias = random.standard_normal(shape[0], np.float32) / 8
    return Layer(CONVOLVE, x, shape[2], stride, weights / weights[0].size ** 0.5, bias, clamp=clamp)


def classifier(x: Layer, channels: int) -> list[Layer]:
    return in_order(Layer(CONVERT, convolve(Layer(AVERAGE_POOL, x), (1000, channels, 1), clamp=UNBOUNDED)))


def resnet(blocks: list[int], expansion: int) -> list[Layer]:
    x, channels = Layer(MAX_POOL, convolve(Layer(CONVERT), (64, 3, 7), 2), 3, 2), 64
    for stage, count in enumerate(blocks):
        for block in range(count):
            shortcut, width, stride = x, 64 << stage, 2 if stage > 0 and block == 0 else 1
            if channels != width * expansion:
                shortcut = convolve(x, (width * expansion, channels, 1), stride, UNBOUNDED)
            if expansion == 1:
                x = convolve(convolve(x, (width, channels, 3), stride), (width, width, 3))
            else:
                x = convolve(convolve(x, (width, channels, 1)), (width, width, 3), stride)
                x = convolve(x, (width * expansion, width, 1))
            x.residual, channels = shortcut, width * expansion
    return classifier(x, channels)


def mobilenet() -> list[Layer]:
    x, channels = convolve(Layer(CONVERT), (32, 3, 3), 2, RELU6), 32
    for expansion, filters, count, stride in STAGES:
        for block in range(count):
            shortcut, width = x, channels * expansion
            if expansion > 1:
                x = convolve(x, (width, channels, 1), clamp=RELU6)
            x = convolve(x, (width, 1, 3), stride if block == 0 else 1, RELU6)
            x, channels = convolve(x, (filters, width, 1), clamp=UNBOUNDED), filters
            x.residual = shortcut if block > 0 else None
    return classifier(convolve(x, (1280, channels, 1), clamp=RELU6), 1280)


def main(name: str, int8: bool, folder: Path) -> None:
    resnets = {"resnet18": ([2, 2, 2, 2], 1), "resnet50": ([3, 4, 6, 3], 4)}
    layers = mobilenet() if name == "mobilenet" else resnet(*resnets[name])
    calibrate(layers, random.uniform(-1, 1, (1, *IMAGE_SHAPE)).astype(np.float32))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "plain.onnx").write_bytes(onnx_model(layers, int8).SerializeToString())
    if int8:
        (folder / "fused.onnx").write_bytes(onnx_model(layers, int8, rounds_before_adding=False).SerializeToString())
    (folder / "cpukern.net").write_bytes(serialise(layers, int8))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2] == "int8", Path(sys.argv[3]))
