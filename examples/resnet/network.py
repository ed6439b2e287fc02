"""A convolutional network as a list of layers: its float results, its quantisation, and the file that network.c reads."""

import math
import struct
from dataclasses import dataclass, field

import numpy as np

CONVERT, CONVOLVE, MAX_POOL, AVERAGE_POOL = range(4)
# Values of cpukern_dtype.
U8, F32 = 5, 11
IMAGE_SHAPE = (3, 224, 224)
UNBOUNDED, RELU, RELU6 = (-math.inf, math.inf), (0.0, math.inf), (0.0, 6.0)


@dataclass(eq=False)
class Layer:
    """Stands also for its output. Windows are square, and padded by half their size."""

    kind: int
    input: "Layer | None" = None
    kernel: int = 1
    stride: int = 1
    # OIHW, for a convolution.
    weights: np.ndarray = field(default_factory=lambda: np.empty(0))
    bias: np.ndarray = field(default_factory=lambda: np.empty(0))
    residual: "Layer | None" = None
    clamp: tuple[float, float] = UNBOUNDED
    # What `calibrate` finds: the output's shape, and how bytes cover its range.
    shape: tuple[int, ...] = ()
    scale: float = 1.0
    zero_point: int = 0


def in_order(last: Layer | None, layers: list[Layer] | None = None) -> list[Layer]:
    """All that `last` needs, each after its inputs."""
    layers = [] if layers is None else layers
    if last and last not in layers:
        in_order(last.input, layers)
        in_order(last.residual, layers)
        layers.append(last)
    return layers


def evaluate(layer: Layer, x: np.ndarray) -> np.ndarray:
    """The layer on an NCHW batch, short of its residual and its clamp."""
    if layer.kind == AVERAGE_POOL:
        return x.mean((2, 3), keepdims=True)
    pad = [(0, 0)] * 2 + [(layer.kernel // 2,) * 2] * 2
    x = np.pad(x, pad, constant_values=-np.inf if layer.kind == MAX_POOL else 0)
    windows = np.lib.stride_tricks.sliding_window_view(x, (layer.kernel,) * 2, (2, 3))
    windows = windows[:, :, :: layer.stride, :: layer.stride]
    if layer.kind == MAX_POOL:
        return windows.max((4, 5))
    depthwise = layer.weights.shape[1] != x.shape[1]
    formula = "nchwyx,ciyx->nchw" if depthwise else "nchwyx,ocyx->nohw"
    return np.einsum(formula, windows, layer.weights, optimize=not depthwise) + layer.bias[:, None, None]


def byte_encoding(values: np.ndarray) -> tuple[float, int]:
    """The scale and the zero point with which unsigned bytes span the values, and zero."""
    lowest, highest = min(float(values.min()), 0), max(float(values.max()), 0)
    scale = (highest - lowest) / 255 or 1
    return scale, round(-lowest / scale)


def calibrate(layers: list[Layer], images: np.ndarray) -> None:
    outputs: dict[Layer | None, np.ndarray] = {None: images}
    for layer in layers:
        y = outputs[layer.input] if layer.kind == CONVERT else evaluate(layer, outputs[layer.input])
        y = outputs[layer] = np.clip(y + outputs[layer.residual] if layer.residual else y, *layer.clamp)
        layer.shape = y.shape[1:]
        layer.scale, layer.zero_point = byte_encoding(outputs[layer.input] if layer.kind == MAX_POOL else y)


def quantised_weights(layer: Layer) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Weights, biases, and a scale for each channel. A nearly dead channel's is raised until its bias fits 32 bits."""
    assert layer.input
    scales = np.maximum(abs(layer.weights).max((1, 2, 3)) / 127, abs(layer.bias) / layer.input.scale / 2.14e9)
    scales = np.maximum(scales, 1e-30).astype(np.float32)
    weights = np.rint(layer.weights / scales[:, None, None, None]).astype(np.int8)
    return weights, np.rint(layer.bias / scales / layer.input.scale).astype(np.int32), scales


def assign_buffers(layers: list[Layer]) -> dict[Layer | None, int]:
    """Few buffers stay in the cache, so each is reused at once. An output replaces a residual that is done with."""
    buffers: dict[Layer | None, int] = {None: -1}
    for index, layer in enumerate(layers):
        needed = {buffers.get(source) for later in layers[index + 1 :] for source in (later.input, later.residual)}
        choices = [buffers[layer.residual], *range(len(layers))]
        buffers[layer] = next(choice for choice in choices if choice not in {-1, buffers[layer.input], *needed})
    return buffers


def serialise(layers: list[Layer], int8: bool) -> bytes:
    """For each layer, a `Record` of network.c and then its arrays. The last layer gives floats."""
    buffers, parts = assign_buffers(layers), []

    def tensor(layer: Layer | None) -> bytes:
        if layer and int8 and layer is not layers[-1]:
            return struct.pack("iifi", buffers[layer], U8, layer.scale, layer.zero_point)
        return struct.pack("iifi", buffers[layer], F32, 1, 0)

    for layer in layers:
        channels, size, _ = layer.input.shape if layer.input else IMAGE_SHAPE
        groups = channels // layer.weights.shape[1] if layer.kind == CONVOLVE else 1
        sizes = size, channels, layer.shape[0], groups, layer.kernel, layer.stride
        parts += [
            struct.pack("7i2f", layer.kind, *sizes, *layer.clamp),
            *map(tensor, (layer.input, layer.residual, layer)),
        ]
        if layer.kind == CONVOLVE:
            arrays = quantised_weights(layer) if int8 else (layer.weights, layer.bias)
            parts += [array.tobytes() + bytes(-array.nbytes % 4) for array in arrays]
    return b"".join(parts)
